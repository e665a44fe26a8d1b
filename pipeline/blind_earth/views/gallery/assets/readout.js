// Saying what the colours and one cell mean.

const NOT_ASKED = 0;
const VIEWS = Object.fromEntries(payload.views);

const LIKELIEST = 3;

/** One label's probability is a view too, named as its band is. */
const aboutView = (name) => VIEWS[name] ?? { noun: `P(${name.slice(2)})`, note: "" };

function figure(value) {
  if (Number.isInteger(value)) return String(value);
  if (Math.abs(value) < 0.001) return value.toExponential(2);
  // A probability just short of 1 must not read as 1.
  if (value > 0.999 && value < 1) return value.toFixed(1 - Math.floor(Math.log10(1 - value)));
  return value.toFixed(4);
}

function valueText(view, cell) {
  const value = pool[view.cells][cell.index];
  if (Number.isNaN(value)) return "no value";
  if (view.decimals) return (value / 10 ** view.decimals).toFixed(view.decimals);
  const named = view.fixed.classes.find((one) => one.value === value);
  return named?.name ?? figure(value);
}

function statusText(item, cell) {
  const status = pool[item.status][cell.index];
  if (status === NOT_ASKED && !item.isDrawn) return "missing from the source";
  const shown = pool[item.views.probability.shown]?.[cell.index] ?? NaN;
  const filled = status === NOT_ASKED && !Number.isNaN(shown);
  return (
    (payload.statuses[status] ?? "unknown") + (filled ? "; coloured by the nearest answer" : "")
  );
}

function placeText(item, cell) {
  const { lat, lon } = pool[item.places];
  return `${lat[cell.row]}, ${lon[cell.col]}`;
}

function promptOf({ prompt }, cell) {
  const { lat, lon } = pool[prompt.places];
  const written = { lat: lat[cell.row], lon: lon[cell.col] };
  const parts = prompt.parts.map((part, i) => (i % 2 ? element("mark", "", written[part]) : part));
  return element("p", "prompt", ...parts);
}

function likeliest(item, cell) {
  return Object.entries(item.views)
    .filter(([name]) => !VIEWS[name])
    .map(([, view]) => ({ view, share: pool[view.cells][cell.index] / 10 ** view.decimals }))
    .filter(({ share }) => share > 0)
    .sort((one, other) => other.share - one.share)
    .slice(0, LIKELIEST);
}

function describeCell(item, place) {
  const cell = cellAt(item, place);
  const block = element("section", "cell", element("h3", "", item.title));
  if (!cell) {
    block.append(element("p", "quiet", "Outside this map."));
    return block;
  }
  const list = element("dl");
  const add = (kind, name, text) => list.append(element("dt", "", name), element("dd", kind, text));
  add("place", item.stride > 1 ? "Cell shown" : "Cell", placeText(item, cell));
  for (const kind of Object.keys(VIEWS)) {
    const view = item.views[kind];
    if (view) add(kind === "probability" ? "value" : kind, view.fixed.label, valueText(view, cell));
  }
  for (const { view } of likeliest(item, cell)) add("likely", view.fixed.label, valueText(view, cell));
  if (item.status !== null) add("status", "Status", statusText(item, cell));
  block.append(list);
  if (item.prompt?.system) block.append(element("p", "system", item.prompt.system));
  if (item.prompt) block.append(promptOf(item, cell));
  return block;
}

/** A prompt that two maps share comes once, above both. */
function describeCells(shown, place) {
  const blocks = shown.map((item) => describeCell(item, place));
  const [first, second] = blocks.map((block) => block.querySelector(".prompt"));
  if (!second?.isEqualNode(first)) return blocks;
  second.remove();
  return [first, ...blocks];
}

function tipText(item, place, state) {
  const [cell, seen] = [cellAt(item, place), look(item, state)];
  if (!cell || !seen) return "";
  return `${placeText(item, cell)}\n${seen.scale.label}: ${valueText(seen.view, cell)}`;
}

function legend(item, state) {
  const { view, scale } = look(item, state) ?? {};
  const block = element("div", "legend");
  if (!scale) {
    block.append(element("p", "caution", `${item.title} has no ${aboutView(state.view).noun}.`));
  } else if (scale.classes.length) {
    const swatches = scale.classes.map(({ name, colour }) => {
      const swatch = element("i");
      swatch.style.background = colour;
      return element("li", "", swatch, name);
    });
    if (!scale.hint || swatches.length <= payload.mostSwatches)
      block.append(element("ul", "", ...swatches));
    if (scale.hint) block.append(element("p", "quiet", scale.hint));
  } else {
    const bar = element("div", "bar");
    bar.style.background = `linear-gradient(to right, ${scale.stops})`;
    const texts = [
      scale.ends[0],
      scale.label + (scale.stretched ? ", stretched" : ""),
      scale.ends[1],
    ];
    block.append(bar, element("div", "ends", ...texts.map((text) => element("span", "", text))));
  }
  const remarks = [...(view?.remarks ?? [])];
  if (view?.looksBlank && !state.stretch)
    remarks.push(`nearly all values lie from ${view.stretched.span}: try Stretch`);
  if (remarks.length) block.append(element("p", "caution", remarks.join("; ")));
  return block;
}
