// Tables, figures and paragraphs for use elsewhere, as the reader's choice shows them.
function download(title, ending, text) {
  const name = [title, ...chosenWords()].join(" ").toLowerCase().match(/[\p{L}\p{N}]+/gu).join("-");
  const link = Object.assign(document.createElement("a"), { download: `${name}.${ending}` });
  link.href = URL.createObjectURL(new Blob([text]));
  link.click();
}

// A spreadsheet would run a user's text that starts as a formula does.
function csvCell(cell) {
  const parts = [...cell.childNodes].map((part) => part.textContent.trim()).filter(Boolean);
  let text = parts.join(" ");
  if (cell.matches("td.number")) text = text.replaceAll("−", "-").replace(/(?<=\d),(?=\d{3})/g, "");
  else if (/^[=+\-@]/.test(text)) text = `'${text}`;
  return `"${text.replaceAll('"', '""')}"`;
}

function saveTable(table) {
  const lines = all("tr", table).filter(isKept).map((row) => [...row.cells].map(csvCell).join(","));
  // Excel needs the byte-order mark to read mm³.
  download(table.querySelector("summary").firstChild.data, "csv", `\ufeff${lines.join("\r\n")}\r\n`);
}

// The figure's own drawings and words, each at the place where the page has laid it out.
function saveFigure(figure) {
  const add = (parent, tag, attributes) => {
    const element = typeof tag === "string" ? document.createElementNS("http://www.w3.org/2000/svg", tag) : tag;
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return parent.appendChild(element);
  };
  const parts = all(":scope > :is(.plots, .legend)", figure);
  const { left, top } = parts[0].getBoundingClientRect();
  const width = Math.max(...parts.map((part) => part.scrollWidth)) + 20;
  const height = parts.at(-1).getBoundingClientRect().bottom - top + 10;
  const file = add(new DocumentFragment(), "svg", {
    viewBox: `0 0 ${width} ${height}`,
    width: `${Math.min(180, width / 4)}mm`,
    "font-family": "Helvetica,Arial,sans-serif",
  });
  add(file, "rect", { width, height, fill: "#fff" });
  for (const part of parts) {
    for (const drawing of all("svg", part).filter((each) => !each.ownerSVGElement && isKept(each))) {
      const box = drawing.getBoundingClientRect();
      const size = { x: box.left - left, y: box.top - top, width: box.width, height: box.height };
      const copy = add(file, drawing.cloneNode(true), size);
      for (const unwanted of all("[hidden], .people", copy)) unwanted.remove();
      for (const inner of [copy, ...all("svg", copy)]) inner.setAttribute("overflow", "visible");
    }
    const texts = document.createTreeWalker(part, NodeFilter.SHOW_TEXT);
    for (let node; (node = texts.nextNode()); ) {
      if (node.parentElement.closest("svg, [hidden]")) continue;
      let line; // a label that wraps has several
      for (const word of node.data.matchAll(/\S+/g)) {
        const range = new Range();
        range.setStart(node, word.index);
        range.setEnd(node, word.index + word[0].length);
        const box = range.getBoundingClientRect();
        const y = String(Math.round(box.bottom - top - 3));
        if (line?.getAttribute("y") === y) line.append(` ${word[0]}`);
        else (line = add(file, "text", { x: box.left - left, y, "font-size": 12 })).append(word[0]);
      }
    }
  }
  download(figure.querySelector("h4").textContent, "svg", new XMLSerializer().serializeToString(file));
}

// Where the browser keeps the clipboard shut, the text is left selected.
async function copy(button) {
  const paragraphs = all("p", button.parentElement);
  getSelection().setBaseAndExtent(paragraphs[0], 0, paragraphs.at(-1), 1);
  try {
    await navigator.clipboard.writeText(paragraphs.map((each) => each.textContent).join("\n\n"));
    button.textContent = "Copied";
  } catch {
    button.textContent = "Selected: press Ctrl+C";
  }
}

document.addEventListener("click", (event) => {
  const { target } = event;
  if (target.matches(".save")) saveTable(target.closest("details"));
  else if (target.matches(".copy")) copy(target);
  // The file under group/figures holds all that the choice hides.
  else if (target.matches(".chart a.file") && target.closest("figure").querySelector("[hidden]")) {
    event.preventDefault();
    saveFigure(target.closest("figure"));
  }
});
