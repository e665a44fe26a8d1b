// Unpacking the payload, and drawing one map. The page's scripts are joined into one module.

const payload = JSON.parse(document.getElementById("payload").textContent);
const { items, pool } = payload;
const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Children that are strings become text, never markup. */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** From base 64, deflated. */
function inflate(text) {
  const binary = atob(text);
  const packed = new Uint8Array(binary.length);
  for (let i = 0; i < packed.length; i++) packed[i] = binary.charCodeAt(i);
  return new Response(new Response(packed).body.pipeThrough(new DecompressionStream("deflate")));
}

/** Floats that were packed as four planes of bytes. */
async function unpack(text) {
  const planes = new Uint8Array(await inflate(text).arrayBuffer());
  const bytes = new Uint8Array(planes.length);
  const count = planes.length / 4;
  for (let plane = 0; plane < 4; plane++) {
    for (let i = 0; i < count; i++) bytes[4 * i + plane] = planes[plane * count + i];
  }
  return new Float32Array(bytes.buffer);
}

const orders = {};

/** Whole numbers, from their steps in the rising order of other values, of which NaN comes last. */
function fromSteps(steps, guideKey) {
  const guide = pool[guideKey].map((value) => (Number.isNaN(value) ? Infinity : value));
  orders[guideKey] ??= Uint32Array.from(guide.keys()).sort((a, b) => guide[a] - guide[b] || a - b);
  const values = new Float32Array(steps.length);
  let sum = 0;
  orders[guideKey].forEach((cell, i) => {
    sum += steps[i];
    values[cell] = sum === payload.noWhole ? NaN : sum;
  });
  return values;
}

await Promise.all(
  Object.entries(pool).map(async ([key, text]) => {
    if (key.startsWith("json")) pool[key] = await inflate(text).json();
    else if (key.startsWith("floats")) pool[key] = await unpack(text);
    else {
      const [guideKey, packed] = text.split(" ");
      const steps = await unpack(packed);
      let values;
      // Sorting takes a while, so it waits until the view is needed.
      Object.defineProperty(pool, key, { get: () => (values ??= fromSteps(steps, guideKey)) });
    }
  }),
);

/** What the switches select of an item. One that lacks that view shows its own values. */
function look(item, state) {
  const chosen = item.views[state.view];
  const view = chosen ?? item.views.probability;
  const scale = (state.stretch && view.stretched) || view.fixed;
  const lacksIt = item.isMap && !chosen && view.fixed.label !== aboutView(state.view).noun;
  return { view, scale, lacksIt };
}

const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

function colourer(scale) {
  if (scale.classes.length) {
    const colours = new Map(scale.classes.map((one) => [one.value, channels(one.colour)]));
    return (value) => colours.get(value);
  }
  const [values, colours] = [scale.ramp.map(([value]) => value), scale.ramp.map(([, one]) => channels(one))];
  return (value) => {
    if (Number.isNaN(value)) return undefined;
    let next = 1;
    while (next < values.length - 1 && values[next] <= value) next++;
    const along = clamp((value - values[next - 1]) / (values[next] - values[next - 1]) || 0, 0, 1);
    const [from, to] = [colours[next - 1], colours[next]];
    return [0, 1, 2].map((i) => from[i] + (to[i] - from[i]) * along);
  };
}

/** RGBA for each cell or place, kept until the switches change. Without a value it is clear. */
function coloursOf(item, { view, scale }) {
  if (item.coloured?.scale !== scale) {
    const values = pool[view.shown ?? view.cells];
    const colours = new Uint8ClampedArray(4 * values.length);
    const colourOf = colourer(scale);
    const [statuses, strengths] = [pool[item.status], pool[view.strength]];
    const outside = channels(payload.outside.colour);
    const unit = 10 ** view.decimals;
    values.forEach((value, cell) => {
      const isOutside = statuses?.[cell] === payload.outside.status;
      const colour = isOutside ? outside : colourOf(value / unit);
      if (!colour) return;
      const strength = strengths ? strengths[cell] / 100 : 1;
      for (let i = 0; i < 3; i++) colours[4 * cell + i] = 255 - (255 - colour[i]) * strength;
      colours[4 * cell + 3] = 255;
    });
    item.coloured = { scale, colours };
  }
  return item.coloured.colours;
}

/** One pixel per cell. */
function image(item, seen) {
  if (item.painted?.scale !== seen.scale) {
    const canvas = Object.assign(element("canvas"), { width: item.cols, height: item.rows });
    canvas.getContext("2d").putImageData(new ImageData(coloursOf(item, seen), item.cols), 0, 0);
    item.painted = { scale: seen.scale, canvas };
  }
  return item.painted.canvas;
}

/** A camera puts `lon`, `lat` at the canvas's middle, with `zoom` pixels to a degree. */
function fit([west, south, east, north], width, height) {
  const zoom = Math.min(width / (east - west), height / (north - south));
  return { lon: (west + east) / 2, lat: (south + north) / 2, zoom, width, height };
}

const toX = (camera, lon) => camera.width / 2 + (lon - camera.lon) * camera.zoom;
const toY = (camera, lat) => camera.height / 2 - (lat - camera.lat) * camera.zoom;

