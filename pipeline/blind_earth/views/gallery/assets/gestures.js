// What the mouse, the fingers and the keyboard do to the viewer.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
/** A press that moves fewer pixels than this is a click. */
const CLICK_PIXELS = 6;

function pointOf(event) {
  const { left, top } = byId("map").getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

const distance = ([x, y], other) => Math.hypot(x - other[0], y - other[1]);

function listenToPointers(viewer) {
  const fingers = new Map();
  let pressedAt = null;

  function hover(event) {
    viewer.pointer = pointOf(event);
    const place = !viewer.held && viewer.pick(viewer.pointer);
    if (!place) viewer.drawTip();
    else viewer.read(place);
  }

  function drag(event) {
    const [from, to] = [fingers.get(event.pointerId), pointOf(event)];
    if (pressedAt && distance(to, pressedAt) < CLICK_PIXELS) return;
    const other = [...fingers.values()].find((point) => point !== from);
    fingers.set(event.pointerId, to);
    pressedAt = viewer.pointer = null;
    if (other) viewer.zoomAround((distance(to, other) || 1) / (distance(from, other) || 1), other);
    else viewer.panBy(to[0] - from[0], to[1] - from[1]);
  }

  function click(point, isFinger) {
    const place = viewer.pick(point, isFinger ? 2 * REACH : REACH);
    const cellOf = (one) => viewer.locate(one).cell?.index;
    const again = place && viewer.held && cellOf(place) === cellOf(viewer.place);
    viewer.pointer = isFinger ? null : point;
    viewer.hold(again ? null : place);
  }

  const on = (type, listener) => viewer.canvas.addEventListener(type, listener, { passive: false });
  on("pointerdown", (event) => {
    if (event.button) return;
    viewer.canvas.setPointerCapture(event.pointerId);
    fingers.set(event.pointerId, pointOf(event));
    pressedAt = fingers.size === 1 ? pointOf(event) : null;
  });
  on("pointermove", (event) => (fingers.has(event.pointerId) ? drag(event) : hover(event)));
  on("lostpointercapture", (event) => fingers.delete(event.pointerId));
  on("pointerup", (event) => {
    if (fingers.delete(event.pointerId) && pressedAt) click(pressedAt, event.pointerType === "touch");
  });
  on("pointerleave", () => {
    viewer.pointer = null;
    viewer.drawTip();
  });
  on("dblclick", (event) => viewer.zoomAround(2, pointOf(event)));
  on("wheel", (event) => {
    // The wheel alone scrolls the page. A pinch on a touchpad comes with Ctrl.
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    viewer.zoomAround(2 ** (-clamp(pixels, -300, 300) / 300), pointOf(event));
  });
}

function listenToDivider(viewer) {
  const divider = byId("divider");
  divider.onpointerdown = (event) => divider.setPointerCapture(event.pointerId);
  divider.onpointermove = (event) => {
    if (divider.hasPointerCapture(event.pointerId))
      viewer.swipeTo(pointOf(event)[0] / viewer.camera.width);
  };
  divider.onkeydown = (event) => {
    const [x, y] = { ...ARROWS, Home: [-100, 0], End: [100, 0] }[event.key] ?? [0, 0];
    if (!x && !y) return;
    event.preventDefault();
    viewer.swipeTo(viewer.split + (x + y) / 50);
  };
}

function listenToKeys(viewer) {
  viewer.canvas.addEventListener("keydown", (event) => {
    const arrow = ARROWS[event.key];
    const factor = { "+": 2, "=": 2, "-": 1 / 2, 0: 0 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || (!arrow && factor === undefined)) return;
    event.preventDefault();
    if (!arrow) viewer.zoomTo(factor, factor > 1 && viewer.spotInSight);
    else if (event.shiftKey) viewer.panBy(-80 * arrow[0], 80 * arrow[1]);
    else viewer.step(arrow);
  });
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") viewer.hold(null);
  });
}

function listenToButtons(viewer) {
  // Not to a cell that the pointer only crossed on its way to the button.
  byId("zoom-in").onclick = () => viewer.zoomTo(2, viewer.held && viewer.spotInSight);
  byId("zoom-out").onclick = () => viewer.zoomTo(1 / 2);
  byId("zoom-all").onclick = () => viewer.lookAt(null);
  byId("release").onclick = () => viewer.hold(null);
  byId("resume").onclick = () => viewer.pause(false);
  byId("flip").onclick = () => {
    viewer.pause(true);
    viewer.flip();
  };
}
