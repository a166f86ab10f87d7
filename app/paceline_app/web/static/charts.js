// Draws what web/charts.py describes. Only SVG traces: WebGL ones would need `unsafe-eval`.
"use strict";

// Apart under the common colour blindnesses; each line also has a marker of its own.
const COLOURS = [
  ["#2459c4", "#8ab2ff"], ["#c26a00", "#f5b04d"], ["#008566", "#4fd1ab"], ["#b04a8c", "#e79ac9"],
  ["#2f95c8", "#a5e0f7"], ["#6b5b00", "#e8dc6a"], ["#6a45b8", "#b79cf2"], ["#586271", "#9ba5b4"],
];
const MARKERS = ["circle", "square", "pentagon", "cross", "hexagon", "hourglass", "bowtie"];
const MOST_MARKERS = 250;

// Plotly cannot read CSS variables, so have the browser resolve them.
function resolved(colour, opacity = 1) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = colour;
  const [red, green, blue] = getComputedStyle(probe).color.match(/[\d.]+/g);
  probe.remove();
  return `rgba(${red},${green},${blue},${opacity})`;
}

const themed = (name) => resolved(`var(--${name})`);
const colourOf = (index, opacity) => resolved(`light-dark(${COLOURS[index % COLOURS.length]})`, opacity);

function lineTrace(line, index) {
  return {
    name: line.name, x: line.x, y: line.y, text: line.text, customdata: line.urls,
    legendgroup: String(index), mode: "lines+markers",
    line: { color: colourOf(index), width: 1.3 },
    // A line needs markers to be selected, but many would hide it.
    marker: { symbol: MARKERS[index % MARKERS.length], size: 5, maxdisplayed: line.x.length > MOST_MARKERS ? 1 : 0 },
    hovertemplate: "%{text}<extra>%{fullData.name}</extra>",
  };
}

function marks(points, marker, more = {}) {
  if (!points.length) return [];
  return [{
    x: points.map((point) => point.x), y: points.map((point) => point.y ?? more.level),
    text: points.map((point) => point.text), customdata: points.map((point) => point.url),
    mode: "markers", marker: { size: 12, line: { color: themed("surface"), width: 1 }, ...marker },
    showlegend: false, hovertemplate: "%{text}<extra></extra>", legendgroup: more.group, yaxis: more.axis,
  }];
}

function trendTraces(chart) {
  const bands = chart.lines.flatMap((line, index) => (line.band || []).map((edge, isUpper) => ({
    x: line.x, y: chart.logY ? edge.map((value, at) => Math.max(value, line.y[at] / 4)) : edge,
    mode: "lines", line: { width: 0 }, fill: isUpper ? "tonexty" : "none", fillcolor: colourOf(index, 0.14),
    hoverinfo: "skip", showlegend: false, legendgroup: String(index),
  })));
  const lines = chart.lines.map((line, index) => ({
    ...lineTrace(line, index), customdata: line.runs.map((run) => chart.runUrl + run),
  }));
  const [worse, other] = [themed("worse"), themed("text")];
  const marked = chart.lines.flatMap((line, index) => [
    ...marks(line.steps, {
      symbol: line.steps.map((step) => (step.note ? "star" : step.rises ? "triangle-up" : "triangle-down")),
      color: line.steps.map((step) => (step.worse ? worse : other)),
    }, { group: String(index) }),
    ...marks(line.proposals, { symbol: "diamond", color: colourOf(index) }, { group: String(index) }),
    ...marks(line.failures, { symbol: "x", size: 10, color: worse }, { group: String(index), axis: "y2", level: 0.025 }),
  ]);
  const facts = marks(chart.facts, { symbol: "square", size: 9, color: themed("muted") }, { axis: "y2", level: 0.98 });
  return [...bands, ...lines, ...marked, ...facts];
}

