// Memory over time, and the places that hold it.

import { columnChart } from "./chart.js";
import { card, emptyState, facts, html, table } from "./dom.js";
import { count, moment, roughMoment, size } from "./format.js";
import * as state from "./state.js";

/** @typedef {import("./source.js").Json} Json */

const PLACES = 20;

/**
 * @param {Json} pool
 * @param {Json} info
 */
function poolCard(pool, { from_ns: fromNs, to_ns: toNs, types }) {
  const stepNs = (toNs - fromNs) / pool.timeline_bytes.length;
  const columns = pool.timeline_bytes.map((/** @type {number} */ value, /** @type {number} */ i) => (
    { value, title: `${size(value)} at ${moment(fromNs + i * stepNs, stepNs)}` }));
  const places = pool.places.slice(0, PLACES);
  const prefix = pool.kind === "host" ? "mem-" : pool.kind === "gpu" ? "hbm-" : "none";
  const title = pool.kind === "gpu" ? `GPU ${pool.device === null ? "" : pool.device}` : pool.kind === "host" ? "Heap" : "Pinned memory";
  return card(title,
    html("div", { class: "columns" }, columnChart(columns, `peak ${size(pool.peak_bytes)}`, [roughMoment(fromNs), roughMoment(toNs)]), facts([
      ["Allocated", `${size(pool.allocated_bytes)} in ${count(pool.allocations)} blocks`],
      ["Peak", `${size(pool.peak_bytes)} at ${roughMoment(pool.peak_ns)}`],
      ["Left at the end", size(pool.in_use_bytes)],
      ["Failed", pool.failures > 0 && `${count(pool.failures)} requests for ${size(pool.failed_bytes)}`],
      ["Estimated from", pool.sample_interval_bytes > 1 && `one sample in ${size(pool.sample_interval_bytes)}`],
      ["Flame graphs", html("span", { class: "controls" }, types.filter((/** @type {string} */ type) => type.startsWith(prefix))
        .map((/** @type {string} */ type) => html("button", { onclick: () => state.go({ view: "flame", type, zoom: "" }) }, type)))],
    ])),
    table([">at the peak", ">left", ">allocated", ">keeps growing by", "where"], places.map((/** @type {Json} */ place) => [
      size(place.at_peak_bytes), size(place.in_use_bytes), size(place.allocated_bytes), place.growth_bytes ? size(place.growth_bytes) : "",
      html("code", {}, place.functions.join(" ← ")),
    ]), (i) => (places[i].growth_bytes ? "worse" : "")));
}

/** @param {import("./source.js").Source} source */
export function memory({ report, info, part }) {
  if (!report.memory && part) {
    return { element: emptyState("No allocations", "To see which stacks allocate and leak, give the service's rule in the agent's settings this feature:", "ebpf.profile.memory") };
  }
  return {
    element: report.memory ? html("div", { class: "cards" }, report.memory.map((/** @type {Json} */ pool) => poolCard(pool, info)))
      : emptyState("No allocations", "The timeline has each process's resident size. To see which stacks allocate and leak, add --heap or --gpu:",
        "sudo sonde record --heap -- COMMAND"),
  };
}
