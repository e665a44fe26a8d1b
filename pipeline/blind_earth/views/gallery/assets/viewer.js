// The large map: where it looks, which of two maps shows, and the cell or place that is read out.

const BLINK_MS = 700;
/** How many pixels from a dot still point at it. */
const REACH = 14;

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
  /** Where the mouse is, in pixels. Without it, the tooltip is at the held place. */
  pointer = null;

  /** `onMove` is called when the camera, the swipe or the held cell may have changed. */
  constructor(state, onMove) {
    Object.assign(this, { state, onMove });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  /** Follow the state. The view stays where it is, unless the new maps lie elsewhere. */
  update() {
    const { a, mode, view } = this.state;
    // A slider may pass over the compared map, which stays chosen.
    const b = this.state.b === a ? null : this.state.b;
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
    const said = new Set(this.shown.map((item) => item.views[view]?.note).filter(Boolean));
    const notes = [...said].map((note) => element("p", "quiet", note));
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
    if (this.place) this.outline(pen, this.place);
    byId("name-a").textContent = this.itemAt(0).title;
    this.canvas.classList.toggle("zoomed", camera.times > 1);
    byId("divider").style.left = `${100 * this.split}%`;
    byId("divider").setAttribute("aria-valuenow", Math.round(100 * this.split));
    this.drawTip();
  }

  outline(pen, place) {
    const { camera } = this;
    const { item, cell, point } = this.locate(place);
    if (!cell) return;
    for (const [colour, out, lineWidth] of [
      ["#000", 2.5, 3],
      ["#fff", 1, 1],
    ]) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: 1.5 });
      if (!item.dots) {
        const [x, y, width, height] = rectangle(camera, cell.bounds);
        pen.strokeRect(x - out, y - out, width + 2 * out, height + 2 * out);
        continue;
      }
      pen.beginPath();
      pen.arc(...point, 7 + out, 0, 2 * Math.PI);
      pen.stroke();
      const ends = lineOf(look(item, this.state).view, cell.index);
      if (!ends) continue;
      pen.beginPath();
      traceLine(pen, camera, ...ends);
      pen.lineWidth = lineWidth;
      pen.stroke();
    }
  }

  drawTip() {
    const tip = byId("tip");
    const place = this.pointer ? this.pick(this.pointer) : this.held && this.spotInSight && this.place;
    const { item, point } = place ? this.locate(place) : {};
    const [x, y] = this.pointer ?? point ?? [];
    tip.textContent = place ? tipText(this.pointer ? this.itemAt(x) : item, place, this.state) : "";
    tip.hidden = !tip.textContent;
    const beside = (at, size, room) => Math.max(at + size + 16 > room ? at - size - 12 : at + 16, 0);
    tip.style.left = `${beside(x, tip.offsetWidth, this.camera.width)}px`;
    tip.style.top = `${beside(y, tip.offsetHeight, this.camera.height)}px`;
  }

  read(place) {
    this.place = place;
    byId("held").hidden = !this.held;
    byId("viewer").classList.toggle("holding", this.held);
    const hold = (other) => {
      this.hold(other);
      (document.querySelector(".under button") ?? this.canvas).focus({ preventScroll: true });
    };
    byId("readout").replaceChildren(...(place ? describeCells(this.shown, place, this.state, hold) : []));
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

  /** The map that shows a place, its cell there, and its spot in degrees and in pixels. */
  locate(place) {
    const found = this.shown.map((item) => {
      const cell = cellAt(item, place);
      const own = cell && item.dots && spotsOf(look(item, this.state).view).map((all) => all[cell.index]);
      // A place without an answer has no dot, and is marked where it lies.
      const [lat, lon] = own && !own.some(Number.isNaN) ? own : [place.lat, place.lon];
      return { item, cell, spot: { lat, lon }, point: toPixel(this.camera, lat, lon) };
    });
    return found.find(({ item, point }) => item === this.itemAt(point[0])) ?? found[0];
  }

  /** What a point in pixels means: a position on a grid, or the nearest dot. Null if nothing. */
  pick(point, reach = REACH) {
    const [item, place] = [this.itemAt(point[0]), this.placeAt(point)];
    if (!item.dots) return this.holds(place) ? place : null;
    const cost = (x, y) => (x * x + y * y <= reach * reach ? x * x + y * y : Infinity);
    return bestDot(item, look(item, this.state).view, this.camera, point, cost);
  }

  placeAt([x, y]) {
    const { lon, lat, zoom, width, height } = this.camera;
    return { lon: lon + (x - width / 2) / zoom, lat: lat - (y - height / 2) / zoom };
  }

  holds({ lon, lat }) {
    const [west, south, east, north] = this.window;
    return lon >= west && lon < east && lat > south && lat <= north;
  }

  /** Where the place that is read out is shown, unless it has been panned out of sight. */
  get spotInSight() {
    const { spot, point } = this.place ? this.locate(this.place) : {};
    return point && isInSight(this.camera, ...point) ? spot : null;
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

  /** Hold a place, and bring it into view. */
  goTo(place) {
    const { camera } = this;
    const [x, y] = this.locate(place).point;
    this.pointer = null;
    if (camera.times > 1)
      this.panBy(clamp(x, 40, camera.width - 40) - x, clamp(y, 40, camera.height - 40) - y);
    this.hold(place);
  }

  /** Go to the next cell, or the next dot, in a direction. */
  step([east, north]) {
    const { camera, spotInSight } = this;
    const from = spotInSight ? this.place : { lon: camera.lon, lat: camera.lat };
    const { item, cell, point } = this.locate(from);
    if (item.dots) {
      const cost = (x, y) => {
        const [ahead, aside] = [x * east - y * north, Math.abs(x * north + y * east)];
        return !cell ? Math.hypot(x, y) : ahead > 0 ? ahead + 2 * aside : Infinity;
      };
      const dot = bestDot(item, look(item, this.state).view, camera, point, cost);
      if (dot) this.goTo(dot);
      return;
    }
    const [left, bottom, right, top] = cell?.bounds ?? [from.lon, from.lat, from.lon, from.lat];
    const place = {
      lon: (left + right) / 2 + (east * (right - left + item.step / 2)) / 2,
      lat: (bottom + top) / 2 + (north * (top - bottom + item.step / 2)) / 2,
    };
    if (this.holds(this.wraps ? { ...place, lon: camera.lon } : place)) this.goTo(place);
  }
}
