// The trends page: its choices, and its chart.

import { showPhrases } from "./phrases.js";

const form = document.getElementById("choices");
// What a new choice makes meaningless.
const OUTDATES = { source: ["by", "group", "since", "until"], by: ["group"], per: [] };

form?.addEventListener("change", ({ target }) => {
  if (!(target.name in OUTDATES)) return;
  const query = new URLSearchParams(new FormData(form));
  for (const name of OUTDATES[target.name]) query.delete(name);
  location.search = query;
});

const style = getComputedStyle(document.documentElement);
const named = (name) => style.getPropertyValue(`--${name}`);
const tint = (rgb, opacity = 1) => `rgba(${rgb.trim().replaceAll(" ", ",")},${opacity})`;
const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;

const TONES = { negative: named("bad"), positive: named("good"), 5: named("good"), neutral: "130 140 150" };
const SPARE_TONES = [named("busy"), named("attention"), "150 90 190", "200 90 140", "110 150 60"];

const BARE_AXIS = Object.fromEntries(["ticks", "grid", "border"].map((part) => [part, { display: false }]));

function titleOf(label) {
  if (/^[1-5]$/.test(label)) return `${label} stars`;
  return label[0].toUpperCase() + label.slice(1).replaceAll("_", " ");
}

function lineOf({ label, points }, at, chosen) {
  const leads = label === "negative";
  const colour = tint(TONES[label] ?? SPARE_TONES[at % SPARE_TONES.length]);
  return {
    label: titleOf(label),
    yAxisID: "y",
    verdict: label,
    points,
    data: points.map((point) => point?.share ?? null),
    borderColor: colour,
    backgroundColor: colour,
    borderWidth: leads ? 2.5 : 1.5,
    pointRadius: points.map((_, index) => (index === chosen ? 4.5 : points.length > 60 ? 1 : 2)),
    pointHitRadius: 9,
    clip: 6,
  };
}

function bandOf({ points }) {
  return ["low", "high"].map((edge) => ({
    data: points.map((point) => point?.[edge] ?? null),
    yAxisID: "y",
    fill: edge === "high" && "-1",
    backgroundColor: tint(TONES.negative, 0.13),
    borderWidth: 0,
    pointRadius: 0,
    pointHitRadius: 0,
    pointHoverRadius: 0,
  }));
}

function describe({ dataset, dataIndex, raw }) {
  if (!dataset.points) return `${raw.toLocaleString()} reviews`;
  const { share, low, high, count } = dataset.points[dataIndex];
  const interval = `${percent(low, 0)} to ${percent(high, 0)}`;
  return `${dataset.label}: ${count.toLocaleString()}, ${percent(share)} (${interval})`;
}

function draw(canvas) {
  const { periods, lines, chosen } = JSON.parse(canvas.dataset.figures);
  const sizes = periods.map((period) => period.reviews);
  const bars = {
    type: "bar",
    label: "Reviews",
    data: sizes,
    yAxisID: "reviews",
    maxBarThickness: 48,
    borderRadius: 3,
    backgroundColor: sizes.map((_, at) => tint("128 128 128", at === chosen ? 0.42 : 0.17)),
  };
  const bands = lines.filter((line) => line.label === "negative").flatMap(bandOf);

  function open(event, [column], chart) {
    if (!column) return;
    const [hit] = chart.getElementsAtEventForMode(event, "nearest", { intersect: true, axis: "xy" }, true);
    const { verdict } = chart.data.datasets[hit?.datasetIndex] ?? {};
    const label = verdict ? `&label=${encodeURIComponent(verdict)}` : "";
    location.assign(periods[(hit ?? column).index].address + label);
  }

  Object.assign(Chart.defaults, { color: named("quiet"), borderColor: named("rule") });
  Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
  new Chart(canvas, {
    type: "line",
    data: {
      labels: periods.map((period) => period.tick),
      datasets: [...lines.map((line, at) => lineOf(line, at, chosen)), ...bands, bars],
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      onClick: open,
      scales: {
        x: { grid: { display: false }, ticks: { maxRotation: 0, autoSkipPadding: 24 } },
        // The bars have a strip of their own, under the lines.
        reviews: { stack: "both", stackWeight: 1, min: 0, max: 1.3 * Math.max(...sizes), ...BARE_AXIS },
        y: {
          stack: "both",
          stackWeight: 5,
          min: 0,
          border: { display: false },
          ticks: { callback: (share) => `${+(100 * share).toFixed(1)}%`, maxTicksLimit: 6 },
        },
      },
      plugins: {
        legend: {
          position: "bottom",
          labels: { usePointStyle: true, boxHeight: 7, filter: (item) => Boolean(item.text) },
        },
        tooltip: {
          filter: (item) => Boolean(item.dataset.label) && item.raw !== null,
          callbacks: { title: ([item]) => periods[item?.dataIndex]?.name, label: describe },
        },
      },
    },
  });
}

const canvas = document.getElementById("chart");
if (canvas) draw(canvas);
showPhrases();
