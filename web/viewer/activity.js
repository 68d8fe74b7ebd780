// A chart of CPU use over a period, on which a drag chooses a shorter one.

import { drawGap, freshContext, html, show, themeColour } from "./dom.js";
import { cores } from "./format.js";
import { periodText, SECOND, ticks } from "./wall_clock.js";

/** @typedef {import("./wall_clock.js").Period} Period */
/** @typedef {import("./catalog.js").Step} Step */

const AXIS_PX = 18;
const TOP_PX = 16;
const TICK_PX = 100;
const DRAG_PX = 4;

/** @param {Step} step */
function load({ from, to, cpuNs }) {
  return cpuNs / 1e6 / (to - from || 1);
}

/** @param {Step[]} steps */
function highestLoad(steps) {
  return steps.reduce((highest, step) => Math.max(highest, load(step)), 0);
}

export class ActivityChart {
  /** @param {(period: Period) => void} onChoice */
  constructor(onChoice) {
    this.onChoice = onChoice;
    /** @type {import("./catalog.js").Catalog | null} */
    this.catalog = null;
    this.leastTop = 0;
    /** @type {number | null} where a drag began */
    this.grabbedX = null;
    /** @type {Period | null} what releasing the button would choose */
    this.marked = null;
    /** @type {HTMLCanvasElement} */
    this.canvas = html("canvas", {
      role: "img",
      "aria-label": "CPU use over time. Drag to choose a range, or click one step.",
      onpointerdown: (event) => this.grab(event),
      onpointermove: (event) => this.point(event),
      onpointerup: (event) => this.release(event),
      onpointerleave: () => this.mark(null, ""),
      onpointercancel: () => (this.grabbedX = null),
    });
    this.status = html("span", { class: "note" });
    this.element = html("div", { class: "activity" }, this.canvas, this.status);
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /**
   * @param {import("./catalog.js").Catalog} catalog
   * @param {Step[]} others which must fit its scale too
   */
  show(catalog, others = []) {
    this.leastTop = highestLoad(others);
    this.catalog = catalog;
    this.mark(null, "");
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!this.catalog || !width) return;
    const { period: [from, to], steps } = this.catalog;
    const context = freshContext(this.canvas);
    const xOf = (/** @type {number} */ ms) => Math.max(0, Math.min(width, Math.round((width * (ms - from)) / (to - from))));
    const floor = height - AXIS_PX;
    const most = highestLoad(steps);
    drawGap(context, 0, 0, width, floor);
    for (const step of steps) context.clearRect(xOf(step.from), 0, Math.max(1, xOf(step.to) - xOf(step.from)), floor);
    context.fillStyle = `${themeColour("accent").trim()}b0`;
    for (const step of steps) {
      const stepWidth = Math.max(1, xOf(step.to) - xOf(step.from));
      context.fillRect(xOf(step.from), floor, stepWidth > 5 ? stepWidth - 1 : stepWidth, -Math.max(1, ((floor - TOP_PX) * load(step)) / (Math.max(most, this.leastTop) || 1)));
    }
    context.fillStyle = themeColour("faint");
    if (steps.length) context.fillText(`CPU, up to ${cores(most)} of a core`, 4, TOP_PX / 2 + 1);
    for (const [ms, label] of ticks([from, to], (TICK_PX * (to - from)) / width)) {
      context.fillRect(xOf(ms), floor, 1, AXIS_PX - 4);
      if (xOf(ms) + 4 + context.measureText(label).width < width) context.fillText(label, xOf(ms) + 4, floor + AXIS_PX / 2 + 1);
    }
    context.fillStyle = `${themeColour("text").trim()}28`;
    if (this.marked) context.fillRect(xOf(this.marked[0]), 0, Math.max(1, xOf(this.marked[1]) - xOf(this.marked[0])), floor);
  }

  /**
   * @param {Period | null} period
   * @param {string} text
   */
  mark(period, text) {
    this.marked = period;
    show(this.status, text);
    this.draw();
  }

  /** @param {PointerEvent} event */
  grab(event) {
    if (event.button) return;
    this.grabbedX = event.offsetX;
    this.canvas.setPointerCapture(event.pointerId);
  }

  /**
   * Marks the whole steps from where a drag began to the pointer.
   * @param {PointerEvent} event
   */
  point({ offsetX }) {
    if (!this.catalog) return;
    const { period: [from, to], steps } = this.catalog;
    const otherX = this.grabbedX !== null && Math.abs(offsetX - this.grabbedX) > DRAG_PX ? this.grabbedX : offsetX;
    const [first, last] = [offsetX, otherX].sort((a, b) => a - b).map((x) => from + ((to - from) * x) / this.canvas.clientWidth);
    const touched = steps.filter((step) => step.to > first && step.from <= last);
    if (!touched.length) return this.mark(null, "No agent ran then");
    /** @type {Period} */
    const period = [Math.floor(touched[0].from / SECOND) * SECOND, Math.ceil(touched[touched.length - 1].to / SECOND) * SECOND];
    const sum = (/** @type {(step: Step) => number} */ valueOf) => touched.reduce((total, step) => total + valueOf(step), 0);
    return this.mark(period, `${periodText(period)}: ${cores(sum((step) => step.cpuNs) / 1e6 / sum((step) => step.to - step.from))}`);
  }

  /** @param {PointerEvent} event */
  release(event) {
    if (this.grabbedX === null) return;
    this.point(event);
    this.grabbedX = null;
    if (this.marked) this.onChoice(this.marked);
  }
}
