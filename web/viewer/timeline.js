// The timeline, with the flame graph of the selected range and the story of a late frame.

import { emptyState, html, note, show } from "./dom.js";
import { FlamePanel } from "./flame_panel.js";
import { count, duration } from "./format.js";
import { explainMiss } from "./late_frames.js";
import { wholeSteps } from "./source.js";
import * as state from "./state.js";
import { drawScene, findInScene, headerHeight, layOutRows, NAMES_PX } from "./timeline_canvas.js";

/** @typedef {import("./source.js").Json} Json */
/** @typedef {import("./source.js").Range} Range */
/** @typedef {import("./source.js").Source} Source */

const SHORTEST_NS = 100;
const DRAG_PX = 4;
const HINT = "Drag to select. Ctrl-wheel or W and S zoom; Shift-drag or A and D pan.";

export class TimelineView {
  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    /** @type {Range} */
    this.whole = [source.info.from_ns, source.info.to_ns];
    /** @type {import("./timeline_canvas.js").Scene} */
    this.scene = { timeline: { tracks: [] }, rows: [], late: [], chosen: undefined, shown: this.whole, selection: state.getRange("range"), top: 0 };
    if (source.part) {
      const { originMs } = source.part;
      this.scene.history = { originMs, gaps: source.part.catalog.gaps().map(([from, to]) => [(from - originMs) * 1e6, (to - originMs) * 1e6]) };
    }
    /** @type {{x: number, ns: number, pans: boolean, hasMoved: boolean} | null} */
    this.drag = null;
    this.isStale = false;
    this.flame = new FlamePanel(source);
    this.canvas = html("canvas", {
      tabindex: 0,
      "aria-label": `Timeline. ${HINT}`,
      onpointerdown: (event) => this.grab(event),
      onpointermove: (event) => this.move(event),
      onpointerup: (event) => this.release(event),
      onwheel: (event) => this.turn(event),
    });
    this.spacer = html("div");
    /** @type {HTMLElement} */
    this.viewport = html("div", { class: "viewport timeline", onscroll: () => this.refresh() }, this.canvas, this.spacer);
    this.status = html("span", { class: "status", id: "item", role: "status" }, HINT);
    this.toolbar = html("div", { class: "toolbar" });
    this.story = html("aside", { id: "why", hidden: true });
    this.element = html("div", { class: "split" }, html("div", { class: "panel" }, this.toolbar, this.viewport),
      html("div", { class: "beside" }, this.flame.element, this.story));
  }

  async load() {
    this.scene.timeline = await this.source.timeline(this.whole, 1, 0, 0);
    if (!this.scene.timeline.tracks.length || this.whole[1] <= this.whole[0]) {
      show(this.element, this.source.part ? emptyState("No counters or spans", "The chart above has the CPU over time. For a machine's counters, choose one host or a longer range.")
        : emptyState("Nothing has a time", "A timeline shows samples, spans, pipeline buffers and counters. To add each thread's state:",
        "sudo sonde record --sched -- COMMAND"));
      return;
    }
    this.showToolbar();
    this.look(state.getRange("window") || this.whole);
    new ResizeObserver(() => this.refresh()).observe(this.viewport);
    await this.flame.load();
    this.scene.late = [...(await this.source.why()).late].sort((a, b) => a.start_ns - b.start_ns);
    this.showToolbar();
    const miss = this.scene.late.find((one) => String(one.start_ns) === state.get("late"));
    if (miss) this.choose(miss, !state.get("window"));
    this.refresh();
  }

  showToolbar() {
    const { late, timeline } = this.scene;
    const leftOut = timeline.tracks.reduce((/** @type {number} */ sum, /** @type {Json} */ track) => sum + track.left_out, 0);
    const button = (/** @type {string} */ text, /** @type {string} */ key) => html("button", { title: `Key: ${key}`, onclick: () => this.press(key) }, text);
    show(this.toolbar, button("Zoom in", "w"), button("Zoom out", "s"), button("All", "0"), button("Select what is shown", "v"),
      late.length > 0 && [button("Previous late", "p"), button("Next late", "n")], this.status,
      !this.source.isServed && timeline.summarised && note(`Summarised to ${duration(timeline.pixel_ns)}; 'sonde serve' shows every event.`),
      timeline.tracks_left_out > 0 && note(`${count(timeline.tracks_left_out)} quiet tracks are left out; --process or --thread shows them.`),
      this.source.part && this.source.report.history.hosts.length > 1 && note("Choose one host to see its machine's counters."),
      leftOut > 0 && note(`${count(leftOut)} deeply nested items are left out.`));
  }

  /** @param {Range} range is moved, or narrowed, into the recording */
  look([from, to]) {
    const length = Math.min(Math.max(to - from, SHORTEST_NS), this.whole[1] - this.whole[0]);
    const start = Math.min(Math.max(from, this.whole[0]), this.whole[1] - length);
    this.scene.shown = [start, Math.min(start + length, this.whole[1])];
    state.set({ window: length < this.whole[1] - this.whole[0] ? state.rangeText(this.scene.shown) : "" });
    this.refresh();
  }

  draw() {
    const { scene } = this;
    scene.rows = layOutRows(scene.timeline.tracks);
    scene.top = this.viewport.scrollTop;
    const last = scene.rows[scene.rows.length - 1];
    this.spacer.style.height = `${Math.max(0, headerHeight(scene.late) + last.y + last.height - this.viewport.clientHeight)}px`;
    drawScene(this.canvas, scene);
  }

  /** Draws what it has at once. A server is then asked for what is in sight, one request at a time. */
  async refresh() {
    this.draw();
    this.isStale = this.source.isServed;
    if (this.viewport.hasAttribute("aria-busy")) return;
    this.viewport.setAttribute("aria-busy", "true");
    try {
      while (this.isStale) {
        this.isStale = false;
        const { rows, top, shown: [from, to] } = this.scene;
        const near = rows.filter((row) => row.y + row.height > top - 200 && row.y < top + this.canvas.clientHeight + 200);
        const wider = /** @type {Range} */ ([Math.max(this.whole[0], from - (to - from) / 4), Math.min(this.whole[1], to + (to - from) / 4)]);
        const width = Math.min(10000, Math.ceil(((wider[1] - wider[0]) / (to - from)) * Math.max(1, this.canvas.clientWidth - NAMES_PX)));
        this.scene.timeline = await this.source.timeline(wider, width, near.length ? near[0].position : 0, near.length);
        this.draw();
      }
    } finally {
      this.viewport.removeAttribute("aria-busy");
    }
  }

  get pixelNs() {
    return (this.scene.shown[1] - this.scene.shown[0]) / (this.canvas.clientWidth - NAMES_PX);
  }

  /** @param {MouseEvent} event */
  timeAt(event) {
    return Math.min(this.scene.shown[0] + Math.max(0, event.offsetX - NAMES_PX) * this.pixelNs, this.scene.shown[1]);
  }

  /** @param {MouseEvent} event */
  findAt(event) {
    return event.offsetX < NAMES_PX ? null : findInScene(this.scene, this.timeAt(event), event.offsetY, 3 * this.pixelNs);
  }

  /**
   * @param {number} factor
   * @param {number} ns stays where it is
   */
  zoom(factor, ns = (this.scene.shown[0] + this.scene.shown[1]) / 2) {
    const [from, to] = this.scene.shown;
    this.look([ns - (ns - from) * factor, ns + (to - ns) * factor]);
  }

  /** @param {number} ns */
  pan(ns) {
    this.look([this.scene.shown[0] + ns, this.scene.shown[1] + ns]);
  }

  /** @param {Range | null} range */
  select(range) {
    state.set({ range: state.rangeText(wholeSteps(this.source, range)), zoom: "" });
    this.scene.selection = state.getRange("range");
    this.draw();
    this.flame.load();
  }

  /**
   * @param {Json | undefined} miss
   * @param {boolean} [goesThere]
   */
  choose(miss, goesThere) {
    this.scene.chosen = miss;
    this.story.hidden = !miss;
    state.set({ late: miss ? String(miss.start_ns) : "" });
    if (!miss) return;
    show(this.story, explainMiss(miss));
    if (goesThere) this.look([miss.start_ns - 2 * miss.duration_ns, miss.start_ns + 3 * miss.duration_ns]);
    this.select([miss.start_ns, miss.start_ns + miss.duration_ns]);
  }

  /** @param {PointerEvent} event */
  grab(event) {
    if (event.button > 1) return;
    this.drag = { x: event.offsetX, ns: this.timeAt(event), pans: event.shiftKey || event.button === 1, hasMoved: false };
    this.canvas.setPointerCapture(event.pointerId);
  }

  /** @param {PointerEvent} event */
  move(event) {
    const { drag } = this;
    if (!drag) {
      const found = this.findAt(event);
      this.canvas.style.cursor = found && found.miss ? "pointer" : "";
      show(this.status, found ? found.text : HINT);
      return;
    }
    drag.hasMoved = drag.hasMoved || Math.abs(event.offsetX - drag.x) > DRAG_PX;
    const ns = this.timeAt(event);
    if (drag.pans) {
      this.pan(drag.ns - ns);
    } else if (drag.hasMoved) {
      this.scene.selection = [Math.min(drag.ns, ns), Math.max(drag.ns, ns)];
      this.draw();
    }
  }

  /** @param {PointerEvent} event */
  release(event) {
    const { drag } = this;
    this.drag = null;
    if (!drag || drag.pans) return;
    const found = drag.hasMoved ? null : this.findAt(event);
    this.choose(found ? found.miss : undefined);
    if (!found || !found.miss) this.select(drag.hasMoved ? this.scene.selection : (found && found.range) || null);
  }

  /** @param {WheelEvent} event */
  turn(event) {
    if (event.ctrlKey || event.metaKey) this.zoom(2 ** (Math.max(-100, Math.min(100, event.deltaY)) / 200), this.timeAt(event));
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan((event.deltaX || event.deltaY) * this.pixelNs);
    else return;
    event.preventDefault();
  }

  /** @param {number} step */
  chooseNext(step) {
    const { late, chosen } = this.scene;
    const position = chosen ? late.indexOf(chosen) + step : Math.min(step, 0);
    if (late.length) this.choose(late[(position + late.length) % late.length], true);
  }

  /** @param {string} key */
  press(key) {
    const { shown, rows } = this.scene;
    /** @type {Record<string, () => void>} */
    const actions = {
      w: () => this.zoom(0.5),
      s: () => this.zoom(2),
      a: () => this.pan((shown[0] - shown[1]) / 5),
      d: () => this.pan((shown[1] - shown[0]) / 5),
      0: () => this.look(this.whole),
      v: () => this.select(shown),
      n: () => this.chooseNext(1),
      p: () => this.chooseNext(-1),
    };
    if (!rows.length || !actions[key]) return this.flame.press(key);
    actions[key]();
    return true;
  }
}
