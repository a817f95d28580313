"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);
const [method, showOutlines, structure] = ["method", "show-outlines", "structure"].map(byId);
const scanMenus = all(".flickered");
const controls = all(".controls :is(select, input)");
const isBox = (control) => control.type === "checkbox";
const has = (menu, value) => all("option", menu).some((option) => option.value === value);
const chosenMethod = () => method?.selectedIndex ?? 0;
const MAP_LIMIT_PCT = 10;
const MAP_NOISE_PCT = 1.5; // a rescan shows about this much, so less stays clear

async function levelsOf(map) {
  const image = new Image();
  image.src = map.getAttribute("href");
  await image.decode();
  const pen = Object.assign(document.createElement("canvas"), { width: image.width, height: image.height }).getContext("2d");
  pen.drawImage(image, 0, 0);
  return [pen, pen.getImageData(0, 0, image.width, image.height)];
}

// Each scan's map is against the person's template, so the difference of two is the change between them.
async function paintedChange(maps, { steps, shrank, grew }) {
  const [[, first], [pen, second]] = await Promise.all(maps.map(levelsOf));
  const [loss, gain] = [shrank, grew].map((colour) => colour.match(/\w\w/g).map((part) => parseInt(part, 16)));
  for (let at = 0; at < second.data.length; at += 4) {
    const pct = (second.data[at] - first.data[at]) / steps;
    const strength = (Math.abs(pct) - MAP_NOISE_PCT) / (MAP_LIMIT_PCT - MAP_NOISE_PCT);
    second.data.set([...(pct < 0 ? loss : gain), 230 * Math.min(strength, 1)], at);
  }
  pen.putImageData(second, 0, 0);
  return pen.canvas.toDataURL();
}

async function drawCloseUp() {
  const scans = scanMenus.map((menu) => menu.value);
  for (const view of all("svg.close")) view.viewBox.baseVal.y = structure.selectedIndex * view.viewBox.baseVal.height;
  const maps = scans.map((scan) => byId(`map-${scan}-${chosenMethod()}`));
  const hasMap = maps.every(Boolean) && maps[0].dataset.template === maps[1].dataset.template;
  byId("with-map").hidden = !hasMap;
  byId("without-map").hidden = hasMap;
  byId("other-templates").hidden = !maps.every(Boolean);
  const [painted, wanted] = [byId("painted"), String(maps.map((map) => map?.id))];
  if (!hasMap || painted.dataset.wanted === wanted) return;
  painted.dataset.wanted = wanted;
  painted.removeAttribute("href");
  const picture = await paintedChange(maps, painted.dataset);
  if (painted.dataset.wanted === wanted) painted.setAttribute("href", picture);
}

function draw() {
  for (const part of all("[data-of]")) part.hidden = Number(part.dataset.of) !== chosenMethod();
  document.body.classList.toggle("bare", showOutlines?.checked === false);
  scanMenus.forEach((menu, which) => {
    for (const part of all(`[data-scan="${which}"]`)) {
      const id = part.dataset.shows?.replace("SCAN", menu.value).replace("METHOD", chosenMethod());
      if (id) part.setAttribute("href", `#${id}`);
      else part.textContent = menu.selectedOptions[0].text;
    }
  });
  if (structure) drawCloseUp();
}

// The method's table links to each structure, with its two scans and its rank by size of change.
function largestChange(name = "") {
  const links = all(`#changes [data-of="${chosenMethod()}"] [data-structure]`);
  const named = links.filter(({ dataset }) => !name || [dataset.structure, dataset.structure.split("-")[0]].includes(name));
  return named.sort((a, b) => a.dataset.rank - b.dataset.rank)[0];
}

function pick(link) {
  if (!link || !structure) return;
  if (has(structure, link.dataset.structure)) structure.value = link.dataset.structure;
  scanMenus.forEach((menu, which) => {
    const option = all("option", menu).find((each) => each.text === JSON.parse(link.dataset.scans)[which]);
    if (option) option.selected = true;
  });
}

function linkBack(choices = { structure: structure?.value.split("-")[0] ?? "", method: method?.value ?? "" }) {
  byId("to-group").href = `group.html#${new URLSearchParams(choices)}`;
}

// Methods differ in what they have to show, so the last landmark above the middle is held still.
// The address keeps the choices, through Back and reload.
function choose() {
  const landmark = all("main h2, .slot").findLast((each) => each.getBoundingClientRect().top < innerHeight / 2);
  const top = landmark?.getBoundingClientRect().top;
  draw();
  if (landmark) scrollBy(0, landmark.getBoundingClientRect().top - top);
  const choices = controls.map((control) => [control.id, isBox(control) ? control.checked : control.value]);
  history.replaceState(null, "", `?${new URLSearchParams(choices)}${location.hash.includes("=") ? "" : location.hash}`);
  linkBack();
}

// The group report links here with its own choice after the #. A method may have its version after an @.
function restore() {
  const [choices, linked] = [location.search, location.hash.slice(1)].map((text) => new URLSearchParams(text));
  const wanted = linked.get("method")?.split("@")[0] ?? choices.get("method");
  if (method && has(method, wanted)) method.value = wanted;
  pick(largestChange(linked.get("structure") ?? "") ?? largestChange());
  if (location.hash.includes("=")) {
    linkBack(linked);
  } else if (location.search) {
    for (const control of controls) {
      const value = choices.get(control.id);
      if (isBox(control)) control.checked = value !== "false";
      else if (has(control, value)) control.value = value;
    }
    linkBack();
  }
  draw();
}

function holdOrSwap() {
  document.body.dataset.held = document.body.dataset.held === "first" ? "second" : "first";
}

for (const link of all("[data-structure]")) {
  link.addEventListener("click", () => {
    pick(link);
    choose();
  });
}
document.addEventListener("change", choose);
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (key === "f") holdOrSwap();
  else if (key === "m" && method) method.selectedIndex = (method.selectedIndex + 1) % method.length;
  else if (key === "o" && method) showOutlines.checked = !showOutlines.checked;
  else return;
  event.preventDefault();
  choose();
});
byId("hold")?.addEventListener("click", holdOrSwap);
byId("play")?.addEventListener("click", () => delete document.body.dataset.held);
for (const each of all(".controls")) each.hidden = false;
addEventListener("popstate", restore);
restore();
