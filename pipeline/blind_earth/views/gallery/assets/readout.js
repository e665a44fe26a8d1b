// Saying what the colours and one cell or place mean.

const NOT_ASKED = 0;
const VIEWS = Object.fromEntries(payload.views);

const LIKELIEST = 3;
const MOST_NEIGHBOURS = 6;

/** One label's probability is a view too, named as its band is. */
const aboutView = (name) => VIEWS[name] ?? { noun: `P(${name.slice(2)})`, button: name.slice(2) };

const fixed = (value, decimals) =>
  (value + 0).toLocaleString("en-US", { minimumFractionDigits: decimals, maximumFractionDigits: decimals });

function figure(value) {
  if (Number.isInteger(value)) return fixed(value, 0);
  if (Math.abs(value) > 1) return fixed(value, Math.abs(value) < 1000 ? 2 : 0);
  if (Math.abs(value) < 0.001) return value.toExponential(2);
  // A probability just short of 1 must not read as 1.
  if (value > 0.999 && value < 1) return value.toFixed(1 - Math.floor(Math.log10(1 - value)));
  return value.toFixed(4);
}

function valueText(view, cell) {
  const value = pool[view.cells][cell.index];
  if (Number.isNaN(value)) return "no value";
  const named = view.classes[value];
  const text = view.decimals === null ? figure(value) : fixed(value / 10 ** view.decimals, view.decimals);
  return named ?? `${text} ${view.unit}`.trim();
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

function placeText(item, cell, places = item.places) {
  const { lat, lon } = pool[places];
  return lat[cell.row] ? `${lat[cell.row]}, ${lon[cell.col]}` : "no value";
}

const nameOf = (item, cell) => pool[item.names]?.[cell.index] || placeText(item, cell);

function promptOf({ prompt, names }, cell) {
  const { lat, lon } = pool[prompt.places];
  const written = { lat: lat[cell.row], lon: lon[cell.col], place: pool[names]?.[cell.index] };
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

/** What is known of a cell, as a class, a heading and a text for each fact. */
function factsOf(item, cell) {
  const fact = (kind, view) => [kind === "probability" ? "value" : kind, view.heading, valueText(view, cell)];
  const name = pool[item.names]?.[cell.index];
  const site = item.dots ? "Lies at" : item.stride > 1 ? "Cell shown" : "Cell";
  const [own, ...others] = Object.keys(VIEWS).filter((kind) => item.views[kind]);
  return [
    name && ["name-of", "Place", name],
    ["place", item.answers ? "Truth" : site, placeText(item, cell)],
    item.answers && ["answer", "Answer", placeText(item, cell, item.answers)],
    (!item.answers || pool[item.answers].lat[cell.row]) && fact(own, item.views[own]),
    ...Object.entries(item.figures).map(([kind, view]) => fact(kind, view)),
    ...others.map((kind) => fact(kind, item.views[kind])),
    ...likeliest(item, cell).map(({ view }) => fact("likely", view)),
    item.status !== null && ["status", "Status", statusText(item, cell)],
  ].filter(Boolean);
}

/** Two maps stand side by side, so that both are in sight. */
function factTable(shown, cells) {
  const rows = [];
  shown.forEach((item, column) => {
    let last = -1;
    for (const [kind, heading, text] of cells[column] ? factsOf(item, cells[column]) : []) {
      const at = rows.findIndex((row) => row.kind === kind && row.heading === heading);
      // What only the second map has comes after its fact before.
      if (at < 0) rows.splice(++last, 0, { kind, heading, texts: shown.map(() => "") });
      else last = at;
      rows[last].texts[column] = text;
    }
  });
  const lines = rows.map(({ kind, heading, texts }) => {
    const isShared = ["name-of", "place"].includes(kind) && texts[0] === texts[1];
    const values = texts.slice(+isShared).map((text) => element("td", text && kind, text));
    values[0].colSpan = 1 + isShared;
    return element("tr", "", element("th", "", heading), ...values);
  });
  const titles = shown.map((item, column) => {
    const missing = item.dots ? "No place of this map is here." : "Outside this map.";
    return element("th", "", element("h3", "", item.title), cells[column] ? "" : element("p", "quiet", missing));
  });
  return element("table", "cell", element("tr", "", element("td"), ...titles), ...lines);
}

/** Places that hide under the one that is read out. `hold` takes one of them. */
function neighbours(item, view, cell, hold) {
  const others = dotsUnder(view, cell.index);
  if (!others.length) return [];
  // From the next one on, so that all are reached in turn.
  const next = [...others.filter((i) => i > cell.index), ...others.filter((i) => i < cell.index)];
  const buttons = next.slice(0, MOST_NEIGHBOURS).map((index) => {
    const button = element("button", "link", nameOf(item, { row: index, col: index, index }));
    button.onclick = () => hold(placeOf(item, index));
    return button;
  });
  return [element("p", "under quiet", `${fixed(others.length, 0)} more on this spot:`, ...buttons)];
}

function describeCells(shown, place, state, hold) {
  const cells = shown.map((item) => cellAt(item, place));
  const asked = shown.map((item, i) => {
    if (!item.prompt || !cells[i]) return element("div");
    const system = item.prompt.system ? [element("p", "system", item.prompt.system)] : [];
    return element("div", "", ...system, promptOf(item, cells[i]));
  });
  // A prompt that two maps share comes once.
  if (asked[1]?.isEqualNode(asked[0])) asked.pop();
  else if (asked[1]) asked.forEach((one, i) => one.firstChild?.before(element("p", "quiet", shown[i].title)));
  const at = shown.findIndex((item, i) => item.dots && cells[i]);
  const under = at < 0 ? [] : neighbours(shown[at], look(shown[at], state).view, cells[at], hold);
  return [factTable(shown, cells), ...under, ...asked];
}

function tipText(item, place, state) {
  const [cell, { view }] = [cellAt(item, place), look(item, state)];
  if (!cell) return "";
  const answer = item.answers ? `\nAnswer: ${placeText(item, cell, item.answers)}` : "";
  return `${nameOf(item, cell)}${answer}\n${view.heading}: ${valueText(view, cell)}`;
}

const lackText = (state) => `no view “${aboutView(state.view).button}”, so it is shown as answered`;

function legend(item, state) {
  const { view, scale, lacksIt } = look(item, state);
  const block = element("div", "legend");
  if (scale.classes.length) {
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
    const stops = scale.ramp.map(([, colour, share]) => `${colour} ${100 * share}%`);
    bar.style.background = `linear-gradient(to right, ${stops})`;
    const ticks = scale.ticks.map(([share, text]) => {
      const tick = element("span", "", text);
      tick.style.left = `${100 * share}%`;
      return tick;
    });
    if (ticks.length) block.append(element("div", "ticks", ...ticks));
    const texts = [
      scale.ends[0],
      scale.label + (scale.stretched ? ", stretched" : ""),
      scale.ends[1],
    ];
    block.append(bar, element("div", "ends", ...texts.map((text) => element("span", "", text))));
  }
  const remarks = [...view.remarks];
  if (lacksIt) remarks.unshift(`this map has ${lackText(state)}`);
  if (view.looksBlank && !state.stretch)
    remarks.push(`nearly all values lie from ${view.stretched.span}: try Stretch`);
  if (remarks.length) block.append(element("p", "caution", remarks.join("; ")));
  return block;
}