function ratioTraces(chart) {
  return chart.lines.map(({ name, points }, index) => {
    const all = (field) => points.map((point) => point[field]);
    const [own, worse, other] = [colourOf(index), themed("worse"), themed("text")];
    const symbol = MARKERS[index % MARKERS.length];
    return {
      name, x: all("x"), y: all("y"), text: all("text"), customdata: all("url"), mode: "markers",
      error_y: { array: all("above"), arrayminus: all("below"), color: colourOf(index, 0.6), thickness: 1.3, width: 0 },
      marker: {
        symbol: points.map((point) => (!point.proven ? symbol : point.y > 0 ? "triangle-up" : "triangle-down")),
        color: points.map((point) => (!point.proven ? own : point.worse ? worse : other)),
        size: points.map((point) => (point.proven ? 12 : 5)), opacity: 1, line: { width: 0 },
      },
      hovertemplate: "%{text}<extra>%{fullData.name}</extra>",
    };
  });
}

const TRACES = { trend: trendTraces, ratios: ratioTraces, scaling: (chart) => chart.lines.map(lineTrace) };

// Plotly's own ticks on a log axis crowd every digit in between the powers of ten.
function scaleOf(isLog, values) {
  if (!isLog) return {};
  const positive = values.filter((value) => value > 0);
  const ratio = Math.max(...positive) / Math.min(...positive);
  return { type: "log", minorloglabels: "complete", dtick: ratio > 6 && ratio < 1000 ? "D2" : undefined };
}

function layoutOf(chart, width) {
  const axis = { gridcolor: themed("line"), linecolor: themed("line"), zeroline: false, automargin: true };
  const everyNth = (list) => list.filter((_, index) => width > 700 || index % 3 === 1 || list.length < 4);
  const ticks = chart.ticks && { tickvals: everyNth(chart.ticks.at), ticktext: everyNth(chart.ticks.text), tickangle: 0 };
  return {
    paper_bgcolor: themed("surface"), plot_bgcolor: themed("surface"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: themed("muted") },
    margin: { t: 28, r: 16, b: 32, l: chart.xRange ? 72 : 48 },
    xaxis: {
      ...axis, ...ticks, ...(chart.xRange && { range: [...chart.xRange] }), title: { text: chart.xTitle },
      ...scaleOf(chart.logX, chart.lines.flatMap((line) => line.x)),
    },
    yaxis: {
      ...axis, title: { text: chart.yTitle, standoff: 10 }, ...scaleOf(chart.logY, chart.lines.flatMap((line) => line.y)),
      ...(chart.kind === "ratios" && { zeroline: true, zerolinecolor: themed("edge"), rangemode: "tozero" }),
    },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    shapes: (chart.facts || []).map(({ x }) => ({
      type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: themed("muted"), width: 1, dash: "dot" },
    })),
    showlegend: chart.lines.length > 1,
    legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom", font: { color: themed("text") } },
    hovermode: "closest",
    hoverlabel: { bgcolor: themed("raised"), bordercolor: themed("edge"), font: { color: themed("text") }, align: "left" },
    modebar: { bgcolor: "rgba(0,0,0,0)", color: themed("edge"), activecolor: themed("accent") },
    // On a touch screen, a drag must scroll the page.
    dragmode: matchMedia("(pointer: coarse)").matches ? false : chart.kind === "trend" ? "select" : "zoom",
    selectdirection: "h",
    uirevision: 1,
  };
}

function compareEnds(chart, range) {
  const [start, end] = [...range].sort((one, other) => (one < other ? -1 : 1));
  for (const line of chart.lines) {
    const inside = line.commits.filter((_, index) => line.x[index] >= start && line.x[index] <= end);
    if (inside.length > 1) {
      return location.assign(`${chart.compareUrl}?${new URLSearchParams({ base: inside[0], head: inside.at(-1) })}`);
    }
  }
}

for (const figure of document.querySelectorAll(".chart")) {
  const chart = JSON.parse(figure.querySelector("script").textContent);
  const plot = figure.querySelector("div");
  plot.style.setProperty("--lines", Math.min(chart.lines.length, 8));
  const draw = () => Plotly.react(
    plot,
    TRACES[chart.kind](chart),
    layoutOf(chart, plot.clientWidth),
    { responsive: true, displaylogo: false, showSendToCloud: false, modeBarButtonsToRemove: ["lasso2d", "autoScale2d"] },
  );
  document.addEventListener("themechange", draw);
  draw().then(() => {
    plot.on("plotly_click", ({ points }) => points[0].customdata && location.assign(points[0].customdata));
    plot.on("plotly_selected", (selection) => selection?.range && chart.compareUrl && compareEnds(chart, selection.range.x));
    figure.dataset.drawn = "";
  });
}
