"use strict";
// Each function turns the series from page_charts.py into Plotly's traces and layout.

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
// Plotly reads tags and entities in every label, so all text from the run goes through this.
const label = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const axis = (title, more) => ({
  title: { text: label(title), standoff: 8 }, gridcolor: colour("line"), zeroline: false, automargin: true, ...more,
});

// A point is [x, y, hover text, id of the record that a click opens].
function dots(name, points, marker, more) {
  return {
    name: label(name), type: "scatter", mode: "markers", hoverinfo: "text", marker,
    x: points.map((point) => point[0]),
    y: points.map((point) => point[1]),
    hovertext: points.map((point) => label(point[2])),
    customdata: points.map((point) => point[3]),
    ...more,
  };
}

function line(name, points, style, more) {
  const [x, y] = [0, 1].map((side) => points.map((point) => point[side]));
  return { name, type: "scatter", mode: "lines", hoverinfo: "skip", x, y, line: style, ...more };
}

function curves({ metric, best, running }) {
  const trace = ({ id, values, reports }, name, color, dash) => {
    const points = values.map((value, place) => [1 + (place * (reports - 1)) / (values.length - 1 || 1), value, `${id}: ${value}`, id]);
    return dots(name, points, { color, size: values.length > 30 ? 2 : 6 }, { mode: "lines+markers", line: { color, dash, width: 2 } });
  };
  const reference = best && running.every(({ id }) => id !== best.id) ? [best] : [];
  const reports = Math.max(2, ...[...reference, ...running].map((each) => each.reports));
  return {
    traces: [
      ...reference.map((each) => trace(each, each.name, colour("muted"), "dot")),
      ...running.map((each) => trace(each, each.id, colour(`series-${each.colour ?? 0}`))),
    ],
    layout: {
      height: 260, uirevision: running.map(({ id }) => id).join(),
      xaxis: axis("report", { dtick: reports < 8 ? 1 : undefined, range: [1 - reports / 30, reports + reports / 30] }), yaxis: axis(metric),
    },
  };
}

