// Every rater's ratings, kept in the browser's storage.
// An entry is one rater's ratings of one subject: a segmentation by structure, or a scan by feature.
// A subject is [person, session, run, method, digest]; a scan's has no method, and its file's digest.
// A rating is [value, reason, time]. A removal is kept as one, so that no older file undoes it.
const MISSING = "n/a";
const PREFIX = `scanrescan ${location.pathname} `;
const isEntry = (key) => key?.startsWith(`${PREFIX}[`);
const plain = (name) => name.normalize("NFKC").toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");
const isGiven = (rating) => Boolean(rating) && rating[0] !== study.removed;
const unnamed = (text) => `unnamed ${[...text].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 999983, 0)}`;

// A time with no zone is in UTC. One that is not ISO 8601 comes before all that are.
function timeOf([, , text = ""]) {
  const iso = text.replace(" ", "T").replace(/T[\d:.]+$/, "$&Z");
  return (/^\d{4}-\d\d-\d\d/.test(iso) && Date.parse(iso)) || 0;
}

const store = {
  entries: new Map(),
  settings: new Map(), // each rater's place, and the names that were corrected
  isKept: true,

  keep(key, value) {
    try {
      if (value === null) localStorage.removeItem(PREFIX + key);
      else localStorage.setItem(PREFIX + key, JSON.stringify(value));
    } catch {
      this.isKept = false;
    }
  },

  keepSetting(key, value) {
    this.settings.set(key, value);
    this.keep(key, value);
  },

  open() {
    try {
      const keys = Object.keys(localStorage).filter((key) => key.startsWith(PREFIX));
      for (const key of keys.filter((each) => !isEntry(each))) this.read(key);
      for (const key of keys.filter(isEntry)) this.read(key);
    } catch {
      this.isKept = false;
    }
    // Earlier versions took ratings without a name. They stay apart until someone claims them.
    const nameless = this.all().filter((each) => ["", MISSING].includes(each.rater));
    const name = unnamed(JSON.stringify(nameless));
    for (const each of nameless) this.move(each, name);
  },

  read(storedKey) {
    const [key, entry] = [storedKey.slice(PREFIX.length), JSON.parse(localStorage.getItem(storedKey))];
    if (!isEntry(storedKey)) this.settings.set(key, entry);
    else if (!entry) this.entries.delete(key);
    else if (JSON.parse(key).length < 6) this.splitByRater(key, entry);
    else this.entries.set(key, entry);
  },

  // Version 0.1.0 kept one entry for all raters, and a name with each rating or else in its settings.
  splitByRater(key, entry) {
    const subject = [...JSON.parse(key), MISSING, MISSING].slice(0, 5);
    for (const [part, [value, reason, time, rater]] of Object.entries(entry)) {
      this.offer(rater || this.settings.get("settings")?.rater || "", subject, part, [value, reason, time]);
    }
    if (this.isKept) this.keep(key, null);
  },

  // A rating with no digest is taken on trust.
  entry(rater, subject) {
    const under = (digest) => this.entries.get(JSON.stringify([...subject.slice(0, 4), digest, rater]));
    return { ...under(MISSING), ...under(subject[4]) };
  },

  get(rater, subject, part) {
    return this.entry(rater, subject)[part];
  },

  set(rater, subject, part, rating) {
    const key = JSON.stringify([...subject, rater]);
    const entry = { ...this.entries.get(key), [part]: rating };
    if (!rating) delete entry[part];
    const isEmpty = !Object.keys(entry).length;
    if (isEmpty) this.entries.delete(key);
    else this.entries.set(key, entry);
    this.keep(key, isEmpty ? null : entry);
  },

  // The new rating is at least a second later than the old, even where two clocks disagree.
  replace(rater, subject, part, value, reason) {
    const held = this.get(rater, subject, part);
    const time = new Date(Math.max(Date.now(), held ? timeOf(held) + 1000 : 0)).toISOString();
    this.set(rater, [...subject.slice(0, 4), MISSING], part, undefined);
    this.set(rater, subject, part, [value, reason, time]);
  },

  // Takes a rating unless this rater has a later one, and says which.
  offer(rater, subject, part, rating) {
    const held = this.get(rater, subject, part);
    if (String(held) === String(rating)) return "known";
    if (held && timeOf(held) > timeOf(rating)) return isGiven(held) ? "older" : "removed";
    this.set(rater, subject, part, rating);
    return "applied";
  },

  // The old copy goes only if the new one was stored, since the browser may be full.
  move({ rater, subject, part, rating }, name) {
    this.offer(name, subject, part, rating);
    const key = JSON.stringify([...subject, rater]);
    if (this.isKept) this.set(rater, subject, part, undefined);
    else delete this.entries.get(key)[part];
  },

  all() {
    return [...this.entries].flatMap(([key, entry]) => {
      const subject = JSON.parse(key);
      const rater = subject.pop();
      return Object.entries(entry).map(([part, rating]) => ({ rater, subject, part, rating }));
    });
  },

  of(rater) {
    return this.all().filter((each) => each.rater === rater);
  },

  raters() {
    return [...new Set(this.all().map((each) => each.rater))].sort();
  },

  clear(rater) {
    for (const { subject, part } of this.of(rater)) this.set(rater, subject, part, undefined);
  },
};
