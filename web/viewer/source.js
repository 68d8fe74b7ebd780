// Where the data comes from: the page itself, or the server that sent the page. docs/api.md
// describes each object.

import { isoText } from "./wall_clock.js";

/** @typedef {Record<string, any>} Json */
/** @typedef {[number, number]} Range from and to, in nanoseconds since the recording's start */
/** @typedef {Record<string, string>} Labels the API's filters that choose among a history's services */
/** @typedef {{catalog: import("./catalog.js").Catalog, labels: Labels, originMs: number}} Part `originMs` is the wall clock at its start */

/**
 * @typedef {object} Source
 * @property {boolean} isServed
 * @property {Json} info
 * @property {Json} report
 * @property {Json | undefined} diff
 * @property {Part} [part] which of a history it is
 * @property {(type: string, range: Range | null) => Promise<Json>} profile if it has times, the
 *     range is yet to be applied
 * @property {(range: Range, width: number, first: number, count: number) => Promise<Json>} timeline
 * @property {() => Promise<Json>} why
 */

/**
 * @param {Json} data
 * @returns {Source}
 */
export function embeddedSource(data) {
  return {
    isServed: false,
    info: data.info || { title: "Before and after", types: ["difference"] },
    report: data.report,
    diff: data.diff,
    profile: async (type) => data.profile || data.profiles.find((/** @type {Json} */ one) => one.type === type),
    timeline: async () => data.timeline,
    why: async () => data.why,
  };
}

/**
 * @param {string} route
 * @param {Record<string, string | number>} parameters
 * @returns {Promise<Json>}
 */
export async function ask(route, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).map(([key, value]) => [key, String(value)]));
  const token = new URLSearchParams(location.search).get("token");
  const response = await fetch(`api/v1/${route}?${query}`, { headers: { Authorization: `Bearer ${token}` } })
    .catch(() => Promise.reject(new Error("The server does not answer. Is 'sonde serve' still running?")));
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/**
 * @param {Record<string, string>} filters
 * @returns {Promise<Source>}
 */
export async function servedSource(filters = {}) {
  const [info, report] = await Promise.all([ask("info", filters), ask("report", { ...filters, limit: 500 })]);
  /** @type {Promise<Json> | undefined} */
  let why;
  return {
    isServed: true,
    info,
    report,
    diff: undefined,
    profile: (type, range) => ask("profile", { ...filters, type, ...(range && { from: `${range[0]}ns`, to: `${range[1]}ns` }) }),
    timeline: (range, width, first, count) => ask("timeline", {
      ...filters, from_ns: Math.floor(range[0]), to_ns: Math.ceil(range[1]), width, first_track: first, track_count: count,
    }),
    why: () => (why = why || ask("why", filters)),
  };
}

/**
 * One period of a history. A range within it is read afresh.
 * @param {import("./catalog.js").Catalog} catalog
 * @param {Labels} labels
 * @returns {Promise<Source>}
 */
export async function partSource(catalog, labels) {
  const filtersOf = (/** @type {number[]} */ [from, to]) => ({ ...labels, from: isoText(from), to: isoText(Math.ceil(to)) });
  const source = await servedSource(filtersOf(catalog.period));
  const originMs = Number(source.report.history.origin_realtime_ns.slice(0, -6));
  return {
    ...source,
    part: { catalog, labels, originMs },
    profile: (type, range) => ask("profile", { ...filtersOf(range ? range.map((ns) => originMs + ns / 1e6) : catalog.period), type }),
  };
}

/**
 * The range widened to a history's whole steps, since no step can be split; null if it touches none.
 * @param {Source} source
 * @param {Range | null} range
 * @returns {Range | null}
 */
export function wholeSteps({ part }, range) {
  if (!part || !range) return range;
  const [from, to] = range.map((ns) => part.originMs + ns / 1e6);
  const touched = part.catalog.steps.filter((step) => step.to > from && step.from < to);
  const offsetNs = (/** @type {number} */ ms) => Math.max(0, (ms - part.originMs) * 1e6);
  return touched.length ? [offsetNs(touched[0].from), offsetNs(touched[touched.length - 1].to)] : null;
}
