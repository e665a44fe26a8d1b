// The large map: zoom and pan, swipe and blink, by mouse, finger and keyboard.

const BLINK_MS = 700;
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** The bounds that hold both, with the second on the turn of the globe nearest to the first. */
function frameOf(a, b = a) {
  const middle = ({ bounds }) => (bounds[0] + bounds[2]) / 2;
  const width = ({ bounds }) => bounds[2] - bounds[0];
  const turn = 360 * Math.round((middle(a) - middle(b)) / 360);
  let west = Math.min(a.bounds[0], b.bounds[0] + turn);
  let east = Math.max(a.bounds[2], b.bounds[2] + turn);
  if (east - west > 360) {
    west = width(a) >= width(b) ? a.bounds[0] : b.bounds[0];
    east = west + 360;
  }
  return [west, Math.min(a.bounds[1], b.bounds[1]), east, Math.max(a.bounds[3], b.bounds[3])];
}

class Viewer {
  canvas = byId("map");
  divider = byId("divider");
  split = 0.5;
  flipped = false;
  /** The place that is read out, if any. */
  place = null;
  fingers = new Map();

  constructor(state) {
    this.state = state;
    this.listenToPointers();
    this.listenToDivider();
    this.canvas.addEventListener("keydown", (event) => this.onKey(event));
    byId("zoom-in").onclick = () => this.zoomBy(2);
    byId("zoom-out").onclick = () => this.zoomBy(1 / 2);
    byId("zoom-all").onclick = () => this.zoomBy(0);
    byId("flip").onclick = () => {
      clearInterval(this.timer);
      this.flip();
    };
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  /** Follow the state. The view stays where it is, unless the new maps lie elsewhere. */
  update() {
    const { a, b, mode } = this.state;
    this.shown = b ? [a, b] : [a];
    const frame = frameOf(...this.shown);
    const slack = (frame[2] - frame[0]) / 20;
    if (!this.frame?.every((edge, i) => Math.abs(edge - frame[i]) < slack)) {
      this.camera = null;
      this.place = null;
    }
    this.frame = frame;
    this.swiping = Boolean(b) && mode === "swipe";
    this.blinking = Boolean(b) && mode === "blink";
    this.flipped = false;
    clearInterval(this.timer);
    if (this.blinking) this.timer = setInterval(() => this.flip(), BLINK_MS);
    this.divider.hidden = byId("name-b").hidden = !this.swiping;
    byId("modes").hidden = !b;
    byId("flip").hidden = !this.blinking;
    byId("name-b").textContent = b?.title ?? "";

    const legends = this.shown.map((item) => legend(item, this.state));
    const alike = legends.length > 1 && legends[0].isEqualNode(legends[1]);
    if (b && !alike)
      legends.forEach((one, i) => one.prepend(element("h3", "", this.shown[i].title)));
    byId("legends").replaceChildren(...legends.slice(alike ? 1 : 0));
    this.read(this.place);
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
      lon: within(lon, whole.lon, east - west, width),
      lat: within(lat, whole.lat, north - south, height),
      times: kept,
      zoom,
      width,
      height,
    };
  }

  draw() {
    if (!this.canvas.clientWidth) return;
    this.settle();
    const { camera, frame, state } = this;
    const pen = prepare(this.canvas, camera);
    drawItem(pen, camera, frame, this.itemAt(0), state);
    if (this.swiping) {
      pen.save();
      clip(pen, [Math.round(this.split * camera.width), 0, camera.width, camera.height]);
      drawItem(pen, camera, frame, this.shown[1], state);
      pen.restore();
    }
    const cell = this.place && cellAt(this.itemAt(toX(camera, this.place.lon)), this.place);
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
    this.divider.style.left = `${100 * this.split}%`;
    this.divider.setAttribute("aria-valuenow", Math.round(100 * this.split));
  }

  read(place) {
    this.place = place;
    byId("readout").replaceChildren(...(place ? describeCells(this.shown, place) : []));
    // A completion's own question comes after its examples.
    for (const prompt of document.querySelectorAll(".prompt"))
      prompt.scrollTop = prompt.scrollHeight;
    this.draw();
  }

  placeAt([x, y]) {
    const { lon, lat, zoom, width, height } = this.camera;
    return { lon: lon + (x - width / 2) / zoom, lat: lat - (y - height / 2) / zoom };
  }

  holds({ lon, lat }) {
    const [west, south, east, north] = this.frame;
    return lon >= west && lon < east && lat > south && lat <= north;
  }

