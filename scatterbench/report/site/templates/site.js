"use strict";

const FRAME_MS = 100;

function sortBy(heading) {
  const table = heading.closest("table");
  const ascending = heading.getAttribute("aria-sort") !== "ascending";
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const numeric = heading.classList.contains("n");
  const key = (row) => {
    const text = row.cells[heading.cellIndex].textContent;
    return numeric ? parseFloat(text.replaceAll(",", "")) : text || NaN;
  };
  const rows = [...table.tBodies[0].rows].sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    // Empty cells stay at the bottom in both directions.
    if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) - Number.isNaN(b);
    return (numeric ? a - b : a.localeCompare(b, "en", { numeric: true })) * (ascending ? 1 : -1);
  });
  table.tBodies[0].append(...rows);
}

function explain(term) {
  const box = document.getElementById("meaning");
  box.textContent = term.title;
  box.showPopover();
  const word = term.getBoundingClientRect();
  const room = document.documentElement.clientWidth - box.offsetWidth - 8;
  box.style.left = `${scrollX + Math.max(8, Math.min(word.left, room))}px`;
  box.style.top = `${scrollY + word.bottom + 6}px`;
}

// The slider alone says which image a viewer shows.
function showFrame(viewer) {
  const [button, slider, counter] = viewer.querySelector(".transport").children;
  const index = viewer.dataset.index.split(" ").map(Number);
  const isSequence = "sequence" in viewer.dataset;
  slider.max = index.length - 1;
  const frame = slider.valueAsNumber;
  button.textContent = !isSequence ? "Next" : viewer.timer ? "Pause" : "Play";
  counter.value = isSequence
    ? `Frame ${index[frame] - index[0] + 1} of ${index.at(-1) - index[0] + 1}`
    : `Case ${frame + 1} of ${index.length}`;
  viewer.style.setProperty("--along", `${(100 * frame) / Math.max(1, index.length - 1)}%`);
  for (const image of frame ? viewer.querySelectorAll("img[data-every]") : []) {
    image.src = image.dataset.every;
    delete image.dataset.every;
  }
  for (const score of viewer.querySelectorAll("[data-scores]")) {
    score.textContent = score.dataset.scores.split(" ")[frame];
  }
  for (const link of viewer.querySelectorAll("a.enlarge")) {
    link.hash = `${link.hash.replace(/&case=\d+$/, "")}&case=${frame}`;
  }
}

function pause(viewer) {
  clearInterval(viewer.timer);
  viewer.timer = null;
}

function connectViewer(viewer) {
  const [button, slider] = viewer.querySelector(".transport").children;
  const advance = () => {
    slider.value = (slider.valueAsNumber + 1) % (Number(slider.max) + 1);
    showFrame(viewer);
  };
  button.addEventListener("click", () => {
    if (!("sequence" in viewer.dataset)) advance();
    else if (viewer.timer) pause(viewer);
    else viewer.timer = setInterval(advance, FRAME_MS);
    showFrame(viewer);
  });
  slider.addEventListener("input", () => {
    pause(viewer);
    showFrame(viewer);
  });
}

function showAll() {
  document.querySelectorAll(".viewer[data-index]").forEach(showFrame);
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("button.sort")) sortBy(target.parentElement);
  if (target.matches("button[title]")) explain(target);
});
// A faded edge shows that a table goes on, where scroll bars are hidden.
for (const box of document.querySelectorAll(".scroll")) {
  const mark = () => {
    box.classList.toggle("continues", box.scrollLeft + box.clientWidth < box.scrollWidth - 1);
  };
  box.addEventListener("scroll", mark);
  new ResizeObserver(mark).observe(box);
}
document.querySelectorAll(".viewer").forEach(connectViewer);
showAll();
// After Back, a browser may have put a slider where it was.
addEventListener("pageshow", showAll);
