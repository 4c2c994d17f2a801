// Users' text reaches the page only through textContent and the canvas, never as HTML.
const byId = (id) => document.getElementById(id);
const { unit, curves, effects } = JSON.parse(byId("charts").textContent);
const [UP, DOWN, GREY] = ["#b4441c", "#22689b", "#98a1a8"];

const count = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 0, roundingMode: "halfEven" });
const percent = (value) => `${+(100 * value).toFixed(1)}%`;
const over = (part, whole) => (whole ? part / whole : 0);

async function loadLibrary() {
  const zipped = Uint8Array.from(atob(byId("library").textContent), (letter) => letter.charCodeAt(0));
  const script = document.createElement("script");
  script.textContent = await new Response(new Blob([zipped]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(script);
  Chart.defaults.animation = false;
  Chart.defaults.maintainAspectRatio = false;
  Chart.defaults.font.family = "system-ui, sans-serif";
}

// Both axes run from 0 to 100%, and the diagonal is what the model is held against.
function squareChart(id, across, up, diagonal, look = {}) {
  const axis = (text) => ({ min: 0, max: 1, title: { display: true, text }, ticks: { stepSize: 0.2, callback: percent } });
  const line = (label, color, more) => ({ label, borderColor: color, backgroundColor: color, showLine: true, clip: false, ...more });
  return new Chart(byId(id), {
    type: "scatter",
    data: {
      datasets: [
        line("model", UP, { data: [], borderWidth: 2, pointRadius: 0, ...look }),
        line(diagonal, GREY, { data: [[0, 0], [1, 1]], borderWidth: 1, borderDash: [5, 4], pointRadius: 0 }),
        { label: "", data: [], pointRadius: 7, backgroundColor: UP, borderColor: "#fff", borderWidth: 2, clip: false, order: -1 },
      ],
    },
    options: {
      scales: { x: axis(across), y: axis(up) },
      interaction: { mode: "nearest", intersect: false },
      plugins: {
        legend: { align: "end", labels: { boxHeight: 1, boxWidth: 22, filter: (item) => item.text } },
        tooltip: { callbacks: { label: ({ parsed }) => `${across}: ${percent(parsed.x)}, ${up}: ${percent(parsed.y)}` } },
      },
    },
  });
}

function effectChart(canvas, { labels, values, ordered }) {
  const [named, measured] = ordered ? ["x", "y"] : ["y", "x"];
  // One scale for all columns, so that a weak one looks weak.
  const all = effects.flatMap((effect) => effect.values);
  const short = (text) => (text.length > 18 ? `${text.slice(0, 17)}…` : text);
  new Chart(canvas, {
    type: "bar",
    data: { labels, datasets: [{ data: values, maxBarThickness: 36, backgroundColor: values.map((value) => (value > 0 ? UP : DOWN)) }] },
    options: {
      indexAxis: named,
      scales: {
        [named]: { grid: { display: false }, ticks: { autoSkip: ordered, callback: (index) => short(labels[index]) } },
        [measured]: { suggestedMin: Math.min(...all), suggestedMax: Math.max(...all), ticks: { maxTicksLimit: 7 } },
      },
      plugins: { legend: { display: false } },
    },
  });
}

await loadLibrary();
const gains = squareChart("gains", `${unit} flagged`, "class reached", "at random");
const roc = squareChart("roc", "false alarm rate", "recall", "at random");
const calibration = squareChart("calibration", "predicted", "observed", "perfect", {
  showLine: false, // A line would give a band of one row the weight of any other.
  pointRadius: ({ raw }) => 2 + 8 * Math.sqrt(raw?.share ?? 0),
});
const [slider, chooser] = [byId("slider"), byId("class")];
const gainsPoint = (curve, [flagged, hits]) => [flagged / curve.rows, over(hits, curve.targets)];
const rocPoint = (curve, [flagged, hits]) => [over(flagged - hits, curve.rows - curve.targets), over(hits, curve.targets)];

function draw(chart, dataset, points) {
  chart.data.datasets[dataset].data = points;
  chart.update();
}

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
  draw(gains, 2, [gainsPoint(curve, step)]);
  draw(roc, 2, [rocPoint(curve, step)]);
}

function showClass() {
  const curve = curves[chooser.selectedIndex];
  slider.max = curve.stops.length - 1;
  slider.value = curve.start;
  for (const place of document.querySelectorAll(".sought")) place.textContent = curve.sought;
  draw(gains, 0, curve.steps.map((step) => gainsPoint(curve, step)));
  draw(roc, 0, curve.steps.map((step) => rocPoint(curve, step)));
  draw(calibration, 0, curve.calibration.map(([x, y, rows]) => ({ x, y, share: rows / curve.rows })));
  showBudget();
}

slider.addEventListener("input", showBudget);
chooser.addEventListener("change", showClass);
showClass();
document.querySelectorAll(".effect").forEach((canvas, index) => effectChart(canvas, effects[index]));
document.body.dataset.ready = "yes";
