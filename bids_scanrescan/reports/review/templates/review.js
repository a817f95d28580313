// Stepping through the structures, and recording what the rater presses.
const MARKS = { pass: "✓", fail: "✗" };
const byId = (id) => document.getElementById(id);
const structures = study.structures.map(([name, side, label, title], bit) => (
  { name, label, title, bit, part: `${name} ${side}` }
));
const segmentations = study.segmentations.map(([person, session, run, stem, method, digest, source, offered]) => ({
  person, stem, digest, offered,
  scan: [person, session, run, MISSING, source],
  subject: [person, session, run, method, digest],
}));
const bySubject = new Map(segmentations.flatMap((each) => [each.scan, each.subject].map((ids) => [String(ids.slice(0, 4)), each])));
const people = [...new Set([...segmentations.map((each) => each.person), ...Object.keys(study.absent)])].sort();
// Each rater has their own, which the browser keeps.
const FIRST_VIEW = { only: "", person: "", rater: "", at: 0, within: 0, plane: "coronal", zoom: 1 };
const view = { ...FIRST_VIEW };
// These last only while one structure is in view.
const AFRESH = { outlined: true, wholeBrain: false, isPastEnd: false };
const moment = { ...AFRESH, shown: null };
const loaded = new Map();
let [queue, stale] = [[], new Map()];

const offeredBy = (segmentation) => structures.filter((s) => segmentation.offered & (1 << s.bit));
const isChosen = (structure) => !view.only || structure.name === view.only;
const toRate = (segmentation) => offeredBy(segmentation).filter(isChosen);
const current = () => [queue[view.at], toRate(queue[view.at])[view.within]];
const ifVerdict = (rating) => (VERDICTS.has(rating?.[0]) ? rating : undefined);
const ratingOf = (segmentation, structure) => ifVerdict(store.get(view.rater, segmentation.subject, structure.part));
const isAtDesk = () => !byId("desk").hidden;
const clamp = (value, count) => Math.max(0, Math.min(value, count - 1));

// For each segmentation, the structures that were rated in an earlier result of its scan and method.
function staleRatings(rater) {
  const found = new Map();
  for (const { subject, part } of store.of(rater).filter((each) => isGiven(each.rating) && misfit(each) === "stale")) {
    const now = bySubject.get(String(subject.slice(0, 4)));
    found.set(now, (found.get(now) ?? new Set()).add(part));
  }
  return found;
}

// `1`, `01` and `Sub-01` all find sub-01; failing that, a part of an id finds all that hold it.
function peopleLike(text) {
  const bare = (id) => plain(id.replace(/^sub-/i, "")).replace(/(?<!\d)0+(?=\d)/g, "");
  const tests = [(id) => [text, `sub-${text}`].includes(id), (id) => bare(id) === bare(text), (id) => plain(id).includes(plain(text))];
  return new Set(text ? tests.map((test) => people.filter(test)).find((ids) => ids.length) : people);
}

function voxelsOf(segmentation) {
  if (!loaded.has(segmentation)) loaded.set(segmentation, loadVoxels(segmentation).catch(() => null));
  return loaded.get(segmentation);
}

async function draw() {
  const [segmentation, structure] = current();
  const canvas = byId("slices");
  if (moment.shown?.[0] !== segmentation) canvas.height = 0;
  moment.shown = null;
  byId("stage").ariaBusy = true;
  const voxels = await voxelsOf(segmentation);
  if (!isAtDesk() || segmentation !== queue[view.at] || structure !== current()[1]) return;
  byId("unloaded").hidden = Boolean(voxels);
  byId("unlabelled").hidden = !voxels || moment.wholeBrain || voxels.boxes.has(structure.label);
  if (voxels && moment.wholeBrain) {
    drawBrain(canvas, voxels, view.zoom);
  } else if (voxels) {
    drawStructure(canvas, voxels, structure.label, { ...view, ...moment });
    moment.shown = [segmentation, structure];
  }
  byId("stage").ariaBusy = false;
  showWhatIsBelow();
  const near = queue.slice(Math.max(view.at - 1, 0), view.at + 2);
  for (const each of loaded.keys()) if (!near.includes(each)) loaded.delete(each);
  if (voxels) voxelsOf(near.at(-1));
}

function showWhatIsBelow() {
  const { scrollTop, clientHeight, scrollHeight } = byId("stage");
  byId("below").hidden = scrollTop + clientHeight > scrollHeight - 8;
}

function say(text = "") {
  byId("unkept").hidden = store.isKept;
  byId("message").textContent = text;
  byId("notice").hidden = !text;
  byId("confirm").hidden = true;
}

function ask(question, answer, action) {
  say(question);
  byId("agree").textContent = answer;
  byId("agree").onclick = action;
  byId("confirm").hidden = false;
}

// The buttons are reused, so that one which is being pressed stays under the pointer.
function listStructures(segmentation) {
  [...byId("structures").children].forEach((button, within) => {
    const structure = toRate(segmentation)[within];
    button.hidden = within >= structures.filter(isChosen).length;
    button.style.visibility = structure ? "" : "hidden";
    if (!structure) return;
    const rating = ratingOf(segmentation, structure)?.[0];
    button.textContent = `${MARKS[rating] ?? "○"} ${structure.title}`;
    button.className = rating ?? "";
    button.ariaCurrent = within === view.within;
    button.onclick = () => go({ within });
  });
}

