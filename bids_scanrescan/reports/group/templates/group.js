"use strict";
// The reader's choice of structure and method, and what it hides. reports/charts/owners.py marks
// the elements; group_address.js keeps the choice.
const byId = (id) => document.getElementById(id);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const KINDS = ["structure", "method"];
const OWNED = "[data-structure], [data-method]";
const PAGE_TITLE = document.title;

const chosenTitle = (kind) => (byId(kind).value ? byId(kind).selectedOptions[0].text : "");
const isKept = (element) => !element.closest("[hidden]");

function belongs(element, kind, name) {
  const names = element.dataset[kind];
  return names === undefined || !name || `\t${names}\t`.includes(`\t${name}\t`);
}

const chosenWords = () => KINDS.map(chosenTitle).filter(Boolean);

// A set of alternatives holds one of them in the page, and the others in templates.
const setAside = new WeakMap();
function showAlternatives(within) {
  for (const set of all(".alternatives", within)) {
    if (!set.isConnected) continue;
    if (!setAside.has(set)) {
      const others = all(":scope > template", set).map((each) => [each.dataset.name, each.content.firstChild]);
      setAside.set(set, new Map([[set.dataset.first, set.firstElementChild], ...others]));
    }
    const { kind, first } = set.dataset;
    const none = Object.assign(document.createElement("p"), { className: "nothing" });
    if (kind === "structure" || set.matches(":first-of-type")) {
      none.textContent = `There is no answer here for ${chosenWords().join(" with ")}.`;
    }
    const wanted = setAside.get(set).get(byId(kind).value || first) ?? none;
    if (wanted === set.firstElementChild) continue;
    set.firstElementChild.replaceWith(wanted);
    showAlternatives(wanted);
  }
}

// The other pages open on the same choice.
function carryChoice(choice) {
  const address = String(new URLSearchParams(choice.filter(([, name]) => name)));
  for (const link of all("a[href^='sub-'], a[href^='group.html'], a[href^='papers.html']")) {
    const page = link.getAttribute("href").split("#")[0];
    link.setAttribute("href", address ? `${page}#${address}` : page);
  }
}

function showChosen() {
  showAlternatives(document);
  const choice = KINDS.map((kind) => [kind, byId(kind).value]);
  for (const element of all(OWNED)) {
    element.toggleAttribute("hidden", !choice.every((each) => belongs(element, ...each)));
  }
  carryChoice(choice);
  const titles = chosenWords();
  document.title = [PAGE_TITLE, ...titles].join(" · ");
  for (const kind of KINDS) byId(`${kind}-shown`).textContent = chosenTitle(kind) || "all";
  const chosen = titles.join(" with ");
  for (const table of all("details.table")) countRows(table, chosen);
  for (const figure of all("figure.chart")) narrowFigure(figure, chosen);
  hideEmptiedParts();
}

function sayIfEmptied(container, items, words) {
  const emptied = items.length > 0 && !items.some(isKept);
  container.classList.toggle("emptied", emptied);
  container.querySelector(":scope > .nothing").textContent = emptied ? words : "";
}

function countRows(table, chosen) {
  const rows = all("tbody tr", table);
  const total = table.querySelector("summary small");
  total.dataset.whole ??= total.textContent;
  const kept = rows.filter(isKept).length;
  const cut = "cut" in table.dataset;
  const of = `${cut ? "the first " : ""}${rows.length.toLocaleString("en")}`;
  const whole = kept === rows.length && !(cut && chosen);
  total.textContent = whole ? total.dataset.whole : `${kept.toLocaleString("en")} of ${of} row${rows[1] ? "s" : ""}`;
  const pooled = byId("structure").value && rows.every((row) => row.dataset.structure === "");
  const words = `No row ${cut ? "on this page " : ""}is about ${chosen}.`;
  sayIfEmptied(table, rows, pooled ? "This table pools the structures: choose All to see it." : words);
}

function narrowFigure(figure, chosen) {
  const owned = all(OWNED, figure.querySelector(".plots"));
  const marks = owned.filter((each) => !each.closest(".key") && !each.querySelector(OWNED));
  sayIfEmptied(figure, marks, `Nothing here is about ${chosen}.`);
  const drawn = [...new Set(owned.filter(isKept).map((each) => each.dataset.method))];
  for (const entry of all(".legend [data-method]", figure)) {
    entry.hidden = !drawn.some((method) => method && belongs(entry, "method", method));
  }
}

// Of a figure in several parts, only those with something left remain, or else the first.
function hideEmptiedParts() {
  const seen = new Map();
  for (const figure of all("figure.chart")) {
    const title = figure.querySelector("h4").textContent;
    seen.set(title, [...(seen.get(title) ?? []), figure]);
  }
  for (const parts of seen.values()) {
    const left = parts.filter((part) => !part.matches(".emptied"));
    for (const part of parts) part.classList.toggle("spare", !(left[0] ? left : [parts[0]]).includes(part));
  }
}

function namePoint(event) {
  const point = event.target.closest(".people circle");
  const tip = byId("tip");
  tip.hidden = !point;
  if (!point) return;
  tip.textContent = point.getAttribute("aria-label");
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - 400))}px`;
  tip.style.top = `${event.clientY + 14}px`;
}

document.body.classList.add("scripted");
document.addEventListener("mouseover", namePoint);
