// The large map: where it looks, which of two maps shows, and the cell that is read out.

const BLINK_MS = 700;

/** The bounds that hold both. A globe is turned if its edge would cut the other in two. */
function frameOf(a, b = a) {
  const middle = ({ bounds }) => (bounds[0] + bounds[2]) / 2;
  const width = ({ bounds }) => bounds[2] - bounds[0];
  const [wide, narrow] = width(a) >= width(b) ? [a, b] : [b, a];
  const turn = near(middle(narrow), middle(wide)) - middle(narrow);
  let west = Math.min(wide.bounds[0], narrow.bounds[0] + turn);
  let east = Math.max(wide.bounds[2], narrow.bounds[2] + turn);
  if (east - west > 360) {
    west = width(narrow) < 360 ? middle(narrow) - 180 : wide.bounds[0];
    east = west + 360;
  }
  return [west, Math.min(a.bounds[1], b.bounds[1]), east, Math.max(a.bounds[3], b.bounds[3])];
}

class Viewer {
  canvas = byId("map");
  split = 0.5;
  flipped = false;
  paused = false;
  /** The place that is read out, if any, and whether it stays when the pointer moves on. */
  place = null;
  held = false;
  /** Where the tooltip points, in pixels. */
  pointer = null;

  /** `onMove` is called when the camera, the swipe or the held cell may have changed. */
  constructor(state, onMove) {
    Object.assign(this, { state, onMove });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  /** Follow the state. The view stays where it is, unless the new maps lie elsewhere. */
  update() {
    const { a, b, mode, view } = this.state;
    this.shown = b ? [a, b] : [a];
    const frame = frameOf(...this.shown);
    const slack = (frame[2] - frame[0]) / 20;
    if (!this.frame?.every((edge, i) => Math.abs(edge - frame[i]) < slack)) {
      Object.assign(this, { camera: null, place: null, held: false });
    }
    this.frame = frame;
    this.wraps = frame[2] - frame[0] > 360 - 1e-6;
    this.swiping = Boolean(b) && mode === "swipe";
    this.blinking = Boolean(b) && mode === "blink";
    this.flipped &&= this.blinking;
    this.pause(this.paused && this.blinking);
    byId("divider").hidden = byId("name-b").hidden = !this.swiping;
    byId("modes").hidden = !b;
    byId("name-b").textContent = b?.title ?? "";

    const legends = this.shown.map((item) => legend(item, this.state));
    const alike = legends.length > 1 && legends[0].isEqualNode(legends[1]);
    if (b && !alike)
      legends.forEach((one, i) => one.prepend(element("h3", "", this.shown[i].title)));
    const note = this.shown.some((item) => item.isMap) && aboutView(view).note;
    const notes = note ? [element("p", "quiet", note)] : [];
    byId("legends").replaceChildren(...legends.slice(alike ? 1 : 0), ...notes);
    this.read(this.place);
  }

  pause(paused) {
    this.paused = paused;
    clearInterval(this.timer);
    if (this.blinking && !paused) this.timer = setInterval(() => this.flip(), BLINK_MS);
    byId("flip").hidden = !this.blinking;
    byId("flip").textContent = paused ? "Flip" : "Pause and flip";
    byId("resume").hidden = !paused;
  }

  flip() {
    this.flipped = !this.flipped;
    this.draw();
  }

  /** The item that is seen at so many pixels from the left. */
  itemAt(x) {
    const second = this.swiping ? x > this.split * this.camera.width : this.flipped;
    return this.shown[second ? 1 : 0];
  }

  /** Fit the camera to the canvas, and keep it on the frame and short of a single cell. */
  settle() {
    const { width, height } = this.canvas.getBoundingClientRect();
    const whole = fit(this.frame, width, height);
    const { lon, lat, times } = this.camera ?? { ...whole, times: 1 };
    const step = Math.min(...this.shown.map((item) => item.step));
    const kept = clamp(times, 1, Math.max(width / 8 / step / whole.zoom, 1));
    const zoom = whole.zoom * kept;
    const within = (value, middle, length, pixels) => {
      const room = Math.max(length - pixels / zoom, 0) / 2;
      return clamp(value, middle - room, middle + room);
    };
    const [west, south, east, north] = this.frame;
    this.camera = {
      lon: this.wraps ? near(lon, whole.lon) : within(lon, whole.lon, east - west, width),
      lat: within(lat, whole.lat, north - south, height),
      times: kept,
      zoom,
      width,
      height,
    };
    this.isWhole = kept === 1 && this.camera.lon === whole.lon;
    // A globe has no edge: its one turn follows the camera.
    const middle = this.camera.lon;
    this.window = this.wraps ? [middle - 180, south, middle + 180, north] : this.frame;
    if (this.place) this.place.lon = near(this.place.lon, this.wraps ? middle : whole.lon);
  }

  draw() {
    if (!this.canvas.clientWidth) return;
    this.settle();
    const { camera, state } = this;
    const pen = prepare(this.canvas, camera);
    drawItem(pen, camera, this.window, this.itemAt(0), state);
    if (this.swiping) {
      pen.save();
      clip(pen, [Math.round(this.split * camera.width), 0, camera.width, camera.height]);
      drawItem(pen, camera, this.window, this.shown[1], state);
      pen.restore();
    }
    const cell = this.place && this.cellShownAt(this.place);
    if (cell) {
      const [x, y, width, height] = rectangle(camera, cell.bounds);
      for (const [colour, out] of [
        ["#000", 2.5],
        ["#fff", 1],
      ]) {
        Object.assign(pen, { strokeStyle: colour, lineWidth: 1.5 });
        pen.strokeRect(x - out, y - out, width + 2 * out, height + 2 * out);
      }
    }
    byId("name-a").textContent = this.itemAt(0).title;
    this.canvas.classList.toggle("zoomed", camera.times > 1);
    byId("divider").style.left = `${100 * this.split}%`;
    byId("divider").setAttribute("aria-valuenow", Math.round(100 * this.split));
    this.drawTip();
  }

  drawTip() {
    const [tip, [x, y]] = [byId("tip"), this.pointer ?? []];
    const place = this.pointer && this.placeAt(this.pointer);
    tip.textContent = place && this.holds(place) ? tipText(this.itemAt(x), place, this.state) : "";
    tip.hidden = !tip.textContent;
    const beside = (at, size, room) => Math.max(at + size + 16 > room ? at - size - 12 : at + 16, 0);
    tip.style.left = `${beside(x, tip.offsetWidth, this.camera.width)}px`;
    tip.style.top = `${beside(y, tip.offsetHeight, this.camera.height)}px`;
  }

  read(place) {
    this.place = place;
    byId("held").hidden = !this.held;
    byId("readout").replaceChildren(...(place ? describeCells(this.shown, place) : []));
    // A completion's own question comes after its examples.
    for (const prompt of document.querySelectorAll(".prompt"))
      prompt.scrollTop = prompt.scrollHeight;
    this.draw();
  }

  /** Keep a place read out. Null releases it. */
  hold(place) {
    this.held = Boolean(place);
    this.read(place);
    this.onMove();
  }

  cellShownAt(place) {
    return cellAt(this.itemAt(toX(this.camera, place.lon)), place);
  }

  placeAt([x, y]) {
    const { lon, lat, zoom, width, height } = this.camera;
    return { lon: lon + (x - width / 2) / zoom, lat: lat - (y - height / 2) / zoom };
  }

  holds({ lon, lat }) {
    const [west, south, east, north] = this.window;
    return lon >= west && lon < east && lat > south && lat <= north;
  }

  /** The place that is read out, unless it has been panned out of sight. */
  get placeInSight() {
    const { camera, place } = this;
    const [x, y] = place ? [toX(camera, place.lon), toY(camera, place.lat)] : [];
    return x >= 0 && x <= camera.width && y >= 0 && y <= camera.height ? place : null;
  }

  /** Null shows the whole. */
  lookAt(camera) {
    this.camera = camera;
    this.draw();
    this.onMove();
  }

  panBy(x, y) {
    const { lon, lat, zoom, times } = this.camera;
    this.lookAt({ lon: lon - x / zoom, lat: lat + y / zoom, times });
  }

  /** The place under `point` stays there. */
  zoomAround(factor, point) {
    const { lon, lat } = this.placeAt(point);
    this.camera.times *= factor;
    this.settle();
    this.panBy(point[0] - toX(this.camera, lon), point[1] - toY(this.camera, lat));
  }

  /** The place, if there is one, comes to the middle. */
  zoomTo(factor, place) {
    const times = this.camera.times * factor;
    this.lookAt(times > 1 ? { ...this.camera, ...place, times } : null);
  }

  swipeTo(split) {
    this.split = clamp(split, 0, 1);
    this.lookAt(this.camera);
  }

  /** Hold the next cell, and bring it into view. */
  step([east, north]) {
    const { camera } = this;
    const from = this.placeInSight ?? { lon: camera.lon, lat: camera.lat };
    const { step } = this.itemAt(toX(camera, from.lon));
    const point = [from.lon, from.lat, from.lon, from.lat];
    const [left, bottom, right, top] = this.cellShownAt(from)?.bounds ?? point;
    const place = {
      lon: (left + right) / 2 + (east * (right - left + step / 2)) / 2,
      lat: (bottom + top) / 2 + (north * (top - bottom + step / 2)) / 2,
    };
    if (!this.holds(this.wraps ? { ...place, lon: camera.lon } : place)) return;
    const [x, y] = [toX(camera, place.lon), toY(camera, place.lat)];
    if (camera.times > 1)
      this.panBy(clamp(x, 40, camera.width - 40) - x, clamp(y, 40, camera.height - 40) - y);
    this.pointer = null;
    this.hold(place);
  }
}