function tally(some, structuresOf) {
  const counts = { total: 0, rated: 0, outdated: 0 };
  for (const segmentation of some) {
    const entry = store.entry(view.rater, segmentation.subject);
    for (const { part } of structuresOf(segmentation)) {
      counts.total++;
      if (ifVerdict(entry[part])) counts.rated++;
      else if (stale.get(segmentation)?.has(part)) counts.outdated++;
    }
  }
  return counts;
}

function showProgress() {
  const { total, rated, outdated } = tally(queue, toRate);
  byId("progress").textContent =
    `Segmentation ${view.at + 1} of ${queue.length}; ${rated} of ${total} ${view.only || view.person ? "chosen " : ""}structures rated` +
    (outdated ? `; ${outdated} changed since rated` : "");
}

function whatIsLeft() {
  const [chosen, whole] = [tally(queue, toRate), tally(segmentations, offeredBy)];
  if (chosen.rated < chosen.total) return `You passed over ${counted(chosen.total - chosen.rated, "structure")}. Press N to go there.`;
  if (whole.rated === whole.total) return "Everything on this page is rated. Save the ratings.";
  return `Your selection is rated. That makes ${whole.rated} of the study's ${whole.total} structures. Save, or choose others above.`;
}

function whyNothing() {
  const wanted = [...peopleLike(view.person)];
  if (view.person && !wanted.length) return `No participant's id is like “${view.person}”. Choose one from the list, or empty the box.`;
  if (wanted.length && wanted.every((id) => id in study.absent)) return `${wanted[0]} ${study.absent[wanted[0]]}`;
  return "No method outlined this structure for the chosen participants. Choose another structure.";
}

function show(changes = {}, message = "") {
  Object.assign(view, changes);
  if ("only" in changes || "person" in changes) {
    const wanted = peopleLike(view.person);
    queue = segmentations.filter((each) => wanted.has(each.person) && toRate(each).length);
  }
  byId("desk").hidden = byId("progress").hidden = !queue.length;
  store.keepSetting(`view ${view.rater}`, { ...view });
  if (!queue.length) return say(`${message} ${whyNothing()}`.trim());
  view.at = clamp(view.at, queue.length);
  view.within = clamp(view.within, toRate(queue[view.at]).length);
  const [segmentation, structure] = current();
  const [rating, reason] = ratingOf(segmentation, structure) ?? [];
  const isStale = !rating && stale.get(segmentation)?.has(structure.part);
  const verdict = isStale ? "stale: changed since it was rated" : [rating, reason].filter(Boolean).join(": ");
  byId("title").textContent = moment.wholeBrain
    ? "The whole brain"
    : `${structure.title[0].toUpperCase()}${structure.title.slice(1)}`;
  byId("plane").textContent = moment.wholeBrain ? "" : `${view.plane}, ${ORDER[view.plane]}`;
  byId("verdict").textContent = byId("verdict").title = moment.wholeBrain ? "" : verdict;
  byId("verdict").className = isStale ? "fail" : (rating ?? "");
  byId("bare").hidden = moment.outlined || moment.wholeBrain;
  const pressed = { [view.plane[0]]: !moment.wholeBrain, o: moment.outlined, b: moment.wholeBrain };
  for (const key of "casob") document.querySelector(`[data-key="${key}"]`).ariaPressed = Boolean(pressed[key]);
  for (const name of study.features) {
    const level = store.get(view.rater, segmentation.scan, name);
    byId(name).value = isGiven(level) ? level[0] : "";
  }
  listStructures(segmentation);
  showProgress();
  say(message);
  draw();
}

// To another structure, with nothing left over from this one.
function go(changes) {
  const unused = byId("reason").value.trim();
  Object.assign(moment, AFRESH);
  byId("reason").value = "";
  byId("stage").scrollTop = 0;
  show(changes, unused && `“${unused}” was not recorded: to fail a structure with it, press Fail or Enter.`);
}

function step(by) {
  const [within, at] = [view.within + by, view.at + by];
  if (within >= 0 && within < toRate(queue[view.at]).length) return go({ within });
  if (at >= 0 && at < queue.length) return go({ at, within: by > 0 ? 0 : Infinity });
  if (by < 0) return go({});
  show({}, `That was the last one. ${whatIsLeft()}`);
}

function nextUnrated() {
  for (let ahead = 0; ahead <= queue.length; ahead++) {
    const at = (view.at + ahead) % queue.length;
    const isNext = (structure, within) => (ahead || within > view.within) && !ratingOf(queue[at], structure);
    const within = toRate(queue[at]).findIndex(isNext);
    if (within >= 0) return go({ at, within });
  }
  show({}, whatIsLeft());
}

