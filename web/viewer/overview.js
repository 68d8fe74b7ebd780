// The first view: the findings, how far the recording can be trusted, and where it was made.

import { bar, card, facts, html, note, table } from "./dom.js";
import { amount, count, duration, percent } from "./format.js";
import { lateFramesCard, missedDeadlinesCard } from "./late_frames.js";
import * as state from "./state.js";

/** @typedef {import("./source.js").Json} Json */

const ROWS = 15;

/** @param {Json} report */
function findingsCard({ findings, capture }) {
  const messages = [...findings.map((/** @type {Json} */ finding) => finding.message), ...capture.warnings];
  return card("Findings", messages.length ? html("ul", { class: "findings" }, messages.map((message) => html("li", {}, message)))
    : note("None of Sonde's rules found a problem."));
}

/** @param {Json} report */
function qualityCard({ capture, recording, probes }) {
  const userStacks = capture.complete_stacks + capture.truncated;
  return card("Capture quality", facts([
    ["Samples", capture.samples > 0 && `${count(capture.samples)}${capture.frequency_hz ? ` at ${capture.frequency_hz} Hz` : ""}`],
    // Rounded down, so that 100% means all.
    ["Whole stacks", userStacks > 0 && !recording.imported_from && percent(Math.floor((1000 * capture.complete_stacks) / userStacks) / 1000)],
    ["Truncated", Object.entries(capture.truncated_by_reason).map(([reason, number]) => `${count(number)} ${reason}`).join(", ")],
    ["Without a name", capture.unnamed > 0 && percent(capture.unnamed / capture.samples)],
    ["Spans", probes && `${count(probes.recorded)}, costing a thread at most ${percent(Math.ceil(1000 * probes.overhead_share) / 1000)}`],
    ["Records lost", capture.lost !== null && count(capture.lost)],
    ["Back end", capture.backend && `${capture.backend}: ${capture.backend_reason}`],
    ["Recording", recording.state !== "finished" && recording.state],
  ]));
}

/** @param {Json} report */
function environmentCard({ recording, system }, isHistory = false) {
  const mode = (system ? system.series : []).find((/** @type {Json} */ series) => series.name === "power.mode");
  return card("Environment", facts([
    ["Started", !isHistory && recording.started],
    ["Lasted", !isHistory && recording.duration_ns > 0 && duration(recording.duration_ns)],
    ["Imported from", recording.imported_from],
    ["Exit status", recording.exit_status],
    ["Host", recording.host],
    ["Kernel", recording.kernel && `${recording.kernel} on ${recording.machine}, preemption ${recording.preemption}`],
    ["CPUs", recording.cpus && `${recording.cpus}: ${recording.cpu_model}`],
    ["Isolated CPUs", recording.isolated_cpus],
    ["Governor", recording.governor],
    ["Power mode", mode && mode.label],
    ["Recorded with", recording.sonde_command && html("code", {}, recording.sonde_command)],
  ]));
}

/** @param {Json} report */
function functionsCard({ functions, profile }) {
  if (!functions) return null;
  const link = (/** @type {string} */ name) => html("button", {
    class: "link", title: "Show its callers", onclick: () => state.go({ view: "flame", type: profile.type, show: "callers", function: name, zoom: "" }),
  }, name);
  return card("Hottest functions", table(["self", ">total", "function", "where"],
    functions.slice(0, ROWS).filter((/** @type {Json} */ row) => row.self).map((/** @type {Json} */ row) => [
      bar(row.self_share, `${percent(row.self_share)}  ${amount(profile.unit, row.self)}`), percent(row.total_share), link(row.name),
      [row.binary, row.file].filter(Boolean).map((path) => path.split("/").pop()).join(" ") + (row.line ? `:${row.line}` : ""),
    ])));
}

/** @param {Json} report */
function countersCard({ system }) {
  const rows = (system ? system.series : []).filter((/** @type {Json} */ series) =>
    /^(cpu\.(busy|iowait)|sched\.runnable|memory\.(used|controller_load)|disk\.utilisation|gpu\.(load|memory_used)|sensor\.(temperature|power)|target\.ipc)$/.test(series.name)
    && series.subject !== "cpu" && series.max > 0);
  return rows.length > 0 && card("Machine", table(["counter", ">mean", ">highest"], rows.slice(0, 2 * ROWS).map((/** @type {Json} */ series) => [
    `${series.name} ${series.instance || ""}`, amount(series.unit, series.mean), amount(series.unit, series.max)])));
}

/** @param {import("./source.js").Source} source */
export function overview(source) {
  const { report } = source;
  if (source.part) {
    return {
      element: html("div", { class: "cards" }, (report.findings.length > 0 || report.capture.warnings.length > 0) && findingsCard(report), missedDeadlinesCard(report),
        functionsCard(report), countersCard(report), html("div", { class: "columns" }, qualityCard(report), environmentCard(report, true))),
    };
  }
  const late = html("div");
  return {
    element: html("div", { class: "cards" }, findingsCard(report), late, html("div", { class: "columns" }, qualityCard(report), environmentCard(report)),
      functionsCard(report), countersCard(report), report.summarised && note("Long tables are cut short in this page. 'sonde report --json' has every row.")),
    load: async () => late.replaceWith(lateFramesCard(await source.why()) || ""),
  };
}