function rectangle(camera, [west, south, east, north]) {
  const [x, y] = [toX(camera, west), toY(camera, north)];
  return [x, y, toX(camera, east) - x, toY(camera, south) - y];
}

/** Size a canvas to its box and the screen's density, and clear it. Units are then CSS pixels. */
function prepare(canvas, { width, height }) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(canvas.width / width, canvas.height / height);
  pen.imageSmoothingEnabled = false;
  return pen;
}

function clip(pen, box) {
  pen.beginPath();
  pen.rect(...box);
  pen.clip();
}

const hatching = (() => {
  const tile = Object.assign(element("canvas"), { width: 8, height: 8 });
  const pen = tile.getContext("2d");
  pen.fillStyle = "#f6f6f6";
  pen.fillRect(0, 0, 8, 8);
  pen.fillStyle = "#c4c4c4";
  for (let i = 0; i < 8; i++) pen.fillRect(i, 7 - i, 1, 1);
  return pen.createPattern(tile, "repeat");
})();

const TURNS = [-720, -360, 0, 360, 720];

/** The same longitude, on the turn of the globe that is nearest to another. */
const near = (lon, other) => lon + 360 * Math.round((other - lon) / 360);

/** Draw an item within a frame, which may lie a turn of the globe away from its own bounds. */
function drawItem(pen, camera, frame, item, state) {
  const seen = look(item, state);
  const [west, south, east, north] = item.bounds;
  pen.save();
  clip(pen, rectangle(camera, frame));
  pen.fillStyle = item.dots ? payload.ground : hatching;
  pen.fillRect(0, 0, camera.width, camera.height);
  for (const turn of item.dots ? [] : TURNS) {
    if (east + turn <= frame[0] || west + turn >= frame[2]) continue;
    // The last block of a thinned map may be cut short.
    const [cols, rows] = [(east - west) / item.step, (north - south) / item.step];
    const [x, y, width, height] = rectangle(camera, [west + turn, south, east + turn, north]);
    // On whole pixels, so that no seam shows where the globe meets itself.
    const [left, right] = [x, x + width].map((at) => Math.round(at * devicePixelRatio) / devicePixelRatio);
    pen.drawImage(image(item, seen), 0, 0, cols, rows, left, y, right - left, height);
  }
  if (state.coast) drawCoast(pen, camera, frame, item, item.dots ? COAST_UNDER_DOTS : seen.scale.coast);
  if (item.dots) drawDots(pen, camera, item, seen);
  writeNames(pen, camera, seen.view.names);
  pen.restore();
}

/** A name that is much wider than its area, or would overlap another, is left out. */
function writeNames(pen, camera, names) {
  const [size, taken] = [camera.width > 500 ? 12 : 9, []];
  Object.assign(pen, { font: `${size}px system-ui`, textAlign: "center", textBaseline: "middle" });
  for (const { text: whole, short, lat, lon, width, on_dark: onDark } of names) {
    const text = pen.measureText(whole).width < width * camera.zoom ? whole : short;
    const half = pen.measureText(text).width / 2;
    const [x, y] = [toX(camera, near(lon, camera.lon)), toY(camera, lat)];
    const clashes = ([at, line, reach]) => Math.abs(at - x) < half + reach && Math.abs(line - y) < size;
    const fits = half < 0.65 * width * camera.zoom && x > half && x < camera.width - half;
    if (!fits || taken.some(clashes)) continue;
    taken.push([x, y, half + 4]);
    pen.fillStyle = onDark ? "#fff" : "#1b2430";
    pen.fillText(text, x, y);
  }
}

function drawCoast(pen, camera, frame, item, colour) {
  const own = item.coast !== null && frame.every((edge, i) => edge === item.bounds[i]);
  const points = pool[own ? item.coast : payload.coast];
  pen.beginPath();
  for (const turn of own ? [0] : TURNS) {
    if (!own && (180 + turn <= frame[0] || turn - 180 >= frame[2])) continue;
    for (let i = 2; i < points.length; i += 2) {
      if (Number.isNaN(points[i])) continue;
      const [x, y] = [toX(camera, points[i] + turn), toY(camera, points[i + 1])];
      if (Number.isNaN(points[i - 2])) pen.moveTo(x, y);
      else pen.lineTo(x, y);
    }
  }
  pen.strokeStyle = colour;
  pen.lineWidth = camera.width > 500 ? 1.1 : 0.6;
  pen.lineJoin = "round";
  pen.stroke();
}

/** The cell at a place, with its bounds on that turn of the globe. Null outside the map. */
function cellAt(item, place) {
  if (item.dots) return dotOf(item, place);
  const { lat, lon } = place;
  const [west, south, east, north] = item.bounds;
  const across = (((lon - west) % 360) + 360) % 360;
  if (across >= east - west || lat > north || lat <= south) return null;
  const row = Math.min(Math.floor((north - lat) / item.step), item.rows - 1);
  const col = Math.min(Math.floor(across / item.step), item.cols - 1);
  const [left, top] = [lon - across + col * item.step, north - row * item.step];
  const right = Math.min(left + item.step, lon - across + east - west);
  const bounds = [left, Math.max(top - item.step, south), right, top];
  return { row, col, index: row * item.cols + col, bounds };
}
