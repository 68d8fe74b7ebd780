// Draws tracks against time, and says what is at a point. It holds no state of the view's.

import { drawGap, drawLabel, freshContext, hashOf, themeColour } from "./dom.js";
import { amount, count, duration, moment } from "./format.js";
import { ticks } from "./wall_clock.js";

/** @typedef {import("./source.js").Json} Json */
/** @typedef {import("./source.js").Range} Range */
/** @typedef {{track: Json, position: number, y: number, height: number, startsGroup: boolean}} Row */

/**
 * @typedef {object} Scene
 * @property {Json} timeline
 * @property {Row[]} rows
 * @property {Json[]} late
 * @property {Json | undefined} chosen one of those
 * @property {Range} shown
 * @property {Range | null} selection
 * @property {number} top how far it is scrolled
 * @property {{originMs: number, gaps: Range[]}} [history] its wall clock at 0, and when no agent ran
 */

export const NAMES_PX = 210;
const AXIS_PX = 22;
const LATE_PX = 20;
const GROUP_PX = 20;
const LANE_PX = 17;
const COUNTER_PX = 36;
/** Items and points are flat lists, with four numbers for each. */
const STRIDE = 4;

/** @type {Record<string, string>} Others are ways of waiting for a CPU. */
const STATE_COLOURS = {
  running: "#5cb870", sleeping: "#8892a033", "off-cpu": "#8892a033", uninterruptible: "#b58be0", "io-wait": "#5aa0e6", unknown: "#8892a0",
};

/** @param {Json[]} late */
export function headerHeight(late) {
  return AXIS_PX + (late.length ? LATE_PX : 0);
}

/**
 * @param {Json[]} tracks
 * @returns {Row[]}
 */
export function layOutRows(tracks) {
  let y = 0;
  return tracks.map((track, position) => {
    const startsGroup = !position || tracks[position - 1].group !== track.group;
    const height = track.kind === "counter" ? COUNTER_PX : track.lane_count * LANE_PX + 2;
    y += (startsGroup ? GROUP_PX : 0) + height;
    return { track, position, y: y - height, height, startsGroup };
  });
}

/**
 * The position in a flat list of the last entry from `low` on that starts by that time; or `low`.
 * @param {number[]} list
 * @param {number} ns
 */
function lastStartingBy(list, ns, low = 0) {
  let [first, end] = [low / STRIDE + 1, list.length / STRIDE];
  while (first < end) {
    const middle = (first + end) >> 1;
    if (list[middle * STRIDE] <= ns) first = middle + 1;
    else end = middle;
  }
  return (first - 1) * STRIDE;
}

/**
 * @param {string} kind
 * @param {string} label
 */
function itemColour(kind, label) {
  return kind === "states" ? STATE_COLOURS[label] || "#f0a43c" : `hsl(${Math.floor(40 + 280 * hashOf(label))}, 55%, 70%)`;
}

/** One drawing of a scene. */
class Painter {
  /**
   * @param {HTMLCanvasElement} canvas
   * @param {Scene} scene
   */
  constructor(canvas, scene) {
    this.context = freshContext(canvas);
    this.scene = scene;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    this.pixelNs = (scene.shown[1] - scene.shown[0]) / Math.max(1, this.width - NAMES_PX);
    this.colours = Object.fromEntries(["text", "faint", "line", "surface", "accent", "alert"].map((name) => [name, themeColour(name)]));
  }

  /** @param {number} ns */
  xOf(ns) {
    return Math.max(NAMES_PX, Math.min(this.width, NAMES_PX + (ns - this.scene.shown[0]) / this.pixelNs));
  }

  /**
   * @param {string} kind
   * @param {number[]} items
   * @param {number} y
   */
  lane(kind, items, y) {
    const { context, scene: { shown, timeline } } = this;
    for (let at = lastStartingBy(items, shown[0]); at < items.length && items[at] <= shown[1];) {
      const [start, length, number, merged] = items.slice(at, at + STRIDE);
      const label = timeline.labels[number];
      const x = this.xOf(start);
      const width = this.xOf(start + length) - x;
      if (start + length >= shown[0]) {
        context.fillStyle = itemColour(kind, label);
        context.fillRect(x, y, width > 3 ? width - 0.6 : Math.max(width, 1), LANE_PX - 1);
        context.fillStyle = kind === "states" && label === "sleeping" ? this.colours.faint : "#15181e";
        if (width > 20) drawLabel(context, merged > 1 ? `${merged} × …` : label, x, y + LANE_PX / 2, width);
      }
      at = Math.max(at + STRIDE, lastStartingBy(items, start + this.pixelNs, at));
    }
  }

  /**
   * Each pixel is filled up to its highest value.
   * @param {Json} track
   * @param {number} y
   */
  counter(track, y) {
    const { context, scene: { shown } } = this;
    /** @type {number[]} */
    const points = track.points;
    const highs = new Float64Array(Math.ceil(this.width) + 1).fill(NaN);
    let [least, most] = [0, track.unit === "%" ? 100 : 0];
    for (let at = lastStartingBy(points, shown[0]); at < points.length && points[at] <= shown[1]; at += STRIDE) {
      const x = Math.floor(this.xOf(points[at]));
      const high = points[at] < shown[0] ? points[at + 3] : points[at + 2];
      highs[x] = highs[x] > high ? highs[x] : high;
      highs.fill(points[at + 3], x + 1, Math.ceil(this.xOf(at + STRIDE < points.length ? points[at + STRIDE] : Infinity)));
      [least, most] = [Math.min(least, points[at + 1]), Math.max(most, high)];
    }
    const scale = (COUNTER_PX - 4) / (most - least || 1);
    context.fillStyle = `${this.colours.accent.trim()}77`;
    highs.forEach((value, x) => value > least && context.fillRect(x, y + COUNTER_PX - 2, 1, (least - value) * scale));
    context.fillStyle = this.colours.faint;
    context.fillText(amount(track.unit, most), NAMES_PX + 4, y + 8);
  }

