// All that is on show is kept in the address, so that a view can be linked and Back returns to it.

const allBlank =
  items.every((item) => !item.isMap || item.views.probability.looksBlank) && items[0].isMap;
/** Browsers refuse a page that rewrites its address too often. */
const ADDRESS_MS = 350;

/** The switches, the viewer's own part, and what the address names in vain. */
function parseAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const find = (key) => items.find((item) => item.id === given.get(key));
  const numbers = (key, count) => {
    const found = given.get(key)?.split("_").map(parseFloat);
    return found?.length === count && found.every(Number.isFinite) ? found : null;
  };
  const [view, at, cell] = [given.get("view"), numbers("at", 3), numbers("cell", 2)];
  const hasView = items.some((item) => Object.hasOwn(item.views, view));
  const gone = ["a", "b"].filter((key) => given.get(key) && !find(key));
  return {
    switches: {
      a: find("a") ?? items[0],
      b: find("b") ?? null,
      mode: given.get("mode") === "blink" ? "blink" : "swipe",
      view: hasView ? view : "probability",
      stretch: given.has("stretch") ? given.get("stretch") === "1" : allBlank,
      coast: given.get("coast") === "1",
    },
    camera: at && { lat: at[0], lon: at[1], times: at[2] },
    place: cell && { lat: cell[0], lon: cell[1], name: given.get("place") ?? undefined },
    split: clamp(numbers("swipe", 1)?.[0] ?? 0.5, 0, 1),
    missing: [
      ...gone.map((key) => `map “${given.get(key)}”`),
      ...(view && !hasView ? [`view “${view}”`] : []),
    ],
  };
}

function addressOf({ a, b, mode, view, stretch, coast }, viewer) {
  const { camera, place, split } = viewer;
  const numbers = (...values) => values.map((value) => +value.toFixed(5)).join("_");
  const said = {
    a: a.id,
    b: b?.id,
    mode: b && mode,
    view: view !== "probability" && view,
    stretch: stretch !== allBlank && String(+stretch),
    coast: +coast,
    swipe: viewer.swiping && split !== 0.5 && String(+split.toFixed(3)),
    at: camera && !viewer.isWhole && numbers(camera.lat, camera.lon, camera.times),
    cell: viewer.held && numbers(place.lat, place.lon),
  };
  const pairs = Object.entries(said).filter(([, value]) => value);
  if (said.cell && place.name !== undefined) pairs.push(["place", place.name]);
  return `#${new URLSearchParams(pairs)}`;
}

/** Small moves rewrite the latest entry of the history, and a new choice adds one. */
const address = {
  timer: null,
  waiting: null,

  replace(hash) {
    this.waiting = hash;
    if (this.timer) return;
    this.flush();
    this.timer = setTimeout(() => {
      this.timer = null;
      if (this.waiting) this.replace(this.waiting);
    }, ADDRESS_MS);
  },

  push(hash) {
    this.flush();
    if (hash !== location.hash) history.pushState(null, "", hash);
  },

  flush() {
    if (this.waiting) history.replaceState(null, "", this.waiting);
    this.waiting = null;
  },
};
