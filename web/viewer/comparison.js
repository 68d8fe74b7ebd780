// The tables of `sonde diff`.

import { card, facts, html, table } from "./dom.js";
import { amount, signedPercent } from "./format.js";
import * as state from "./state.js";

/** @typedef {import("./source.js").Json} Json */

const FUNCTION_ROWS = 40;

/** @type {[string, string[], string?][]} Each table's title, its kinds of figure, and its only statistic. */
const TABLES = [
  ["Cost", ["duration", "cpu", "profile", "off-cpu"]],
  ["Spans", ["span"]],
  ["Pipeline", ["fps", "latency", "element", "queue"]],
  ["Wake-ups", ["jitter"]],
  ["Memory", ["memory"]],
  ["Counters", ["ipc", "counter"]],
  ["Functions by self", ["function"], "self"],
  ["Functions by total", ["function"], "total"],
];

/**
 * @param {Json} diff
 * @param {[string, string[], string?]} kind
 */
function changesCard(diff, [title, kinds, statistic]) {
  /** @type {Json[]} */
  const rows = diff.changes.filter((/** @type {Json} */ change) => kinds.includes(change.kind) && (!change.minor || state.get("all"))
    && (!statistic || (change.statistic === statistic && change.before !== change.after))).slice(0, statistic ? FUNCTION_ROWS : undefined);
  return rows.length > 0 && card(statistic ? `${title}, per ${diff.per}` : title, table(["", ">before", ">after", ">change", ""], rows.map((change) => [
    html("code", {}, statistic ? change.name : `${change.figure}${change.divided && diff.per !== "run" ? ` per ${diff.per}` : ""}`),
    amount(change.unit, change.before), amount(change.unit, change.after), signedPercent(change.change_percent),
    change.fails ? "fails the gate" : change.verdict,
  ]), (i) => rows[i].verdict));
}

/** @param {import("./source.js").Source} source */
export function comparison(source) {
  const diff = /** @type {Json} */ (source.diff);
  const unset = (/** @type {Json} */ change) => (change.name === "factory" ? "(no such element)" : "(default)");
  return {
    element: html("div", { class: "cards comparison" },
      card("Before and after", facts([["Before", diff.before.join(", ")], ["After", diff.after.join(", ")],
        ["Gate", diff.passed !== null && (diff.passed ? "passed" : "failed")]]),
      diff.warnings.length > 0 && html("ul", { class: "findings" }, diff.warnings.map((/** @type {string} */ text) => html("li", {}, text))),
      html("button", { "aria-pressed": String(Boolean(state.get("all"))), onclick: () => state.go({ all: state.get("all") ? "" : "1" }) }, "Every percentile and counter")),
      diff.properties.length > 0 && card("Changed elements", table(["element", "property", "before", "after"], diff.properties.map((/** @type {Json} */ change) => [
        change.element, change.name, change.before === null ? unset(change) : change.before, change.after === null ? unset(change) : change.after]))),
      TABLES.map((kind) => changesCard(diff, kind))),
  };
}
