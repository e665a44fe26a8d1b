// Maps of places: drawing their dots, and finding the one that is meant.

const COAST_UNDER_DOTS = "#7b8591";
/** A place without a value is a cross of this grey. */
const CROSS_GREY = 90;
/** Degrees. A link rounds positions by less. */
const SAME_DEGREES = 2e-5;

/** Where a view shows the places, which need not be where they are. */
const spotsOf = (view) => view.at.map((key) => pool[key]);

/** A place is known by its name and its true position, so another map can find it too. */
function placeOf(item, index) {
  const [lat, lon] = item.dots.map((key) => pool[key][index]);
  return { lat, lon, name: pool[item.names][index], index };
}

function dotOf(item, place) {
  if (place.name === undefined) return null;
  const [[lats, lons], names] = [item.dots.map((key) => pool[key]), pool[item.names]];
  const isIt = (name, i) =>
    name === place.name &&
    Math.abs(lats[i] - place.lat) < SAME_DEGREES &&
    Math.abs(near(lons[i], place.lon) - place.lon) < SAME_DEGREES;
  const index = isIt(names[place.index], place.index) ? place.index : names.findIndex(isIt);
  return index < 0 ? null : { row: index, col: index, index };
}

const toPixel = (camera, lat, lon) => [toX(camera, near(lon, camera.lon)), toY(camera, lat)];
const isInSight = (camera, x, y) => x >= 0 && x <= camera.width && y >= 0 && y <= camera.height;

/** The dot with the least finite cost, which is given its offset from a point in pixels. */
function bestDot(item, view, camera, [x, y], costOf) {
  const [lats, lons] = spotsOf(view);
  let [best, least] = [null, Infinity];
  // Of dots on one spot, the last is on top.
  for (let i = lats.length - 1; i >= 0; i--) {
    const cost = costOf(toX(camera, near(lons[i], camera.lon)) - x, toY(camera, lats[i]) - y);
    if (cost < least) [best, least] = [i, cost];
  }
  return best === null ? null : placeOf(item, best);
}

/** The other places that a view shows on the same spot. */
function dotsUnder(view, index) {
  const [[lats, lons], found] = [spotsOf(view), []];
  for (let i = 0; i < lats.length; i++)
    if (lats[i] === lats[index] && lons[i] === lons[index] && i !== index) found.push(i);
  return found;
}

/** By the shorter way round the globe. It leaves at one edge and comes back at the other. */
function traceLine(pen, camera, [lat, lon], [toLat, toLon]) {
  const [start, end] = [near(lon, camera.lon), near(toLon, camera.lon)];
  const shift = near(end, start) - end;
  for (const turn of new Set([0, -shift])) {
    pen.moveTo(toX(camera, start + turn), toY(camera, lat));
    pen.lineTo(toX(camera, end + shift + turn), toY(camera, toLat));
  }
}

/** Both ends of a place's line, if the view joins them. */
function lineOf(view, index) {
  const ends = view.to && [view.at, view.to].map((end) => end.map((key) => pool[key][index]));
  return ends && !ends.flat().some(Number.isNaN) ? ends : null;
}

/** Each pixel of a dot: its offset, how much of it is covered, and how bright it is. */
function stamp(radius) {
  const [reach, pixels] = [Math.ceil(radius), []];
  // The rim lets a pale dot show, but would be all of a tiny one.
  const darkest = clamp((radius / devicePixelRatio - 1.2) / 4, 0, 0.5);
  for (let y = -reach; y <= reach; y++) {
    for (let x = -reach; x <= reach; x++) {
      const inside = radius + 0.5 - Math.hypot(x, y);
      const rim = clamp(devicePixelRatio + 0.8 - inside, 0, 1);
      if (inside > 0) pixels.push({ x, y, cover: Math.min(inside, 1), shade: 1 - darkest * rim });
    }
  }
  return pixels;
}

/** Too many lines would hide the map. The lot stays the same, so that they hold still in a pan. */
function paintLines(pen, camera, view, inSight, colours) {
  Object.assign(pen, { lineWidth: camera.width > 500 ? 1 : 0.5, globalAlpha: 0.55 });
  for (const index of inSight) {
    const ends = ((index * 0.618034) % 1) * inSight.length < payload.mostLines && lineOf(view, index);
    if (!ends) continue;
    pen.beginPath();
    traceLine(pen, camera, ...ends);
    pen.strokeStyle = `rgb(${colours.subarray(4 * index, 4 * index + 3)})`;
    pen.stroke();
  }
}

/** The dots go pixel by pixel, which is many times as fast as a canvas's own circles. */
function paintDots(item, seen, camera) {
  const canvas = element("canvas");
  canvas.getContext("2d", { willReadFrequently: true });
  const [pen, density] = [prepare(canvas, camera), devicePixelRatio];
  const [[lats, lons], colours, inSight] = [spotsOf(seen.view), coloursOf(item, seen), []];
  const [xOf, yOf] = [(i) => toX(camera, near(lons[i], camera.lon)), (i) => toY(camera, lats[i])];
  for (let i = 0; i < lats.length; i++) if (isInSight(camera, xOf(i), yOf(i))) inSight.push(i);
  if (seen.view.to) paintLines(pen, camera, seen.view, inSight, colours);

  const room = Math.sqrt((camera.width * camera.height) / (inSight.length || 1));
  const pixels = stamp(density * clamp(room / (seen.view.to ? 7 : 4.5), 0.9, camera.width > 500 ? 6 : 4));
  const cross = pixels.filter(({ x, y }) => Math.abs(Math.abs(x) - Math.abs(y)) < density);
  const picture = pen.getImageData(0, 0, canvas.width, canvas.height);
  const { data, width, height } = picture;
  for (const index of inSight) {
    const left = Math.floor(xOf(index) * density);
    const top = Math.floor(yOf(index) * density);
    const hasValue = colours[4 * index + 3] > 0;
    for (const { x, y, cover, shade } of hasValue ? pixels : cross) {
      if (left + x < 0 || left + x >= width || top + y < 0 || top + y >= height) continue;
      const at = 4 * ((top + y) * width + left + x);
      const alpha = cover + (data[at + 3] / 255) * (1 - cover);
      for (let i = 0; i < 3; i++) {
        const level = hasValue ? colours[4 * index + i] : CROSS_GREY;
        data[at + i] += (cover / alpha) * (level * shade - data[at + i]);
      }
      data[at + 3] = 255 * alpha;
    }
  }
  pen.putImageData(picture, 0, 0);
  return canvas;
}

/** They are kept until the switches or the camera change, as pointing redraws the map. */
function drawDots(pen, camera, item, seen) {
  const key = [camera.lat, camera.lon, camera.zoom, camera.width, camera.height, devicePixelRatio].join();
  if (item.painted?.scale !== seen.scale || item.painted.key !== key)
    item.painted = { scale: seen.scale, key, canvas: paintDots(item, seen, camera) };
  pen.drawImage(item.painted.canvas, 0, 0, camera.width, camera.height);
}
