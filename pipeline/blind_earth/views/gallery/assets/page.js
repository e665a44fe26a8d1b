// The switches, the finders, the sliders, the cards and the tables.

const cards = [...document.querySelectorAll(".card")];
const sliders = [...document.querySelectorAll(".series")].map((label) => ({
  label,
  input: label.querySelector("input"),
  steps: JSON.parse(label.dataset.steps),
}));
const state = {};
const viewer = new Viewer(state, () => address.replace(addressOf(state, viewer)));

function followAddress() {
  const { switches, camera, place, split, missing } = parseAddress();
  address.waiting = null;
  change(switches);
  Object.assign(viewer, { camera, split, held: Boolean(place) });
  viewer.read(place);
  byId("notice").hidden = !missing.length;
  byId("notice").textContent =
    `This atlas has no ${missing.join(" and no ")}, which the link asks for. ` +
    `You are looking at ${state.a.title}.`;
}

function change(changes) {
  Object.assign(state, changes);
  byId("notice").hidden = true;
  for (const input of document.querySelectorAll("form input[name]")) {
    input.checked = input.type === "radio" ? state[input.name] === input.value : state[input.name];
  }
  for (const select of document.querySelectorAll("#pair select")) {
    select.value = state[select.name] ? items.indexOf(state[select.name]) : "";
  }
  if (byId("label")) byId("label").value = VIEWS[state.view] ? "" : aboutView(state.view).button;
  for (const { label, input, steps } of sliders) {
    const at = steps.findIndex((step) => items[step.index] === state.a);
    label.hidden = at < 0;
    input.value = at;
    input.ariaValueText = label.querySelector("output").textContent = steps[at]?.text ?? "";
  }
  viewer.update();
  for (const input of document.getElementsByName("view"))
    input.classList.toggle("lacking", !viewer.shown.some((item) => item.views[input.value]));
  byId("find").parentNode.hidden = !viewer.shown.some((item) => pool[item.names]?.some(Boolean));
  const wasOpen = Boolean(document.querySelector("#made details[open]"));
  const made = viewer.shown.map(
    (item) => cards[items.indexOf(item)].querySelector("template").content,
  );
  byId("made").replaceChildren(...made.map((content) => content.cloneNode(true)));
  for (const details of byId("made").children) details.open = wasOpen;
  cards.forEach((card, i) => card.classList.toggle("chosen", viewer.shown.includes(items[i])));
  if (["view", "stretch", "coast"].some((name) => name in changes)) cards.forEach(drawCard);
}

function choose(changes) {
  change(changes);
  address.push(addressOf(state, viewer));
}

/** Choosing the same map twice ends the comparison. */
function chooseMaps(changes) {
  const { a, b } = { ...state, ...changes };
  choose({ ...changes, b: b === a ? null : b });
}

function show(changes) {
  chooseMaps(changes);
  viewer.canvas.focus({ preventScroll: true });
  byId("viewer").scrollIntoView({ block: "start" });
}

function drawCard(card) {
  const [item, canvas] = [items[card.dataset.index], card.querySelector("canvas")];
  const camera = fit(item.bounds, canvas.clientWidth, canvas.clientHeight);
  if (!camera.width) return;
  drawItem(prepare(canvas, camera), camera, item.bounds, item, state);
  const { view, scale, lacksIt } = look(item, state);
  card.querySelector(".caution").textContent = view.remarks.join("; ");
  const range = scale.stretched ? `Stretched: ${scale.span}` : "";
  card.querySelector(".range").textContent = lacksIt ? `Has ${lackText(state)}` : range;
}

/** Cells without a number go last, whichever way the column is sorted. */
function sortBy(heading) {
  const was = heading.getAttribute("aria-sort");
  const falling = was ? was === "ascending" : "highFirst" in heading.dataset;
  for (const other of heading.parentNode.children) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", falling ? "descending" : "ascending");
  const body = heading.closest("table").tBodies[0];
  const rows = [...body.rows].sort((...pair) => {
    const [one, other] = pair.map((row) => row.cells[heading.cellIndex]);
    const [first, second] = [one.dataset.value, other.dataset.value];
    if (first === "" || second === "") return (first === "") - (second === "");
    const order = first
      ? first - second
      : one.textContent.localeCompare(other.textContent, undefined, { numeric: true });
    return falling ? -order : order;
  });
  body.append(...rows);
}

document.addEventListener("change", ({ target }) => {
  if (!target.form || !target.name) return;
  const chosen = { checkbox: target.checked, radio: target.value }[target.type];
  if (chosen === undefined) chooseMaps({ [target.name]: items[target.value] ?? null });
  else choose({ [target.name]: chosen });
});
for (const { input, steps } of sliders)
  input.oninput = () => choose({ a: items[steps[input.value].index] });
if (byId("label"))
  listenToFinder(byId("label"), {
    search: (text) => matches(payload.labels, text),
    describe: (index) => [payload.labels[index]],
    pick: (index) => choose({ view: `p:${payload.labels[index]}` }),
  });
listenToFinder(byId("find"), {
  search(text) {
    const [a, b] = viewer.shown;
    const areAlike = a.names === b?.names && a.places === b?.places;
    return (areAlike ? [a] : viewer.shown)
      .filter((item) => item.dots)
      .flatMap((item) => matches(pool[item.names], text).map((index) => ({ item, index })));
  },
  describe: ({ item, index }) => [pool[item.names][index], placeText(item, { row: index, col: index })],
  pick: ({ item, index }) => viewer.goTo(placeOf(item, index)),
});
for (const listen of [listenToPointers, listenToDivider, listenToKeys, listenToButtons])
  listen(viewer);
const resizing = new ResizeObserver((entries) => {
  for (const { target } of entries) drawCard(target.closest(".card"));
});
for (const card of cards) {
  const item = items[card.dataset.index];
  card.querySelector(".open").onclick = () => show({ a: item });
  card.querySelector(".versus").onclick = () => {
    const other = state.b ?? items.find((one) => one !== item);
    show({ b: item === state.a ? other : item });
  };
  card.querySelector(".versus").hidden = items.length < 2;
  resizing.observe(card.querySelector("canvas"));
}
for (const heading of document.querySelectorAll("thead th"))
  heading.onclick = () => sortBy(heading);
for (const link of document.querySelectorAll("tbody button")) {
  link.onclick = () => show({ a: items[link.dataset.index] });
}
byId("to-scores")?.addEventListener("click", () => {
  byId("scores").querySelector("button").focus({ preventScroll: true });
  byId("scores").scrollIntoView();
});
addEventListener("hashchange", ({ newURL }) => {
  // A move just before may have written its own address over the new one.
  history.replaceState(null, "", newURL);
  followAddress();
});
followAddress();
document.body.dataset.ready = "";
