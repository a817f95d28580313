// Who is rating, and the Save, Load and Clear buttons.
let isSaved = true;
// What was rated since the name was given, each with the rating that it replaced.
const sitting = new Map();
// A participant's page links here with its id.
let linked = new URLSearchParams(location.hash.slice(1)).get("person");

// The group level takes "A.B." and "ab" for one rater, so this page must too.
const spelling = (name, known = store.raters()) => known.find((each) => plain(each) === plain(name)) ?? name;

// Asks for a name: of whoever sits down, or the present rater's corrected one. No verdict shows meanwhile.
function openGate(message) {
  const all = countGiven(store.of(view.rater));
  const recent = [...sitting.values()].filter(({ subject, part }) => isGiven(store.get(view.rater, subject, part))).length;
  document.body.classList.remove("rating");
  [byId("gate").hidden, byId("desk").hidden, moment.shown] = [false, true, null];
  byId("question").textContent = view.rater ? "What should your name be?" : "Who is rating?";
  byId("start").hidden = Boolean(view.rater);
  byId("move-all").hidden = byId("cancel").hidden = !view.rater;
  byId("move-new").hidden = !view.rater || !recent || recent === all;
  byId("move-all").textContent = `Change the name on all ${counted(all, "rating")}`;
  byId("move-new").textContent = `Change it only on the ${recent} that I just gave`;
  // Enter presses the first submit button, even a hidden one.
  for (const id of ["start", "move-new", "move-all"]) byId(id).type = byId(id).hidden ? "button" : "submit";
  listRaters();
  byId("rater").value = view.rater;
  byId("rater").focus();
  say(message);
}

function listRaters() {
  const raters = view.rater ? [] : store.raters().filter((name) => countGiven(store.of(name)));
  byId("returning").hidden = !raters.length;
  byId("claim").hidden = !raters.some((name) => /^unnamed \d/.test(name));
  byId("raters").replaceChildren(...raters.map((name) => Object.assign(document.createElement("button"), {
    type: "button",
    textContent: `Continue as ${name} (${counted(countGiven(store.of(name)), "rating")})`,
    onclick: () => begin(name),
  })));
}

function showDesk(changes, message) {
  Object.assign(view, changes);
  document.activeElement.blur();
  document.body.classList.add("rating");
  byId("gate").hidden = true;
  byId("who").textContent = byId("who").title = view.rater;
  for (const id of ["only", "person"]) byId(id).value = view[id];
  stale = staleRatings(view.rater);
  show({ only: view.only }, message);
}

function begin(rater) {
  // Earlier versions kept only the last rater's place.
  const kept = [`view ${rater}`, "settings"].map((key) => store.settings.get(key)).find((each) => each?.rater === rater);
  const place = { ...FIRST_VIEW, ...kept, rater };
  if (linked) {
    if (linked !== place.person) Object.assign(place, { person: linked, at: 0, within: 0 });
    history.replaceState(null, "", "#");
    linked = null;
  }
  Object.assign(moment, AFRESH);
  byId("reason").value = "";
  sitting.clear();
  showDesk(place);
}

function renameAll(name) {
  const [old, ratings] = [view.rater, store.of(view.rater)];
  const time = ratings.reduce((latest, each) => Math.max(latest, timeOf(each.rating)), 0);
  for (const each of ratings) store.move(each, name);
  for (const [key, earlier] of store.settings) {
    if (key.startsWith("renamed ") && earlier.name === old) store.keepSetting(key, { ...earlier, name });
  }
  if (time) store.keepSetting(`renamed ${plain(old)}`, { name, time });
  finishRenaming(name);
}

// For someone who began under another rater's name, who gets back what was there before.
function renameRecent(name) {
  for (const { subject, part, before } of sitting.values()) {
    const rating = store.get(view.rater, subject, part);
    if (isGiven(rating)) store.offer(name, subject, part, rating);
    store.set(view.rater, subject, part, before);
  }
  finishRenaming(name);
}

function finishRenaming(name) {
  sitting.clear();
  isSaved = false;
  showDesk({ rater: name }, `Your ratings are now under the name ${name}. Save them again.`);
}

// A file that was saved before a name was corrected still has the old name.
function presentName({ rater, rating }, known) {
  const renamed = store.settings.get(`renamed ${plain(rater)}`);
  return spelling(renamed && timeOf(rating) <= renamed.time ? renamed.name : rater, known);
}

byId("gate").onsubmit = (event) => {
  event.preventDefault();
  const typed = byId("rater").value.trim().replace(/\s+/g, " ");
  if (!plain(typed) || typed.toLowerCase() === MISSING) return say("Type your name or initials. They keep your ratings apart from other raters'.");
  if (!view.rater) return begin(spelling(typed));
  const others = store.raters().filter((each) => each !== view.rater);
  const name = spelling(typed, others);
  if (name === view.rater) return showDesk();
  const rename = event.submitter === byId("move-new") ? renameRecent : renameAll;
  if (!others.includes(name)) return rename(name);
  const held = `${name} already has ${counted(countGiven(store.of(name)), "rating")} here.`;
  ask(`${held} Join yours to them only if you are ${name}. Where both rate one structure, the later rating stays.`, "Join them", () => rename(name));
};
byId("correct").onclick = () => openGate();
byId("cancel").onclick = () => showDesk();
byId("leave").onclick = () => {
  view.rater = "";
  openGate();
};

byId("save").onclick = () => {
  const given = store.all().filter((each) => isGiven(each.rating));
  if (!store.all().length) return say("There are no ratings to save yet.");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([ratingsAsText()], { type: "text/tab-separated-values" }));
  link.download = "ratings.tsv";
  link.click();
  isSaved = true;
  say(`Saved ${counted(given.length, "rating")}, by ${counted(new Set(given.map((each) => each.rater)).size, "rater")}, as ratings.tsv.`);
};

function refresh(message) {
  if (byId("gate").hidden) {
    stale = staleRatings(view.rater);
    show({}, message);
  } else {
    listRaters();
    say(message);
  }
}

byId("load").onclick = () => byId("file").click();
byId("file").onchange = async ({ target }) => {
  if (!target.files.length) return;
  const ratings = ratingsIn(await target.files[0].text());
  target.value = "";
  if (!ratings) return say("That is not a file that this page saved. Nothing was loaded.");
  const known = new Set([view.rater, ...store.raters()].filter(Boolean));
  for (const each of ratings) known.add((each.rater = presentName(each, [...known])));
  const told = loadRatings(ratings);
  const others = [...new Set(ratings.map((each) => each.rater))].filter((name) => name !== view.rater);
  refresh(others.length ? `${told} Those by ${others.join(", ")} show only under that name.` : told);
};

byId("clear").onclick = () => {
  const count = counted(countGiven(store.of(view.rater)), "rating");
  ask(`Remove the ${count} by ${view.rater} from this browser? Saved files and other raters' ratings stay.`, "Remove", () => {
    store.clear(view.rater);
    sitting.clear();
    stale = new Map();
    go({ at: 0, within: 0 });
  });
};
byId("keep").onclick = () => refresh();

// Another tab's work is taken in at once, so that neither undoes the other's.
let redrawing;
addEventListener("storage", ({ key }) => {
  if (!key?.startsWith(PREFIX)) return;
  store.read(key);
  if (!isEntry(key)) return;
  clearTimeout(redrawing);
  redrawing = setTimeout(refresh, 50);
});
addEventListener("beforeunload", (event) => !store.isKept && !isSaved && event.preventDefault());
