// Draws what web/charts/ describes. Only SVG traces: WebGL ones would need `unsafe-eval`.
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

// Every point that can be read, as readout.js wants it: for each line its `values`, and its marks of each kind.
function pointsOf(chart) {
  const point = (line, more) => (given) => ({
    ...given, ...more, label: given.text, at: typeof given.x === "string" ? Date.parse(`${given.x.replace(" ", "T")}Z`) : given.x,
    // Only the point that is read needs its text without plotly's tags.
    get text() {
      const text = new DOMParser().parseFromString(given.text.replaceAll("<br>", " · "), "text/html").body.textContent;
      return chart.legend && line ? `${text} · ${line.fullName}` : text;
    },
  });
  const valuesOf = (line) => line.x.map((x, at) => {
    const own = { x, y: line.y[at], text: line.text[at] };
    if (chart.kind === "scaling") return { ...own, url: line.urls[at], opens: "Open the trend" };
    const repeats = line.repeats[at] && { opens: "List the runs", ...line.repeats[at] };
    return { ...own, sha: line.commits[at], url: chart.runUrl + line.runs[at], opens: "Open the run", ...repeats };
  });
  const marks = (line, given, opens, level) => (given ?? []).map(point(line, { opens, level, isMark: true }));
  return {
    facts: marks(null, chart.facts, "", 0.98),
    lines: chart.lines.map((line) => ({
      values: (line.points?.map((each) => ({ ...each, opens: "Open the run", isMark: each.proven })) ?? valuesOf(line)).map(point(line)),
      steps: marks(line, line.steps, "Open the event"),
      proposals: marks(line, line.proposals, "Open the run"),
      failures: marks(line, line.failures, "Open the run", 0.025),
    })),
  };
}

// A point with a `level` lies at that share of the chart's height, whatever the values are.
function trace(points, index, more) {
  return {
    x: points.map(({ x }) => x), y: points.map(({ y, level }) => level ?? y), text: points.map(({ label }) => label),
    customdata: points.map(({ number }) => number), yaxis: points[0]?.level ? "y2" : "y", legendgroup: String(index),
    mode: "markers", hovertemplate: `%{text}<extra>${more.name ? "%{fullData.name}" : ""}</extra>`, showlegend: Boolean(more.name),
    ...more,
  };
}

function whiskers(points, index, ends) {
  const lengths = points.map(ends);
  return {
    array: lengths.map(([, above]) => above), arrayminus: lengths.map(([below]) => below),
    color: colourOf(index, 0.6), thickness: 1.3, width: 0,
  };
}

function lineTrace(chart, { values }, index) {
  const hasRepeats = values.some((point) => point.links);
  return trace(values, index, {
    name: chart.lines[index].name, mode: chart.categories ? "markers" : "lines+markers",
    line: { color: colourOf(index), width: 1.3 },
    // A line needs markers to be selected, but many would hide it.
    marker: { symbol: MARKERS[index % MARKERS.length], size: chart.categories ? 9 : 5, maxdisplayed: values.length > MOST_MARKERS ? 1 : 0 },
    ...(hasRepeats && { error_y: whiskers(values, index, ({ y, low = y, high = y }) => [y - low, high - y]) }),
  });
}

function marks(points, index, marker) {
  const outline = { color: themed("surface"), width: 1 };
  return points.length ? [trace(points, index, { marker: { size: 12, line: outline, ...marker } })] : [];
}

function trendTraces(chart, points) {
  const bands = chart.lines.flatMap((line, index) => (line.band || []).map((edge, isUpper) => ({
    x: line.x, y: chart.logY ? edge.map((value, at) => Math.max(value, line.y[at] / 4)) : edge,
    mode: "lines", line: { width: 0 }, fill: isUpper ? "tonexty" : "none", fillcolor: colourOf(index, 0.14),
    hoverinfo: "skip", showlegend: false, legendgroup: String(index),
  })));
  const [worse, other] = [themed("worse"), themed("text")];
  const marked = points.lines.flatMap(({ steps, proposals, failures }, index) => [
    ...marks(steps, index, {
      symbol: steps.map((step) => (step.note ? "star" : step.rises ? "triangle-up" : "triangle-down")),
      color: steps.map((step) => (step.worse ? worse : other)),
    }),
    ...marks(proposals, index, { symbol: "diamond", color: colourOf(index) }),
    ...marks(failures, index, { symbol: "x", size: 10, color: worse }),
  ]);
  const facts = marks(points.facts, "facts", { symbol: "square", size: 9, color: themed("muted") });
  return [...bands, ...lineTraces(chart, points), ...marked, ...facts];
}

function lineTraces(chart, points) {
  return points.lines.map((line, index) => lineTrace(chart, line, index));
}

function ratioTraces(chart, points) {
  return points.lines.map(({ values }, index) => {
    const [own, worse, other] = [colourOf(index), themed("worse"), themed("text")];
    const symbol = MARKERS[index % MARKERS.length];
    return trace(values, index, {
      name: chart.lines[index].name, error_y: whiskers(values, index, ({ below, above }) => [below, above]),
      marker: {
        symbol: values.map((point) => (!point.proven ? symbol : point.y > 0 ? "triangle-up" : "triangle-down")),
        color: values.map((point) => (!point.proven ? own : point.worse ? worse : other)),
        size: values.map((point) => (point.proven ? 12 : 5)), opacity: 1, line: { width: 0 },
      },
    });
  });
}

