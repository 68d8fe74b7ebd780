// Numbers as people read them, in the same units as Sonde's text.

import { dayAndTime, lengthText, MINUTE, SECOND } from "./wall_clock.js";

/** @type {number | null} */
let originMs = null;

/**
 * From now on, times in the recording read as the wall clock's.
 * @param {number} ms that clock at the recording's start
 */
export function useWallClock(ms) {
  originMs = ms;
}

/** @param {number} value */
function digits(value) {
  const magnitude = Math.abs(value);
  return value.toFixed(magnitude >= 99.95 ? 0 : magnitude >= 9.995 ? 1 : 2);
}

/**
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let power = 0;
  while (power + 1 < units.length && Math.abs(value) >= step ** (power + 1) * 0.9995) power++;
  return `${power ? digits(value / step ** power) : Number(value.toPrecision(3))} ${units[power]}`;
}

/** @param {number | null} ns */
export function duration(ns) {
  if (ns !== null && originMs !== null && ns >= 2e6 * MINUTE) return lengthText(ns / 1e6);
  return ns === null ? "–" : scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/** @param {number} load how many CPUs were busy */
export function cores(load) {
  return load > 0 && load < 0.0005 ? "<0.1%" : `${(100 * load).toFixed(load < 0.9995 ? 1 : 0)}%`;
}

/** @param {number} bytes */
export function size(bytes) {
  return scaled(bytes, 1024, ["B", "KB", "MB", "GB", "TB"]);
}

/** @param {number | null} value */
export function count(value) {
  return value === null ? "–" : value.toLocaleString("en", { maximumFractionDigits: Math.abs(value) < 100 ? 2 : 0 });
}

/** @param {number | null} share */
export function percent(share) {
  return share === null ? "–" : `${(100 * share).toFixed(1)}%`;
}

/**
 * @param {string} unit a profile's, a figure's or a counter's
 * @param {number | null} value
 */
export function amount(unit, value) {
  if (value === null) return "–";
  if (unit === "nanoseconds" || unit === "ns") return duration(value);
  if (unit === "bytes" || unit === "B") return size(value);
  if (unit === "B/s") return `${size(value)}/s`;
  if (unit === "Hz") return scaled(value, 1000, ["Hz", "kHz", "MHz", "GHz"]);
  return `${count(value)}${unit === "%" || unit === "/s" || !unit ? "" : " "}${unit === "C" ? "°C" : unit}`;
}

/**
 * A time in the recording, with the digits that tell it from one `stepNs` later.
 * @param {number} ns
 * @param {number} stepNs
 */
export function moment(ns, stepNs) {
  if (originMs !== null) return dayAndTime(originMs + ns / 1e6, Math.min(stepNs / 1e6, SECOND));
  return `${(ns / 1e9).toFixed(Math.min(9, Math.max(0, Math.ceil(9 - Math.log10(Math.max(stepNs, 1))))))} s`;
}

/**
 * The same, where three digits will do.
 * @param {number} ns
 */
export function roughMoment(ns) {
  return originMs === null ? duration(ns) : moment(ns, 1e9);
}

/** @param {number | null} change in percent */
export function signedPercent(change) {
  return change === null ? "" : `${change > 0 ? "+" : change < 0 ? "−" : ""}${Math.abs(change).toFixed(1)}%`;
}
