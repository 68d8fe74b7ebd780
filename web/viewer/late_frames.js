// What `sonde why` says: of one late frame, and of all.

import { bar, card, html, note, table } from "./dom.js";
import { count, duration, moment } from "./format.js";
import * as state from "./state.js";

/** @typedef {import("./source.js").Json} Json */

const FRAMES_SHOWN = 12;

/** @param {string[]} stack root first */
function stackDetails(stack) {
  return stack.length > 0 && html("details", {}, html("summary", {}, "Stack"),
    html("pre", {}, stack.slice(-FRAMES_SHOWN * 4).reverse().join("\n")));
}

/** @param {Json} miss */
export function explainMiss(miss) {
  const what = miss.kind === "late-start" ? "started" : miss.open ? "had not ended, and was" : "was";
  return [
    html("h2", {}, `${miss.span} ${what} ${duration(miss.late_by_ns)} late`),
    note(`At ${moment(miss.start_ns, 1e5)}, ${duration(miss.duration_ns)} on ${miss.thread} (${miss.tid})`),
    ...miss.parts.map((/** @type {Json} */ part, /** @type {number} */ i) => html("div", { class: i ? "part" : "part main" },
      bar(part.ns / miss.duration_ns, `${duration(part.ns)}, usually ${duration(part.usual_ns)}`),
      html("p", {}, html("b", {}, part.cause), " ", part.summary),
      part.hint && note(part.hint),
      part.meanwhile && note(`Meanwhile: ${part.meanwhile.summary}`),
      stackDetails(part.stack))),
  ];
}

/**
 * @param {Json} why
 * @param {Json} span
 */
function spanSummary(why, span) {
  const limit = span.deadline_ns ? `deadline ${duration(span.deadline_ns)}` : `no deadline; outliers are above ${duration(span.outlier_above_ns)}`;
  /** @type {(group: Json) => Json | undefined} */
  const worstOf = (group) => why.late.find((/** @type {Json} */ miss) => miss.span === span.name && miss.cause === group.cause
    && miss.kind === group.kind && miss.culprit.startsWith(group.culprit.split(" (tid")[0]));
  return [
    html("h3", {}, `${span.name}: ${count(span.late)} of ${count(span.total)} late (${limit})`),
    table([">count", "cause", "culprit", ">worst", "next step", ""], span.groups.slice(0, FRAMES_SHOWN).map((/** @type {Json} */ group) => {
      const worst = worstOf(group);
      return [count(group.count), group.cause, group.culprit, duration(group.worst_late_by_ns), group.next_step,
        worst && html("button", { onclick: () => state.go({ view: "timeline", late: String(worst.start_ns), window: "" }) }, "Show")];
    })),
  ];
}

/**
 * A history knows how many spans were late, but not why.
 * @param {Json} report
 */
export function missedDeadlinesCard({ spans = [] }) {
  const rows = spans.filter((/** @type {Json} */ span) => span.late).slice(0, FRAMES_SHOWN).map((/** @type {Json} */ span) => [
    span.name, count(span.late), count(span.count), duration(span.deadline_ns), duration(span.max_ns),
    html("button", { onclick: () => state.go({ view: "timeline" }) }, "When")]);
  return rows.length > 0 && card("Missed deadlines", table(["span", ">late", ">of", ">deadline", ">longest", ""], rows),
    note("An agent keeps no causes. 'sonde record --sched -p PID' and 'sonde why' find them."));
}

/** @param {Json} why */
export function lateFramesCard(why) {
  const spans = why.spans.filter((/** @type {Json} */ span) => span.late);
  return spans.length > 0 && card("Late frames", spans.slice(0, FRAMES_SHOWN).flatMap((/** @type {Json} */ span) => spanSummary(why, span)),
    why.late.length < why.late_count && note(`The timeline marks the worst ${count(why.late.length)} of ${count(why.late_count)}.`),
    why.notes.map((/** @type {string} */ text) => note(text)));
}