const TRACES = { trend: trendTraces, ratios: ratioTraces, scaling: lineTraces };

// A frame around the point that is being read. On a log axis, plotly places an annotation by its logarithm.
function frameOf(chart, point) {
  const along = (value, isLog) => (isLog ? Math.log10(value) : value);
  return !point ? [] : [{
    x: along(point.x, chart.logX), y: point.level ?? along(point.y, chart.logY), yref: point.level ? "paper" : "y",
    text: " ", showarrow: false, xanchor: "center", yanchor: "middle", width: 14, height: 14,
    bordercolor: themed("text"), borderwidth: 2, borderpad: 0,
  }];
}

// Plotly's own ticks on a log axis crowd every digit in between the powers of ten.
function scaleOf(isLog, values) {
  if (!isLog) return {};
  const positive = values.filter((value) => value > 0);
  const ratio = Math.max(...positive) / Math.min(...positive);
  return { type: "log", minorloglabels: "complete", dtick: ratio > 6 && ratio < 1000 ? "D2" : undefined };
}

function layoutOf(chart, width, read) {
  const isTouched = matchMedia("(pointer: coarse)").matches;
  const axis = { gridcolor: themed("line"), linecolor: themed("line"), zeroline: false, automargin: true };
  const isSparse = chart.kind !== "scaling" && width < 700 && chart.ticks?.at.length > 3;
  const everyNth = (list) => list.filter((_, index) => !isSparse || index % 3 === 1);
  const ticks = chart.ticks && {
    tickmode: "array", tickvals: everyNth(chart.ticks.at), ticktext: everyNth(chart.ticks.text), tickangle: chart.kind === "scaling" ? "auto" : 0,
  };
  return {
    paper_bgcolor: themed("surface"), plot_bgcolor: themed("surface"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: themed("muted") },
    margin: { t: 28, r: 16, b: 32, l: chart.xRange ? 72 : 48 },
    xaxis: {
      ...axis, ...ticks, ...(chart.xRange && { range: [...chart.xRange] }), title: { text: chart.xTitle },
      ...(chart.logX && { type: "log" }),
    },
    yaxis: {
      ...axis, title: { text: chart.yTitle, standoff: 10 }, ...scaleOf(chart.logY, chart.lines.flatMap((line) => line.y)),
      ...(chart.kind === "ratios" && { zeroline: true, zerolinecolor: themed("edge"), rangemode: "tozero" }),
    },
    yaxis2: { overlaying: "y", range: [0, 1], visible: false, fixedrange: true },
    shapes: (chart.facts || []).map(({ x }) => ({
      type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: themed("muted"), width: 1, dash: "dot" },
    })),
    annotations: frameOf(chart, read),
    showlegend: chart.legend,
    legend: { orientation: "h", yref: "container", y: 0, yanchor: "bottom", font: { color: themed("text") } },
    hovermode: "closest", hoverdistance: isTouched ? 60 : 20,
    hoverlabel: { bgcolor: themed("raised"), bordercolor: themed("edge"), font: { color: themed("text") }, align: "left" },
    modebar: { bgcolor: "rgba(0,0,0,0)", color: themed("edge"), activecolor: themed("accent") },
    // On a touch screen, a drag must scroll the page.
    dragmode: isTouched ? false : chart.kind === "trend" ? "select" : "zoom",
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

const redraws = new Map(); // By plot.

async function draw(figure) {
  const chart = JSON.parse(figure.querySelector("script").textContent);
  const plot = figure.querySelector(".plot");
  const points = pointsOf(chart);
  const lines = [...points.lines.map((line) => Object.values(line).flat()), points.facts];
  const numbered = lines.flat().map((point, number) => Object.assign(point, { number }));
  for (const line of lines) line.sort((one, other) => one.at - other.at);
  let read;
  const redraw = () => Plotly.react(plot, TRACES[chart.kind](chart, points), layoutOf(chart, plot.clientWidth, read), {
    responsive: true, displaylogo: false, showSendToCloud: false, modeBarButtonsToRemove: ["lasso2d", "autoScale2d"],
    ...(matchMedia("(pointer: coarse)").matches && { displayModeBar: false, doubleClick: false }),
  });
  redraws.set(plot, redraw);
  plot.style.setProperty("--lines", Math.min(chart.lines.length, 8));
  await redraw();
  const readout = new Readout(figure, lines, (point) => Plotly.relayout(plot, { annotations: frameOf(chart, (read = point)) }), chart.compareUrl);
  plot.addEventListener("focus", () => plot.matches(":focus-visible") && readout.enter());
  plot.on("plotly_click", ({ points: [{ customdata }] }) => readout.activate(numbered[customdata]));
  plot.on("plotly_selected", (selection) => selection?.range && chart.compareUrl && compareEnds(chart, selection.range.x));
  const named = numbered.find(({ sha }) => `#${sha}` === location.hash);
  if (named) readout.read(named);
  figure.dataset.drawn = "";
}

function drawNew() {
  for (const plot of redraws.keys()) {
    if (!plot.isConnected && redraws.delete(plot)) Plotly.purge(plot);
  }
  for (const plot of document.querySelectorAll(".chart .plot")) {
    if (!redraws.has(plot)) draw(plot.closest(".chart"));
  }
}

drawNew();
document.addEventListener("partsreplaced", drawNew);
document.addEventListener("themechange", () => redraws.forEach((redraw) => redraw()));
