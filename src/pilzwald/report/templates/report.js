// Users' text reaches the page only through textContent, never as HTML.
const byId = (id) => document.getElementById(id);
const { unit, curves, effects } = JSON.parse(byId("charts").textContent);

const count = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 0, roundingMode: "halfEven" });
const percent = (value) => `${+(100 * value).toFixed(1)}%`;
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

// Both axes run from 0 to 100%, and the diagonal is what the model is held against. A dot is [x, y, radius].
function squareChart(svg, [across, up, diagonal], points, dots) {
  svg.replaceChildren();
  const [left, right, top, bottom] = [58, svg.clientWidth - 16, 26, svg.clientHeight - 42];
  const at = ([x, y]) => [left + x * (right - left), bottom - y * (bottom - top)];
  for (const tick of [0, 0.2, 0.4, 0.6, 0.8, 1]) {
    const [x, y] = at([tick, tick]);
    line(svg, "grid", [x, top], [x, bottom]);
    line(svg, "grid", [left, y], [right, y]);
    label(svg, percent(tick), [x, bottom + 14]);
    label(svg, percent(tick), [left - 8, y], "end");
  }
  label(svg, across, [(left + right) / 2, bottom + 33]);
  label(svg, up, [7, (top + bottom) / 2], "middle", -90);
  for (const [look, name, x] of [["curve", "model", right - 165], ["diagonal", diagonal, right - 86]]) {
    line(svg, look, [x, 9], [x + 22, 9]);
    label(svg, name, [x + 28, 9], "start");
  }
  line(svg, "diagonal", at([0, 0]), at([1, 1]));
  add(svg, "polyline", { class: "curve", points: points.map(at).join(" ") });
  for (const [x, y, radius] of [...points, ...dots]) {
    const [cx, cy] = at([x, y]);
    const dot = add(svg, "circle", { class: radius ? "dot" : "vertex", cx, cy, r: radius ?? 5 });
    add(dot, "title", {}, `${across}: ${percent(x)}, ${up}: ${percent(y)}`);
  }
}

// Round numbers that span the effects of all columns. With one scale for all, a weak column looks weak.
function effectTicks() {
  const all = effects.flatMap((effect) => effect.values);
  const [low, high] = [Math.min(0, ...all), Math.max(0.001, ...all)];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((times) => 5 * times * power >= high - low);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step)];
  return Array.from({ length: last - first + 1 }, (_, place) => +((first + place) * step).toPrecision(6));
}

// The bars of ordered values stand, and those of categories lie.
function effectChart(svg, { labels, values, ordered }) {
  svg.replaceChildren();
  const names = labels.map((text) => (text.length > 18 ? `${text.slice(0, 17)}…` : text));
  const room = Math.max(...names.map((name) => label(svg, name, [0, 0]).getComputedTextLength())) + 8;
  svg.replaceChildren();
  const ticks = effectTicks();
  const slanted = ordered && room * names.length > svg.clientWidth - 46;
  const [left, right, top] = [ordered ? Math.max(36, slanted * 0.7 * room) : room, svg.clientWidth - 10, 6];
  const bottom = svg.clientHeight - (slanted ? 0.7 * room + 12 : 22);
  const at = (place, value) => {
    const [along, far] = [place / values.length, (value - ticks[0]) / (ticks.at(-1) - ticks[0])];
    return [left + (ordered ? along : far) * (right - left), top + (ordered ? 1 - far : along) * (bottom - top)];
  };
  const besideAxis = (text, [x, y], isLeft, turn) =>
    label(svg, text, isLeft ? [left - 6, y] : [x, bottom + 12], isLeft || turn ? "end" : "middle", turn);
  for (const tick of ticks) {
    line(svg, tick ? "grid" : "zero", at(0, tick), at(values.length, tick));
    besideAxis(`${tick}`.replace("-", "−"), at(0, tick), ordered, 0);
  }
  const band = (ordered ? right - left : bottom - top) / values.length;
  const half = Math.min(0.38, 18 / band);
  values.forEach((value, place) => {
    const corners = [[-half, 0], [half, 0], [half, value], [-half, value]].map(([side, end]) => at(place + 0.5 + side, end));
    add(add(svg, "polygon", { class: value > 0 ? "up" : "down", points: corners.join(" ") }), "title", {}, `${labels[place]}: ${value}`);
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

slider.addEventListener("input", showBudget);
chooser.addEventListener("change", showClass);
showClass();
const showEffects = () => document.querySelectorAll(".effect").forEach((svg, index) => effectChart(svg, effects[index]));
showEffects();
for (const show of [showBudget, showEffects]) {
  addEventListener("resize", show);
  matchMedia("print").addEventListener("change", show);
}
document.body.dataset.ready = "yes";
