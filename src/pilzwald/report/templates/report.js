// Users' text reaches the page only through textContent, never as HTML.
const byId = (id) => document.getElementById(id);
const { unit, curves, effects, factors, lorenz, deciles } = JSON.parse(byId("charts").textContent);

const count = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 0, roundingMode: "halfEven" });
const percent = (value) => `${+(100 * value).toFixed(1)}%`;
function amount(value) {
  const notation = value && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e13) ? "scientific" : "standard";
  return value.toLocaleString("en-US", { notation, maximumSignificantDigits: 12 }).replace("-", "−");
}
const effectWords = (value) => (factors ? `×${+Math.exp(value).toPrecision(3)}` : amount(value));
const over = (part, whole) => (whole ? part / whole : 0);

function add(parent, tag, attributes, text = "") {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}
const line = (svg, look, [x1, y1], [x2, y2]) => add(svg, "line", { class: look, x1, y1, x2, y2 });
const label = (svg, text, [x, y], anchor = "middle", turn = 0) =>
  add(svg, "text", { "text-anchor": anchor, transform: `translate(${x} ${y}) rotate(${turn})` }, text);

// The width that the longest of some texts needs.
function roomFor(svg, texts) {
  const width = Math.max(...texts.map((text) => label(svg, text, [0, 0]).getComputedTextLength()));
  svg.replaceChildren();
  return width + 8;
}

// Round numbers that span the values.
function roundTicks(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const span = Math.max(high - low, 1e-10 * Math.abs(high)) || 1;
  const power = 10 ** Math.floor(Math.log10(span / 5));
  const step = power * [1, 2, 5, 10, 20].find((times) => 5 * times * power >= span);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(2, Math.ceil(high / step) - first + 1) }, (_, place) => (first + place) * step);
}

// Both axes have the same ticks, and the diagonal is what the model is held against. A dot is [x, y, radius].
function squareChart(svg, [across, up, diagonal], points, dots, ticks = [0, 0.2, 0.4, 0.6, 0.8, 1], words = percent) {
  const room = roomFor(svg, ticks.map(words));
  const [left, right, top, bottom] = [Math.max(58, room + 18), svg.clientWidth - room / 2, 26, svg.clientHeight - 42];
  const far = (value) => (value - ticks[0]) / (ticks.at(-1) - ticks[0]);
  const at = ([x, y]) => [left + far(x) * (right - left), bottom - far(y) * (bottom - top)];
  ticks.forEach((tick, place) => {
    const [x, y] = at([tick, tick]);
    line(svg, "grid", [x, top], [x, bottom]);
    line(svg, "grid", [left, y], [right, y]);
    if (place % Math.ceil((room * (ticks.length - 1)) / (right - left)) === 0) label(svg, words(tick), [x, bottom + 14]);
    label(svg, words(tick), [left - 8, y], "end");
  });
  label(svg, across, [(left + right) / 2, bottom + 33]);
  label(svg, up, [7, (top + bottom) / 2], "middle", -90);
  for (const [look, name, x] of [["curve", "model", right - 165], ["diagonal", diagonal, right - 86]]) {
    line(svg, look, [x, 9], [x + 22, 9]);
    label(svg, name, [x + 28, 9], "start");
  }
  line(svg, "diagonal", [left, bottom], [right, top]);
  add(svg, "polyline", { class: "curve", points: points.map(at).join(" ") });
  for (const [x, y, radius] of [...points, ...dots]) {
    const [cx, cy] = at([x, y]);
    const dot = add(svg, "circle", { class: radius ? "dot" : "vertex", cx, cy, r: radius ?? 5 });
    add(dot, "title", {}, `${across}: ${words(x)}, ${up}: ${words(y)}`);
  }
}

