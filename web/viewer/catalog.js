// What a history holds in one period: its services, its CPU time by step, and its gaps.

import { ask } from "./source.js";
import { HOUR, isoText } from "./wall_clock.js";

/** @typedef {import("./wall_clock.js").Period} Period */
/** @typedef {import("./source.js").Json} Json */
/** @typedef {import("./source.js").Labels} Labels */
/** @typedef {{from: number, to: number, cpuNs: number}} Step */

/** A pause between two windows of one agent is no gap. */
const SHORTEST_GAP_MS = 1000;

export class Catalog {
  /**
   * @param {Json} answer
   * @param {Period | null} asked which may reach past the ends of the history, as the answer's does not
   */
  constructor(answer, asked) {
    /** @type {Period} */
    this.period = asked || [answer.from_unix_ms, answer.to_unix_ms];
    this.askedStepMs = answer.step_ns / 1e6;
    /** @type {Json[]} */
    this.services = answer.services;
    /** @type {Step[]} */
    this.steps = answer.steps.map((/** @type {Json} */ step) => (
      { from: step.time_unix_ms, to: step.time_unix_ms + step.interval_ns / 1e6, cpuNs: step.cpu_ns }));
    this.coveredMs = this.steps.reduce((sum, step) => sum + step.to - step.from, 0);
    this.longestStepMs = this.steps.reduce((most, step) => Math.max(most, step.to - step.from), 0);
  }

  /** @param {Labels} labels */
  has(labels) {
    const pairs = Object.entries(labels);
    return !pairs.length || this.services.some((service) => pairs.every(([label, value]) => service[label] === value));
  }

  /**
   * When, between its first step and its last, no agent ran.
   * @returns {Period[]}
   */
  gaps() {
    return this.steps.slice(1).map((step, i) => /** @type {Period} */ ([this.steps[i].to, step.from])).filter(([from, to]) => to - from >= SHORTEST_GAP_MS);
  }
}

/**
 * @param {Period | null} period null for the one that `serve` was given
 * @param {Labels} labels
 * @param {Record<string, string>} more parameters
 */
export async function askCatalog(period, labels, more = {}) {
  return new Catalog(await ask("catalog", { ...labels, ...more, ...(period && { from: isoText(period[0]), to: isoText(period[1]) }) }), period);
}

/**
 * The catalog of a period; or, if that lies within one stored step, of that step. Older data has
 * long steps, and a period takes only those whose middle it holds.
 * @param {Period} period
 * @param {Labels} labels
 */
export async function askCatalogAround(period, labels) {
  const catalog = await askCatalog(period, labels);
  const [from, to] = period;
  if (catalog.steps.length || to - from > HOUR) return catalog;
  const around = await askCatalog([from - HOUR, to + HOUR], labels, { step: "1s" });
  const touched = around.steps.filter((step) => step.from < to && step.to > from);
  return touched.length ? askCatalog([touched[0].from, Math.ceil(touched[touched.length - 1].to)], labels) : catalog;
}
