// Each span's statistics and histogram.

import { columnChart } from "./chart.js";
import { card, emptyState, html, note, table } from "./dom.js";
import { count, duration } from "./format.js";

/** @typedef {import("./source.js").Json} Json */

const HISTOGRAMS = 24;
const COLUMNS = 48;

/**
 * The report leaves out empty bins. Here time is on a logarithmic axis, so that gaps show.
 * @param {Json} span
 */
function histogramCard(span) {
  const low = Math.log(Math.max(span.min_ns, 1));
  const high = Math.max(Math.log(Math.max(span.max_ns, 1)), low + 0.01);
  const positionOf = (/** @type {number} */ ns) => Math.min(COLUMNS - 1, Math.floor((COLUMNS * (Math.log(Math.max(ns, 1)) - low)) / (high - low)));
  const columns = Array.from({ length: COLUMNS }, () => ({ value: 0, title: "", alert: false }));
  for (const bin of span.histogram) {
    for (const column of columns.slice(positionOf(bin.min_ns), positionOf(bin.max_ns) + 1)) {
      column.value = Math.max(column.value, Math.log10(1 + bin.count));
      column.title = `${count(bin.count)} from ${duration(bin.min_ns)} to ${duration(bin.max_ns)}`;
      column.alert = span.deadline_ns !== null && bin.max_ns > span.deadline_ns;
    }
  }
  const most = Math.max(...span.histogram.map((/** @type {Json} */ bin) => bin.count));
  return card(span.name, columnChart(columns, `up to ${count(most)}; both axes are logarithmic`, [low, (low + high) / 2, high].map((at) => duration(Math.exp(at)))),
    span.deadline_ns && note(`Red reaches past the deadline of ${duration(span.deadline_ns)}.`));
}

/** @param {import("./source.js").Source} source */
export function spans({ report, part }) {
  /** @type {Json[] | undefined} */
  const all = report.spans;
  if (!all && part) return { element: emptyState("No spans", "To store the spans and missed deadlines of programs that use sonde.h, add to the agent's settings:", "sonde: {spans: {enabled: true}}") };
  if (!all) {
    return { element: emptyState("No spans", "Mark code with SONDE_SCOPE from sonde.h, or time any function without rebuilding:", "sudo sonde record --trace FUNCTION -- COMMAND") };
  }
  const rows = all.map((span) => [span.name, `${span.estimated ? "≈ " : ""}${count(span.count)}`,
    ...["total", "self", "mean", "p50", "p95", "p99", "max"].map((key) => duration(span[`${key}_ns`])), span.deadline_ns ? count(span.late) : "–"]);
  return {
    element: html("div", { class: "cards" },
      card("Spans", table(["name", ">count", ">total", ">self", ">mean", ">p50", ">p95", ">p99", ">max", ">late"], rows, (i) => (all[i].late ? "worse" : ""))),
      html("div", { class: "columns" }, all.filter((span) => span.count > 1).slice(0, HISTOGRAMS).map(histogramCard))),
  };
}