  /**
   * @param {Row} row
   * @param {number} y
   */
  row({ track, startsGroup }, y) {
    const { context } = this;
    if (startsGroup) {
      context.fillStyle = this.colours.line;
      context.fillRect(0, y - GROUP_PX, this.width, 1);
      context.fillStyle = this.colours.text;
      drawLabel(context, track.group, 2, y - GROUP_PX / 2 + 1, this.width);
    }
    context.fillStyle = this.colours.faint;
    drawLabel(context, track.name, 10, y + LANE_PX / 2, NAMES_PX - 10);
    if (track.points) this.counter(track, y);
    (track.lanes || []).forEach((/** @type {number[]} */ items, /** @type {number} */ lane) => this.lane(track.kind, items, y + lane * LANE_PX));
  }

  /** @returns {[number, string][]} round times, with their labels */
  ticks() {
    const { shown, history } = this.scene;
    const gapNs = this.pixelNs * 110;
    if (history) {
      return ticks([history.originMs + shown[0] / 1e6, history.originMs + shown[1] / 1e6], gapNs / 1e6).map(([ms, label]) => [(ms - history.originMs) * 1e6, label]);
    }
    const power = 10 ** Math.floor(Math.log10(Math.max(1, gapNs)));
    const stepNs = power * ([1, 2, 5].find((factor) => factor * power >= gapNs) || 10);
    /** @type {[number, string][]} */
    const found = [];
    for (let ns = Math.ceil(shown[0] / stepNs) * stepNs; ns <= shown[1]; ns += stepNs) found.push([ns, moment(ns, stepNs)]);
    return found;
  }

  header() {
    const { context, scene: { shown, late, chosen } } = this;
    context.fillStyle = this.colours.surface;
    context.fillRect(0, 0, this.width, headerHeight(late));
    context.fillStyle = this.colours.faint;
    for (const [ns, label] of this.ticks()) {
      context.fillRect(this.xOf(ns), 4, 1, AXIS_PX - 6);
      context.fillText(label, this.xOf(ns) + 4, AXIS_PX / 2);
    }
    if (late.length) context.fillText("Late", 5, AXIS_PX + LATE_PX / 2);
    for (const miss of late) {
      if (miss.start_ns > shown[1] || miss.start_ns + miss.duration_ns < shown[0]) continue;
      const x = this.xOf(miss.start_ns);
      const width = Math.max(3, this.xOf(miss.start_ns + miss.duration_ns) - x);
      context.fillStyle = miss === chosen ? this.colours.accent : this.colours.alert;
      context.fillRect(x, AXIS_PX + 1, width, LATE_PX - 3);
      context.fillStyle = this.colours.surface;
      drawLabel(context, `${miss.span}: ${miss.cause}`, x, AXIS_PX + LATE_PX / 2, width);
    }
  }

  paint() {
    const { rows, top, late, selection, history } = this.scene;
    for (const row of rows) {
      const y = headerHeight(late) + row.y - top;
      if (y + row.height > 0 && y - GROUP_PX < this.height) this.row(row, y);
    }
    for (const [from, to] of history ? history.gaps : []) drawGap(this.context, this.xOf(from), 0, this.xOf(to) - this.xOf(from), this.height);
    this.header();
    if (!selection) return;
    const [left, right] = selection.map((ns) => this.xOf(ns));
    this.context.fillStyle = `${this.colours.accent.trim()}2a`;
    this.context.fillRect(left, 0, right - left, this.height);
    this.context.fillStyle = this.colours.accent;
    for (const x of [left, right]) if (x > NAMES_PX && x < this.width) this.context.fillRect(x, 0, 1, this.height);
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Scene} scene
 */
export function drawScene(canvas, scene) {
  new Painter(canvas, scene).paint();
}

/**
 * What is at a time and height, give or take `slackNs`.
 * @param {Scene} scene
 * @param {number} ns
 * @param {number} y
 * @param {number} slackNs
 * @returns {{text: string, miss?: Json, range?: Range} | null}
 */
export function findInScene({ timeline, rows, late, top, history }, ns, y, slackNs) {
  const covers = (/** @type {number} */ start, /** @type {number} */ length) => ns >= start - slackNs && ns <= start + length + slackNs;
  if (y < headerHeight(late)) {
    const miss = late.find((one) => covers(one.start_ns, one.duration_ns));
    return miss ? { text: `${miss.span} was ${duration(miss.late_by_ns)} late: ${miss.cause}, ${miss.culprit}`, miss } : null;
  }
  if (history && history.gaps.some(([from, to]) => ns >= from && ns < to)) return { text: "No agent ran then" };
  const offset = y - headerHeight(late) + top;
  const row = rows.find((one) => offset >= one.y && offset < one.y + one.height);
  const list = row && (row.track.points || (row.track.lanes || [])[Math.floor((offset - row.y) / LANE_PX)]);
  if (!row || !list || !list.length) return null;
  const at = lastStartingBy(list, ns);
  const [start, length, number, merged] = list.slice(at, at + STRIDE);
  if (row.track.points) return start > ns ? null : { text: `${row.track.name}: ${amount(row.track.unit, list[at + 2])}` };
  if (!covers(start, length)) return null;
  const label = timeline.labels[number];
  return {
    text: `${merged > 1 ? `${count(merged)} items, such as ` : ""}${label}: ${duration(length)} from ${moment(start, length / 10)}`,
    range: [start, start + Math.max(length, 1)],
    miss: late.find((one) => one.span === label && one.start_ns === start),
  };
}