function record(subject, part, value, reason = "") {
  const [key, before] = [JSON.stringify([subject, part]), store.get(view.rater, subject, part)];
  if (!value && !isGiven(before)) return;
  if (!sitting.has(key)) sitting.set(key, { subject, part, before });
  store.replace(view.rater, subject, part, value || study.removed, reason);
  isSaved = false;
}

// Without a value it removes the rating. Nothing that is out of sight is changed.
function rate(value, reason) {
  if (moment.wholeBrain) return say("Press B to go back to the structure before you change its rating.");
  if (!moment.shown) return;
  if (value && moment.isPastEnd) return say("That was the last one, and its rating stands. To change it, press U first.");
  record(moment.shown[0].subject, moment.shown[1].part, value, reason);
  moment.isPastEnd = Boolean(value); // unless the step finds another
  if (value) step(1);
  else show();
}

function failWithReason() {
  const reason = byId("reason").value.trim();
  if (moment.shown && !moment.isPastEnd) byId("reason").value = "";
  rate("fail", reason);
}

function rateScan(menu) {
  record(current()[0].scan, menu.id, menu.value);
  say();
}

function look(changes, choices) {
  Object.assign(moment, changes);
  if (!("outlined" in changes)) byId("stage").scrollTop = 0;
  show(choices);
}

const scrollSlices = (pages) => (byId("stage").scrollTop += 0.85 * pages * byId("stage").clientHeight);
const actions = {
  ArrowRight: () => step(1),
  ArrowLeft: () => step(-1),
  ArrowDown: () => go({ at: view.at + 1, within: 0 }),
  ArrowUp: () => go({ at: view.at - 1, within: 0 }),
  PageDown: () => scrollSlices(1),
  PageUp: () => scrollSlices(-1),
  " ": (event) => scrollSlices(event.shiftKey ? -1 : 1),
  n: nextUnrated,
  p: () => rate("pass"),
  f: () => byId("reason").focus(),
  u: () => rate(),
  o: () => look({ outlined: !moment.outlined }),
  b: () => look({ wholeBrain: !moment.wholeBrain }),
  "+": () => show({ zoom: Math.min(view.zoom * 2, 8) }),
  "-": () => show({ zoom: Math.max(view.zoom / 2, 1) }),
};
actions["="] = actions["+"];
study.reasons.forEach((reason, at) => (actions[at + 1] = () => rate("fail", reason)));
for (const plane of Object.keys(PLANES)) actions[plane[0]] = () => look({ wholeBrain: false }, { plane });
for (const menu of document.querySelectorAll("[data-cycle]")) {
  actions[menu.dataset.cycle] = () => {
    menu.selectedIndex = (menu.selectedIndex + 1) % menu.length;
    rateScan(menu);
  };
  menu.onchange = () => rateScan(menu);
}
for (const button of document.querySelectorAll("[data-key]")) button.onclick = actions[button.dataset.key];
byId("fail").onclick = failWithReason;

// Firefox may send no change event when typing ends, so Enter and the verdicts ask too.
function choosePerson() {
  const person = byId("person").value.trim();
  if (person !== view.person) go({ person, at: 0, within: 0 });
}

// Pressing a button ends typing in the participant box, which can bring another structure into view.
let pressedAt = null;
document.addEventListener("pointerdown", () => (pressedAt = moment.shown), true);

// The second half of a double click would rate the next structure unseen, and so would Space on a
// button that kept the focus after a click.
document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (!button || !event.detail) return;
  button.blur();
  if (event.detail > 1 && button.matches(".once")) event.stopPropagation();
  if (button.matches(".verdicts *")) choosePerson();
  const isOther = pressedAt && !(moment.shown && pressedAt.every((each, at) => each === moment.shown[at]));
  if (button.matches(".verdicts *") && (isOther || !pressedAt)) {
    event.stopPropagation();
    if (isOther) say("Nothing was rated, because another structure came into view. Look at it first.");
    else if (moment.wholeBrain) rate();
  }
}, true);

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!byId("gate").hidden) return;
  const action = actions[key.length === 1 ? key.toLowerCase() : key];
  if (target.matches("input")) {
    if (!["Enter", "Escape"].includes(key) || event.isComposing) return;
    if (target.id === "reason" && key === "Enter") failWithReason();
    else if (target.id === "reason") target.value = "";
    else if (target.id === "person") choosePerson();
    target.blur();
  } else if (target.matches("button, select") && /^( |Enter)$/.test(key)) {
    if (event.repeat) event.preventDefault();
  } else if (action && isAtDesk() && !(event.ctrlKey || event.metaKey || event.altKey)) {
    if (target.matches("select") && key.startsWith("Arrow")) return;
    event.preventDefault();
    // A key that is held down must not rate a run of structures.
    if (!event.repeat || /^(Arrow|Page| )/.test(key)) action(event);
  }
});
document.addEventListener("change", ({ target }) => target.matches("select") && target.blur());
byId("stage").onscroll = showWhatIsBelow;
byId("only").onchange = ({ target }) => go({ only: target.value, at: 0, within: 0 });
byId("person").onchange = choosePerson;
addEventListener("resize", () => isAtDesk() && draw());
byId("people").replaceChildren(...people.map((id) => new Option(id)));
