// Tables that fit the page, and figures that enlarge.

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), {className});
  made.append(...children);
  return made;
}

// The cells of `rows` by row and column. One that spans several places is in each of them.
function grid(rows) {
  const places = rows.map(() => []);
  rows.forEach((row, top) => {
    for (const cell of row.cells) {
      let left = 0;
      while (places[top][left]) left++;
      for (const line of places.slice(top, top + cell.rowSpan))
        for (let step = 0; step < cell.colSpan; step++) line[left + step] = cell;
    }
  });
  return places;
}

// A card for each row of `table`, in which every value stands under its column's heading.
function cards(table) {
  const head = grid([...table.tHead?.rows ?? []]);
  const body = grid([...table.rows].slice(head.length));
  const heading = column => head.map(line => line[column]?.textContent.trim()).filter(Boolean).join(", ");
  const field = (cell, column) => {
    const value = element("dd", "", ...cell.cloneNode(true).childNodes);
    // With a column's name above the index, pandas would seem to give the index that name.
    const name = cell.tagName === "TH" ? head.at(-1)?.[column]?.textContent ?? "" : heading(column);
    return element("div", cell.textContent.length > 24 ? "long" : "", element("dt", "", name), value);
  };
  const card = line => element("dl", "", ...line.flatMap((cell, column) =>
    cell.innerHTML.trim() ? [field(cell, column)] : []));
  return element("div", "cards", table.caption?.textContent ?? "", ...body.map(card));
}

// A table takes the first of these forms that leaves no column out of sight.
function fit(box) {
  for (const form of ["wide", "wrapped", "tight", "cards"]) {
    if (form === "cards" && !box.querySelector(".cards")) box.append(cards(box.firstChild));
    box.dataset.form = form;
    if (box.scrollWidth <= box.clientWidth) break;
  }
}

// A table in a folded answer has no width until that is opened.
const widths = new WeakMap();
const resized = new ResizeObserver(changes => {
  for (const {target, contentRect: {width}} of changes) {
    if (widths.get(target) !== width) requestAnimationFrame(() => fit(target));
    widths.set(target, width);
  }
});
for (const table of document.querySelectorAll("main table:not(.cfa-frame *)")) {
  const box = element("div", "fitted");
  table.replaceWith(box);
  box.append(table);
  fit(box);
  resized.observe(box);
}

const FIGURES = "main :is(img, svg[role='img']):not(a *, .cfa-heat, .cfa-tiles *)";
for (const figure of document.querySelectorAll(FIGURES)) figure.tabIndex = 0;
// Quarto turns the alt text of a Markdown image into a caption.
for (const image of document.querySelectorAll("figure:has(figcaption) img:not([alt])"))
  image.alt = image.closest("figure").querySelector("figcaption").textContent;

function enlarge(event) {
  const figure = event.target.closest(FIGURES);
  if (!figure) return;
  event.preventDefault();  // Or Enter would go on to press Close
  // Never below its own size, so on a phone it scrolls.
  const {width, height} = figure.getBoundingClientRect(), copy = figure.cloneNode(true);
  const filling = 0.94 * Math.min(innerWidth, innerHeight * width / height);
  const own = figure.getAttribute("width") ?? figure.naturalWidth ?? 0;
  copy.style.width = `${Math.max(filling, 1.25 * width, own)}px`;
  const dialog = element("dialog", "enlarged", element("button", "btn btn-primary", "Close"), copy);
  dialog.addEventListener("click", () => dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
}
document.addEventListener("click", enlarge);
document.addEventListener("keydown", event => event.key === "Enter" && enlarge(event));
