// The address holds the choice, what the reader opened or closed, and their place, such as
// #structure=amygdala&open=verdicts&at=comparison&past=120
let folds, landmarks; // those now in the page: a choice swaps some for others
const openAtFirst = new Map();
const asLastSeen = new Map(); // each fold, and whether it was open
let toggled = new Map(); // the id of each fold that the reader opened or closed, and which
let place = null; // a landmark's id, and how many pixels past its top the reader is
let placedAt; // the page's scroll when the place was last noted or restored
let followed = ""; // the link by which the reader left: a landmark's id, and its number there
let pause;

function findLandmarks() {
  folds = all("details");
  landmarks = all("section, section > h3, figure, details");
  for (const fold of folds.filter((each) => !openAtFirst.has(each))) openAtFirst.set(fold, fold.open);
  for (const landmark of landmarks.filter((each) => !each.id)) {
    const title = (landmark.querySelector("summary, h3, h4") ?? landmark).firstChild.textContent;
    const name = title.toLowerCase().match(/[a-z0-9]+/g)?.slice(0, 8).join("-") ?? "part";
    let id = name;
    for (let number = 2; byId(id); number++) id = `${name}-${number}`;
    landmark.id = id;
  }
}

const isDrawn = (element) => element.offsetHeight && !element.parentElement.closest("details:not([open])");
// On a narrow screen only the choices stay in view.
const barHeight = () => Math.max(...all("nav, #choices").map((each) => each.offsetHeight));
const past = (landmark) => Math.round(barHeight() - landmark.getBoundingClientRect().top);

function holdsChosen(fold) {
  if (!fold.matches(".fold")) return false;
  const ofStructure = byId("structure").value ? [fold, ...all("[data-structure]", fold)] : [];
  const ofMethod = byId("method").value ? all(".head [data-method]", fold) : [];
  return [...ofStructure.filter((each) => each.dataset.structure), ...ofMethod].some(isKept);
}

function noteReader() {
  for (const fold of folds) {
    if (fold.open !== asLastSeen.get(fold)) toggled.set(fold.id, fold.open);
    asLastSeen.set(fold, fold.open);
  }
  if (scrollY === placedAt) return;
  placedAt = scrollY;
  const landmark = landmarks.findLast((each) => isDrawn(each) && past(each) >= 0);
  place = landmark && scrollY ? { id: landmark.id, past: past(landmark) } : null;
}

function show() {
  const before = landmarks;
  showChosen();
  findLandmarks();
  for (const fold of folds) {
    // A fold whose title is hidden cannot be opened by hand.
    const asked = isKept(fold.firstElementChild) ? toggled.get(fold.id) : undefined;
    fold.open = asked ?? (openAtFirst.get(fold) || holdsChosen(fold));
    asLastSeen.set(fold, fold.open);
  }
  // Where the choice hides the reader's place, the nearest landmark above it stands in.
  const order = landmarks.some((each) => each.id === place?.id) ? landmarks : before;
  const at = order.findIndex((each) => each.id === place?.id);
  const landmark = order.slice(0, at + 1).findLast(isDrawn);
  if (landmark) {
    const next = order.slice(at + 1).find(isDrawn);
    const room = next && past(landmark) - past(next);
    const stands = landmark.id === place.id && !(room > 0 && place.past > room);
    scrollBy(0, (stands ? place.past : 0) - past(landmark));
  } else scrollTo(0, 0);
  placedAt = scrollY;
}

function writeAddress() {
  const named = (open) => [...toggled].filter((each) => each[1] === open).map(([id]) => id).join(" ");
  const state = {
    ...Object.fromEntries(KINDS.map((kind) => [kind, byId(kind).value])),
    open: named(true),
    closed: named(false),
    focus: followed,
    at: place?.id,
    past: place?.past,
  };
  const address = new URL(location);
  address.hash = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  if (address.href !== location.href) history.replaceState(null, "", address);
}

function readAddress() {
  clearTimeout(pause);
  const state = new URLSearchParams(location.hash.slice(1));
  // A link such as #quality moves the reader, and leaves the rest as it is.
  const linked = landmarks.find((each) => each.id === location.hash.slice(1));
  followed = state.get("focus") ?? "";
  if (linked) place = { id: linked.id, past: 0 };
  else {
    for (const kind of KINDS) {
      byId(kind).value = state.get(kind) ?? "";
      if (byId(kind).selectedIndex < 0) byId(kind).value = "";
    }
    const named = (key) => state.get(key)?.split(" ") ?? [];
    toggled = new Map([...named("open").map((x) => [x, true]), ...named("closed").map((x) => [x, false])]);
    place = state.has("at") ? { id: state.get("at"), past: Number(state.get("past")) || 0 } : null;
  }
  show();
  const [home, number] = followed.split(" ");
  if (home && byId(home)) all("a", byId(home))[number]?.focus({ preventScroll: true });
  writeAddress();
}

function remember() {
  clearTimeout(pause);
  noteReader();
  writeAddress();
}

// Browsers refuse an address that changes many times a second.
function rememberSoon() {
  clearTimeout(pause);
  pause = setTimeout(remember, 100);
}

function rememberLink(event) {
  const link = event.target.closest("a");
  const home = link?.closest("[id]");
  if (!home) return;
  followed = `${home.id} ${all("a", home).indexOf(link)}`;
  remember();
}

findLandmarks();
byId("choices").hidden = false;
byId("choices").addEventListener("change", () => {
  noteReader();
  followed = "";
  show();
  writeAddress();
});
history.scrollRestoration = "manual";
addEventListener("hashchange", readAddress);
readAddress();
addEventListener("pageshow", readAddress); // again, once the pictures have their sizes
addEventListener("scroll", rememberSoon);
addEventListener("toggle", rememberSoon, true);
addEventListener("click", rememberLink, true);