// The bars of ordered values stand, and those of categories lie.
function effectChart(svg, { labels, values, ordered }) {
  const names = labels.map((text) => (text.length > 18 ? `${text.slice(0, 17)}…` : text));
  // With one scale for all columns, a weak one looks weak.
  const doubling = factors ? Math.LN2 : 1;
  const ticks = roundTicks([0, ...effects.flatMap((effect) => effect.values)].map((value) => value / doubling)).map((tick) => tick * doubling);
  const [room, tickRoom] = [roomFor(svg, names), Math.max(36, roomFor(svg, ticks.map(effectWords)))];
  const slanted = ordered && room * names.length > svg.clientWidth - 10 - tickRoom;
  const left = ordered ? Math.max(tickRoom, slanted * 0.7 * room) : room;
  const [right, top] = [svg.clientWidth - (ordered ? 10 : tickRoom / 2), 6];
  const bottom = svg.clientHeight - (slanted ? 0.7 * room + 12 : 22);
  const at = (place, value) => {
    const [along, far] = [place / values.length, (value - ticks[0]) / (ticks.at(-1) - ticks[0])];
    return [left + (ordered ? along : far) * (right - left), top + (ordered ? 1 - far : along) * (bottom - top)];
  };
  const besideAxis = (text, [x, y], isLeft, turn) =>
    label(svg, text, isLeft ? [left - 6, y] : [x, bottom + 12], isLeft || turn ? "end" : "middle", turn);
  const skip = ordered ? 1 : Math.ceil((tickRoom * (ticks.length - 1)) / (right - left));
  for (const [place, tick] of ticks.entries()) {
    line(svg, tick ? "grid" : "zero", at(0, tick), at(values.length, tick));
    if ((place - ticks.indexOf(0)) % skip === 0) besideAxis(effectWords(tick), at(0, tick), ordered, 0);
  }
  const band = (ordered ? right - left : bottom - top) / values.length;
  const half = Math.min(0.38, 18 / band);
  values.forEach((value, place) => {
    const corners = [[-half, 0], [half, 0], [half, value], [-half, value]].map(([side, end]) => at(place + 0.5 + side, end));
    add(add(svg, "polygon", { class: value > 0 ? "up" : "down", points: corners.join(" ") }), "title", {}, `${labels[place]}: ${effectWords(value)}`);
    if (!ordered || place % Math.ceil(17 / band) === 0) besideAxis(names[place], at(place + 0.5, 0), !ordered, -45 * slanted);
  });
}

const [slider, chooser] = [byId("slider"), byId("class")];
const gainsPoint = (curve, [flagged, hits]) => [flagged / curve.rows, over(hits, curve.targets)];
const rocPoint = (curve, [flagged, hits]) => [over(flagged - hits, curve.rows - curve.targets), over(hits, curve.targets)];

function showBudget() {
  const curve = curves[chooser.selectedIndex];
  const [share, index] = curve.stops[slider.value];
  const step = curve.steps[index];
  const [flagged, hits, tied] = step;
  const texts = {
    share: percent(share),
    flag: `${Math.ceil(1e8 * share - 1e-6) / 1e6}%${curve.option}`,
    flagged: count(flagged),
    hits: count(hits),
    random: count((flagged * curve.targets) / curve.rows),
    outcome: flagged
      ? `${percent(hits / flagged)} of the flagged ${unit} ${unit === "rows" ? "have" : "has"} ${curve.sought}. That is ${percent(over(hits, curve.targets))} ` +
        `of the ${count(curve.targets)} that do. ${unit === "rows" ? "Rows that tie" : "Weight that ties"} at the edge: ${count(tied)}.`
      : "More rows tie at the highest score than this budget allows.",
  };
  for (const [id, text] of Object.entries(texts)) byId(id).textContent = text;
  slider.setAttribute("aria-valuetext", texts.share);
  const points = (place) => [curve.steps.map((own) => place(curve, own)), [[...place(curve, step), 7]]];
  squareChart(byId("gains"), [`${unit} flagged`, "class reached", "at random"], ...points(gainsPoint));
  squareChart(byId("roc"), ["false alarm rate", "recall", "at random"], ...points(rocPoint));
  // A line would give a band of one row the weight of any other.
  const bands = curve.calibration.map(([x, y, rows]) => [x, y, 3 + 8 * Math.sqrt(rows / curve.rows)]);
  squareChart(byId("calibration"), ["predicted", "observed", "perfect"], [], bands);
}

function showClass() {
  const curve = curves[chooser.selectedIndex];
  slider.max = curve.stops.length - 1;
  slider.value = curve.start;
  for (const place of document.querySelectorAll(".sought")) place.textContent = curve.sought;
  showBudget();
}

function showNumber() {
  const shares = lorenz?.map((share, place) => [place / (lorenz.length - 1), share]);
  if (shares) squareChart(byId("lorenz"), [`${unit}, from the lowest prediction up`, "actual total", "constant"], shares, []);
  const dots = deciles.map((means) => [...means, 5]);
  squareChart(byId("deciles"), ["predicted", "actual mean", "equal"], deciles, dots, roundTicks(deciles.flat()), amount);
}

slider?.addEventListener("input", showBudget);
chooser?.addEventListener("change", showClass);
(curves ? showClass : showNumber)();
const showEffects = () => document.querySelectorAll(".effect").forEach((svg, index) => effectChart(svg, effects[index]));
showEffects();
for (const show of [curves ? showBudget : showNumber, showEffects]) {
  addEventListener("resize", show);
  matchMedia("print").addEventListener("change", show);
}
document.body.dataset.ready = "yes";
