// The head-to-head page. Its choices live in the address, so that a comparison can be linked to.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function tableRow(heading, cells, tag = "td") {
  const rest = cells.map((cell) => element(tag, { className: "text" }, cell));
  return element("tr", {}, element("th", { className: "text" }, heading), ...rest);
}

function tile(name, strip, className) {
  const box = element("div", { className: `tile ${className}` });
  if (!strip) {
    box.append(element("p", { className: "absent" }, "No pictures were kept."), element("b", {}, name));
    return box;
  }
  const image = element("img", { src: strip.first, alt: name });
  image.dataset.every = strip.every;
  image.style.aspectRatio = `${strip.width} / ${strip.height}`;
  box.append(image, element("b", {}, name));
  if (strip.scores.length) box.appendChild(element("span")).dataset.scores = strip.scores.join(" ");
  return box;
}

function connectComparison(data) {
  const form = document.getElementById("pick");
  const viewer = document.querySelector(".duel");
  const slider = viewer.querySelector("input");
  const say = (id, text) => (document.getElementById(id).textContent = text);

  // The verdict in words, and the gap behind it.
  function judge(set, a, b) {
    const [first, second] = [data.rows[a].name, data.rows[b].name];
    const [ours, theirs] = [set.places[a], set.places[b]];
    if (a === b) return ["Choose two different methods", ""];
    if (!ours || !theirs) return [`${ours ? second : first} has no score on ${set.name}`, ""];
    const gap = set.gaps[Math.min(ours, theirs) - 1][Math.abs(ours - theirs) - 1];
    const amount = `${gap} ${data.unit}`.trim();
    const side = `${first} is ${ours < theirs ? "ahead" : "behind"} by ${amount} in ${data.metric}`;
    if (set.ties[a].includes(theirs)) {
      return [`${first} ties with ${second} on ${set.name}`, `${side}, which could be chance.`];
    }
    return [`${first} is ${ours < theirs ? "better" : "worse"} than ${second} on ${set.name}`, `${side}.`];
  }

  // On the first machine that ranks both.
  function race(first, second) {
    if (first === second) return "";
    const at = data.machines.findIndex((_, at) => first.timings[at].rank && second.timings[at].rank);
    if (at < 0) return "Their speeds are not ranked: one is a control, or has no timing from the same idle machine.";
    const [a, b] = [first.timings[at], second.timings[at]];
    const times = `${a.latency} ms a frame against ${b.latency} ms, on ${data.machines[at]}.`;
    if (a.rank.ties.includes(b.rank.place)) return `Neither is clearly faster: ${times}`;
    return `${first.name} is ${a.rank.place < b.rank.place ? "faster" : "slower"}: ${times}`;
  }

  function latencyRows(rows) {
    return data.machines.flatMap((machine, at) => {
      const times = rows.map((row) => row.timings[at].latency);
      return times.some(Boolean) ? [tableRow(`Latency on ${machine} (ms)`, times)] : [];
    });
  }

  function showPictures(gallery, chosen) {
    viewer.hidden = !gallery;
    document.getElementById("no-pictures").hidden = Boolean(gallery);
    if (!gallery?.sequence) pause(viewer);
    if (!gallery) return;
    viewer.dataset.index = gallery.index.join(" ");
    viewer.toggleAttribute("data-sequence", gallery.sequence);
    viewer.querySelector(".tiles").replaceChildren(
      ...chosen.map((row) => tile(data.rows[row].name, gallery.strips[row], "contender")),
      ...gallery.inputs.map((strip) => tile(strip.name, strip, "given")),
    );
    showFrame(viewer);
  }

  function show() {
    const chosen = [form.a.selectedIndex, form.b.selectedIndex];
    const rows = chosen.map((index) => data.rows[index]);
    const set = data.sets[form.set.selectedIndex];
    const [verdict, gap] = judge(set, ...chosen);
    say("verdict", verdict);
    say("gap", gap);
    say("speed", race(...rows));
    say("set-summary", set.summary && `${set.name}: ${set.summary}`);
    showPictures(set.gallery, chosen);
    document.getElementById("figures").replaceChildren(
      tableRow("", rows.map((row) => element("a", { href: row.page }, row.name)), "th"),
      tableRow("Rank", chosen.map((row) => set.places[row] ?? "")),
      ...set.means.map(([metric, means]) => tableRow(metric, chosen.map((row) => means[row]))),
      ...latencyRows(rows),
      tableRow("Seeds", rows.map((row) => row.seeds)),
      tableRow("Notes", rows.map((row) => element("small", {}, row.notes))),
    );
    document.getElementById("sets").replaceChildren(
      ...data.sets.map((each) => {
        const [words, detail] = judge(each, ...chosen);
        return tableRow(each.name, [element("span", {}, words, element("small", {}, detail))]);
      }),
    );
    const pair = new URLSearchParams({ a: form.a.value, b: form.b.value });
    for (const link of document.querySelectorAll(".boards a")) link.hash = pair;
  }

  function readAddress() {
    const asked = new URLSearchParams(location.hash.slice(1));
    const find = (list, key) => list.findIndex((one) => one.name === asked.get(key)?.trim().replace(/\s+/g, " "));
    const set = Math.max(0, find(data.sets, "set"));
    const places = data.sets[set].places;
    const best = [...places.keys()].sort((x, y) => (places[x] ?? Infinity) - (places[y] ?? Infinity));
    const given = [find(data.rows, "a"), find(data.rows, "b")];
    const spare = best.filter((row) => !given.includes(row));
    [form.a.selectedIndex, form.b.selectedIndex] = given.map((row) => (row < 0 ? (spare.shift() ?? 0) : row));
    form.set.selectedIndex = set;
    show();
    slider.value = Number(asked.get("case")) || 0;
    showAll();
  }

  function writeAddress() {
    const state = new URLSearchParams(new FormData(form));
    state.set("case", slider.value);
    history.replaceState(null, "", `#${state}`);
  }

  form.addEventListener("change", () => {
    show();
    writeAddress();
  });
  slider.addEventListener("change", writeAddress);
  viewer.querySelector("button").addEventListener("click", writeAddress);
  addEventListener("hashchange", readAddress);
  addEventListener("pageshow", readAddress);
  readAddress();
}

const comparison = document.getElementById("comparison");
if (comparison) connectComparison(JSON.parse(comparison.textContent));
