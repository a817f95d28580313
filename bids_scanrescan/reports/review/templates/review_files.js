// Ratings to and from a TSV.
const SUBJECT = ["participant_id", "session_id", "run", "method", "labels_sha256"];
const FORMULA = /^(?![-+]?[\d.]+(?:[eE][-+]?\d+)?$)'*\s*[=+\-@]/;
const VERDICTS = new Map([["pass", "pass"], ["passed", "pass"], ["fail", "fail"], ["failed", "fail"]]);
const countGiven = (ratings) => ratings.filter((each) => isGiven(each.rating)).length;
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function toCell(value) {
  const text = (value || MISSING).replace(/[\t\r\n]+/g, " ");
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return safe.includes('"') ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function fromCell(cell) {
  const text = /^".*"$/.test(cell) ? cell.slice(1, -1).replaceAll('""', '"') : cell.trim();
  return text.startsWith("'") && FORMULA.test(text.slice(1)) ? text.slice(1) : text || MISSING;
}

function ratingsAsText() {
  const lines = store.all().map(({ rater, subject, part, rating: [value, reason, rated_at] }) => {
    const row = { rater, reason, rated_at, ...Object.fromEntries(SUBJECT.map((name, at) => [name, subject[at]])) };
    const [structure, hemisphere] = part.split(" ");
    if (hemisphere) Object.assign(row, { structure, hemisphere, rating: value });
    else Object.assign(row, { [part]: value, labels_sha256: MISSING, source_sha256: subject[4] });
    return study.columns.map((name) => toCell(row[name])).join("\t");
  });
  return [study.columns.join("\t"), ...lines.sort(), ""].join("\n");
}

// The ratings in a file that this page saved, or null for any other file.
function ratingsIn(text) {
  const [header, ...lines] = text.trim().split(/\r?\n/).map((line) => line.split("\t").map(fromCell));
  if (![...SUBJECT, "structure", "hemisphere", "rating"].every((name) => header.includes(name))) return null;
  // Two files that name nobody are two raters; one file that is loaded twice is one.
  const nobody = unnamed(text);
  return lines.flatMap((cells) => {
    const cell = (name) => cells[header.indexOf(name)] ?? MISSING;
    const [reason, time, rater] = ["reason", "rated_at", "rater"].map((name) => cell(name).replace(/^n\/a$/, ""));
    const subject = SUBJECT.map(cell);
    const scan = [...subject.slice(0, 3), MISSING, cell("source_sha256")];
    const given = study.features.map((name) => [scan, name, cell(name)]);
    given.push([subject, `${cell("structure")} ${cell("hemisphere")}`, VERDICTS.get(cell("rating").toLowerCase()) ?? cell("rating")]);
    return given
      .filter(([, , value]) => value !== MISSING)
      .map(([subject, part, value]) => ({ rater: rater || nobody, subject, part, rating: [value.toLowerCase(), reason, time] }));
  });
}

const FATES = {
  applied: "applied",
  known: "here already",
  older: "not applied, being older than the same rater's here",
  removed: "not applied, being removed since the file was saved",
  stale: "not applied, being of other labels or scans under the same ids",
  unknown: "not applied, being of nothing on this page",
  unreadable: "not loaded, being neither pass nor fail",
};

// Whether a rating is of something on this page, as it is now.
function misfit({ subject, part }) {
  const found = bySubject.get(String(subject.slice(0, 4)));
  if (!found) return "unknown";
  const isScan = subject[3] === MISSING;
  if (!(isScan ? study.features : offeredBy(found).map((each) => each.part)).includes(part)) return "unknown";
  const digest = (isScan ? found.scan : found.subject)[4];
  return subject[4] === digest || [subject[4], digest].includes(MISSING) ? null : "stale";
}

const isReadable = ({ part, rating }) => !part.includes(" ") || !isGiven(rating) || VERDICTS.has(rating[0]);

// Keeps those that it cannot apply too, so that Save loses none. Returns what became of them, in words.
function loadRatings(ratings) {
  const counts = {};
  for (const each of ratings) {
    let fate = "unreadable";
    if (isReadable(each)) {
      const offered = store.offer(each.rater, each.subject, each.part, each.rating);
      fate = misfit(each) ?? offered;
    }
    if (isGiven(each.rating)) counts[fate] = (counts[fate] ?? 0) + 1;
  }
  const fates = Object.keys(FATES).filter((fate) => fate === "applied" || counts[fate]);
  const told = [`Of ${counted(countGiven(ratings), "rating")} in the file: ${fates.map((fate) => `${counts[fate] ?? 0} ${FATES[fate]}`).join("; ")}.`];
  const unread = ratings.find((each) => !isReadable(each));
  if (unread) told.push(`Change “${unread.rating[0]}” to pass or fail, and load the file again.`);
  if (counts.stale || counts.unknown) told.push("Save still writes the ratings of other labels and scans.");
  return told.join(" ");
}