const CHARTS = {
  progress({ metric, search, outliers, winner, baseline, ablation, barred, failed, stopped, best }) {
    const strip = failed.length + stopped.length; // executions with no score lie in a strip below the rest
    const size = search.length > 600 ? 4 : 6;
    return {
      traces: [
        dots("search", search, { color: colour("muted"), size }),
        dots("off the scale", outliers, { color: colour("muted"), symbol: "diamond-open", size }),
        line("best single score", best, { color: colour("ink"), width: 1.3, shape: "hv" }),
        dots("confirming", winner, { color: colour("accent"), size: 7 }),
        dots("baseline", baseline, { color: colour("doubt"), size: 7 }),
        dots("ablation", ablation, { color: colour("muted"), symbol: "circle-open", size }),
        dots("cannot win", barred, { color: colour("bad"), symbol: "square-open", size }),
        dots("failed", failed, { color: colour("bad"), symbol: "x-thin", size, line: { width: 1.3, color: colour("bad") } }, { yaxis: "y2" }),
        dots("stopped early", stopped, { color: colour("muted"), symbol: "triangle-down-open", size }, { yaxis: "y2" }),
      ],
      layout: {
        xaxis: axis("execution", { anchor: strip ? "y2" : "y" }),
        yaxis: axis(metric, { domain: [strip ? 0.08 : 0, 1] }),
        yaxis2: { domain: [0, 0.06], visible: false, fixedrange: true },
      },
    };
  },

  curves,
  curve: curves,

  front({ metrics, front, others, barred, baseline, winner }) {
    return {
      traces: [
        dots("other candidates", others, { color: colour("muted"), size: 5 }),
        dots("cannot win", barred, { color: colour("bad"), symbol: "square-open", size: 6 }),
        dots("Pareto front", front, { color: colour("accent"), size: 9 }),
        dots("baseline", baseline, { color: colour("doubt"), size: 9 }),
        dots("best", winner, { color: colour("accent"), size: 19, symbol: "star" }),
      ],
      layout: { height: 380, xaxis: axis(metrics[0]), yaxis: axis(metrics[1]) },
    };
  },

  forecast({ metric, unselected, selected, outliers }) {
    const forecasts = [...unselected, ...selected, ...outliers].map((point) => point[0]);
    const ends = [Math.min, Math.max].map((pick) => forecasts.reduce((a, b) => pick(a, b), 0));
    return {
      traces: [
        line("as forecast", ends.map((end) => [end, end]), { color: colour("soft"), width: 1, dash: "dot" }),
        dots("selected to run", selected, { color: colour("muted"), size: 7, symbol: "circle-open" }),
        dots("ran regardless", unselected, { color: colour("accent"), size: 7 }),
        dots("off the scale", outliers, { color: colour("muted"), symbol: "diamond-open", size: 7 }),
      ],
      layout: { xaxis: axis(`forecast gain in ${metric}`), yaxis: axis("measured", { zeroline: true, zerolinecolor: colour("muted") }) },
    };
  },

  lineage({ ancestry, everything }) {
    const narrowed = document.getElementById("ancestry-only").checked;
    const { nodes, edges } = narrowed ? ancestry : everything;
    const size = nodes.length > 1000 ? 5 : nodes.length > 200 ? 7 : 10;
    const of = (kind) => nodes.filter((node) => node[4] === kind);
    const leads = (node) => ["ancestor", "winner", "baseline"].includes(node[4]);
    const strokes = (main) =>
      edges.filter(([, child]) => leads(nodes[child]) === main)
        .flatMap(([parent, child]) => [nodes[parent], nodes[child], [null, null]]);
    const last = nodes.reduce((most, node) => Math.max(most, node[0]), 1);
    return {
      traces: [
        line("", strokes(false), { color: "#d5dbe3", width: 1 }, { showlegend: false }),
        line("", strokes(true), { color: colour("accent"), width: 1.6 }, { showlegend: false }),
        dots("scored", of("scored"), { color: colour("muted"), size }),
        dots("not scored", of("unscored"), { color: colour("muted"), size, symbol: "circle-open" }),
        dots("failed", of("failed"), { color: colour("bad"), size, symbol: "x" }),
        dots("ancestor of the best", of("ancestor"), { color: colour("accent"), size: size + 2 }),
        dots("baseline", of("baseline"), { color: colour("doubt"), size: 13 }),
        dots("best", of("winner"), { color: colour("accent"), size: 19, symbol: "star" }),
      ],
      layout: {
        height: 380, dragmode: "pan", uirevision: String(narrowed),
        xaxis: axis("generation", { showgrid: false, dtick: last < 20 ? 1 : undefined, range: [-last / 40, last + last / 40] }),
        yaxis: { visible: false },
      },
    };
  },
};

function draw(name, series) {
  const box = document.getElementById(`${name}-chart`);
  box.hidden = !series;
  if (!series) return;
  const { traces, layout } = CHARTS[name](series);
  const first = !box.data;
  // On a phone, a drag must scroll the page, and the buttons would cover the data.
  const narrow = matchMedia("(max-width: 700px)").matches;
  const common = {
    height: 340, margin: { l: 4, r: narrow ? 6 : 36, t: 10, b: 4 }, hovermode: "closest", showlegend: true,
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("ink") },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    modebar: { orientation: "v" },
    uirevision: "kept", // the reader's zoom outlasts a refresh
  };
  // The buttons are listed because Plotly's own set has some that link or upload to its site.
  const buttons = [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]];
  const config = { responsive: true, displaylogo: false, modeBarButtons: buttons, displayModeBar: !narrow && "hover" };
  box.style.height = `${layout.height ?? common.height}px`;
  Plotly.react(box, traces, { ...common, ...layout, ...(narrow && { dragmode: false }) }, config);
  if (first) box.on("plotly_click", ({ points }) => points[0].customdata && openRecord(points[0].customdata));
}
