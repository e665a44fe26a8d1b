// The switches, the cards and the table. The state is kept in the address, so a view can be linked.

const cards = [...document.querySelectorAll(".card")];
const allBlank =
  items.every((item) => !item.isMap || item.views.value.looksBlank) && items[0].isMap;
const state = {};
const viewer = new Viewer(state);

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const find = (name) => items.find((item) => item.id === given.get(name));
  const view = given.get("view");
  change({
    a: find("a") ?? items[0],
    b: find("b") ?? null,
    mode: given.get("mode") === "blink" ? "blink" : "swipe",
    view: items.some((item) => Object.hasOwn(item.views, view)) ? view : "value",
    stretch: given.has("stretch") ? given.get("stretch") === "1" : allBlank,
    coast: given.get("coast") === "1",
  });
}

function writeAddress() {
  const { a, b, mode, view, stretch, coast } = state;
  const said = {
    a: a.id,
    b: b?.id,
    mode: b && mode,
    view: view !== "value" && view,
    stretch: stretch !== allBlank && String(+stretch),
    coast: +coast,
  };
  history.replaceState(
    null,
    "",
    `#${new URLSearchParams(Object.entries(said).filter(([, value]) => value))}`,
  );
}

function change(changes) {
  Object.assign(state, changes);
  if (state.b === state.a) state.b = null;
  for (const input of document.querySelectorAll("form input")) {
    input.checked = input.type === "radio" ? state[input.name] === input.value : state[input.name];
  }
  for (const select of document.querySelectorAll("select")) {
    select.value = state[select.name] ? items.indexOf(state[select.name]) : "";
  }
  viewer.update();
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
  writeAddress();
}

function show(changes) {
  choose(changes);
  viewer.canvas.focus({ preventScroll: true });
  byId("viewer").scrollIntoView({ block: "start" });
}

function drawCard(card) {
  const [item, canvas] = [items[card.dataset.index], card.querySelector("canvas")];
  const camera = fit(item.bounds, canvas.clientWidth, canvas.clientHeight);
  if (!camera.width) return;
  drawItem(prepare(canvas, camera), camera, item.bounds, item, state);
  const { view, scale } = look(item, state) ?? {};
  card.querySelector(".caution").textContent = remarksOn(item, view).join("; ");
  const range = scale?.stretched ? `Stretched: ${scale.span}` : "";
  card.querySelector(".range").textContent = scale ? range : `No ${VIEW_NAMES[state.view]}`;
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
  const chosen = { checkbox: target.checked, radio: target.value }[target.type];
  choose({ [target.name]: chosen ?? items[target.value] ?? null });
});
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
addEventListener("hashchange", readAddress);
readAddress();
document.body.dataset.ready = "";
