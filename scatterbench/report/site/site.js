"use strict";

const FRAME_MS = 100;

function sortBy(heading) {
  const table = heading.closest("table");
  const ascending = heading.getAttribute("aria-sort") !== "ascending";
  for (const other of table.tHead.rows[0].cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
  const numeric = heading.classList.contains("number");
  const key = (row) => {
    const cell = row.cells[heading.cellIndex];
    return numeric ? cell.dataset.value : cell.textContent;
  };
  const rows = [...table.tBodies[0].rows].sort((first, second) => {
    const [a, b] = [key(first), key(second)];
    // Empty cells stay at the bottom in both directions.
    if (!a || !b) return !a - !b;
    return (numeric ? a - b : a.localeCompare(b, "en", { numeric: true })) * (ascending ? 1 : -1);
  });
  table.tBodies[0].append(...rows);
}

function highlight(chart, name) {
  for (const part of chart.querySelectorAll("[data-row]")) {
    part.classList.toggle("faded", name !== undefined && part.dataset.row !== name);
  }
}

function connectPlayer(player) {
  const [button, slider, counter] = player.querySelector(".transport").children;
  const frames = counter.dataset.frames.split(" ").map(Number);
  const count = frames.length;
  let timer = null;
  const show = (frame) => {
    slider.value = frame;
    counter.value = `${frames[frame] + 1} / ${frames.at(-1) + 1}`;
    player.style.setProperty("--frame", frame);
    for (const score of player.querySelectorAll("[data-scores]")) {
      score.textContent = score.dataset.scores.split(" ")[frame];
    }
  };
  const play = (playing) => {
    clearInterval(timer);
    timer = playing ? setInterval(() => show((slider.valueAsNumber + 1) % count), FRAME_MS) : null;
    button.textContent = playing ? "Pause" : "Play";
  };
  button.addEventListener("click", () => play(timer === null));
  slider.addEventListener("input", () => {
    play(false);
    show(slider.valueAsNumber);
  });
}

for (const button of document.querySelectorAll("thead button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
for (const chart of document.querySelectorAll(".chart")) {
  chart.addEventListener("pointerover", (event) => {
    highlight(chart, event.target.closest(".series, .legend li")?.dataset.row);
  });
  chart.addEventListener("mouseleave", () => highlight(chart, undefined));
}
// A faded edge shows that a table goes on, where scroll bars are hidden.
for (const box of document.querySelectorAll(".scroll")) {
  const mark = () => {
    box.classList.toggle("continues", box.scrollLeft + box.clientWidth < box.scrollWidth - 1);
  };
  box.addEventListener("scroll", mark);
  new ResizeObserver(mark).observe(box);
}
document.querySelectorAll(".player").forEach(connectPlayer);