  pointOf(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  panBy(x, y) {
    this.camera.lon -= x / this.camera.zoom;
    this.camera.lat += y / this.camera.zoom;
    this.draw();
  }

  /** The place under `point` stays there. */
  zoomBy(factor, point = [this.camera.width / 2, this.camera.height / 2]) {
    const { lon, lat } = this.placeAt(point);
    this.camera.times *= factor;
    this.settle();
    this.panBy(point[0] - toX(this.camera, lon), point[1] - toY(this.camera, lat));
  }

  hover(event) {
    const [x, y] = this.pointOf(event);
    const place = this.placeAt([x, y]);
    const tip = byId("tip");
    tip.hidden = true;
    if (!this.holds(place)) return;
    this.read(place);
    tip.textContent = tipText(this.itemAt(x), place, this.state);
    tip.hidden = !tip.textContent || event.pointerType === "touch";
    const beside = (at, size, room) => `${at + size + 16 > room ? at - size - 12 : at + 16}px`;
    tip.style.left = beside(x, tip.offsetWidth, this.camera.width);
    tip.style.top = beside(y, tip.offsetHeight, this.camera.height);
  }

  drag(event) {
    const [from, to] = [this.fingers.get(event.pointerId), this.pointOf(event)];
    const other = [...this.fingers.values()].find((point) => point !== from);
    this.fingers.set(event.pointerId, to);
    byId("tip").hidden = true;
    if (!other) return this.panBy(to[0] - from[0], to[1] - from[1]);
    const apart = ([x, y]) => Math.hypot(x - other[0], y - other[1]) || 1;
    this.zoomBy(apart(to) / apart(from), other);
  }

  listenToPointers() {
    const on = (type, listener) => this.canvas.addEventListener(type, listener, { passive: false });
    on("pointerdown", (event) => {
      if (event.button) return;
      this.canvas.setPointerCapture(event.pointerId);
      this.fingers.set(event.pointerId, this.pointOf(event));
      if (this.fingers.size === 1) this.hover(event);
    });
    on("pointermove", (event) =>
      this.fingers.has(event.pointerId) ? this.drag(event) : this.hover(event),
    );
    on("lostpointercapture", (event) => this.fingers.delete(event.pointerId));
    on("pointerup", (event) => this.fingers.delete(event.pointerId));
    on("pointerleave", () => (byId("tip").hidden = true));
    on("dblclick", (event) => this.zoomBy(2, this.pointOf(event)));
    on("wheel", (event) => {
      // With nothing left to zoom out of, the wheel scrolls the page.
      if (event.deltaY >= 0 && this.camera.times === 1) return;
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoomBy(2 ** (-clamp(pixels, -300, 300) / 300), this.pointOf(event));
    });
  }

  listenToDivider() {
    const move = (split) => {
      this.split = clamp(split, 0, 1);
      this.draw();
    };
    this.divider.onpointerdown = (event) => this.divider.setPointerCapture(event.pointerId);
    this.divider.onpointermove = (event) => {
      if (this.divider.hasPointerCapture(event.pointerId))
        move(this.pointOf(event)[0] / this.camera.width);
    };
    this.divider.onkeydown = (event) => {
      const [x, y] = { ...ARROWS, Home: [-100, 0], End: [100, 0] }[event.key] ?? [0, 0];
      if (!x && !y) return;
      event.preventDefault();
      move(this.split + (x + y) / 50);
    };
  }

  onKey(event) {
    const arrow = ARROWS[event.key];
    const factor = { "+": 2, "=": 2, "-": 1 / 2, 0: 0 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || (!arrow && factor === undefined)) return;
    event.preventDefault();
    if (!arrow) this.zoomBy(factor);
    else if (event.shiftKey) this.panBy(-80 * arrow[0], 80 * arrow[1]);
    else this.step(arrow);
  }

  /** Read out the next cell, and bring it into view. */
  step([east, north]) {
    const { camera } = this;
    const from = this.place ?? { lon: camera.lon, lat: camera.lat };
    const item = this.itemAt(toX(camera, from.lon));
    const [left, bottom, right, top] = cellAt(item, from)?.bounds ?? [
      from.lon,
      from.lat,
      from.lon,
      from.lat,
    ];
    const place = {
      lon: (left + right) / 2 + (east * (right - left + item.step / 2)) / 2,
      lat: (bottom + top) / 2 + (north * (top - bottom + item.step / 2)) / 2,
    };
    if (!this.holds(place)) return;
    const [x, y] = [toX(camera, place.lon), toY(camera, place.lat)];
    this.panBy(clamp(x, 40, camera.width - 40) - x, clamp(y, 40, camera.height - 40) - y);
    this.read(place);
  }
}
