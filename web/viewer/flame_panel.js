// A flame graph with its controls: the profile type, filters, search, and ways of looking at it.

import { choice, emptyState, html, note, show } from "./dom.js";
import { changeColour, FlameCanvas, kindColour } from "./flame_canvas.js";
import { Shape, Tree, Weighed } from "./flame_tree.js";
import { amount, duration, moment, percent, signedPercent } from "./format.js";
import * as state from "./state.js";

/** @typedef {import("./flame_tree.js").Frame} Frame */
/** @typedef {import("./source.js").Json} Json */
/** @typedef {import("./source.js").Source} Source */

/** @type {WeakMap<Json, Shape>} */
const shapes = new WeakMap();

/**
 * Text in any letter case, or a regular expression between slashes.
 * @param {string} search
 * @returns {(name: string) => boolean}
 */
function matcher(search) {
  try {
    if (/^\/.+\/$/.test(search)) {
      const pattern = new RegExp(search.slice(1, -1));
      return (name) => pattern.test(name);
    }
  } catch (error) {
    // It is being typed; until it is whole, it is text.
  }
  const text = search.toLowerCase();
  return (name) => name.toLowerCase().includes(text);
}

/** @param {Json} profile */
function legend(profile) {
  const swatches = profile.weights.before
    ? [["costs more", changeColour(1, 2)], ["the same", changeColour(1, 1)], ["costs less", changeColour(2, 1)]]
    : [...new Set(profile.functions.kind)].filter((kind) => kind !== "marker").map((kind) => [kind, kindColour(kind)]);
  return swatches.map(([name, colour]) => html("span", { class: "swatch" }, html("i", { style: `background: ${colour}` }), name));
}

export class FlamePanel {
  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    this.loads = 0;
    /** @type {{weighed: Weighed, tree: Tree, matches: Uint8Array | null} | null} */
    this.shown = null;
    this.graph = new FlameCanvas((frame) => this.zoom(frame), (frame) => this.describe(frame));
    this.choices = html("span", { class: "controls" });
    /** @type {HTMLInputElement} */
    this.search = html("input", {
      type: "search", placeholder: "Search  /", "aria-label": "Search functions", value: state.get("search"),
      oninput: () => this.change({ search: this.search.value }, () => this.mark()),
    });
    this.matched = html("span", { class: "note", id: "matched" });
    this.notes = html("div");
    this.legend = html("span", { class: "legend" });
    this.status = html("span", { class: "status", id: "frame", role: "status" });
    this.element = html("div", { class: "panel" }, html("div", { class: "toolbar" }, this.choices, this.search, this.matched),
      this.notes, this.graph.element, html("div", { class: "footer" }, this.status, this.legend));
    if (!source.info.types.length) {
      show(this.element, source.part ? emptyState("No stacks", "Nothing that the agent profiles ran in this range. To see which processes those are:", "sudo sonde agent --check")
        : emptyState("No stacks", "This recording has no samples, waits or allocations. To sample the CPU:", "sudo sonde record -- COMMAND"));
    }
  }

  get range() {
    return this.source.diff ? null : state.getRange("range");
  }

  /**
   * @param {Record<string, string>} changes to the URL
   * @param {() => void} [update] what follows from them
   */
  change(changes, update = () => this.load()) {
    state.set(changes);
    update();
  }

  /** Shows all that the URL says. */
  async load() {
    const { types } = this.source.info;
    const load = ++this.loads;
    if (!types.length) return;
    const type = types.includes(state.get("type")) ? state.get("type") : types[0];
    const profile = await this.source.profile(type, this.range);
    if (load !== this.loads) return;
    const shape = shapes.get(profile) || new Shape(profile);
    shapes.set(profile, shape);
    const [process, thread] = [state.get("process"), state.get("thread")];
    const threads = (process || thread) && !this.source.diff
      ? profile.threads.map((/** @type {Json} */ one) => (!process || one.process === process) && (!thread || one.name === thread)) : null;
    const weighed = new Weighed(shape, threads, this.range);
    const focus = shape.names.lastIndexOf(state.get("function"));
    this.shown = { weighed, tree: new Tree(weighed, state.get("show") === "callers", focus), matches: null };
    this.showControls(profile, focus >= 0);
    this.showNotes(profile, this.shown.tree.root.total);
    show(this.legend, legend(profile));
    this.mark();
    this.graph.canvas.dataset.total = String(this.shown.tree.root.total);
  }

  /**
   * @param {Json} profile
   * @param {boolean} hasFocus
   */
  showControls(profile, hasFocus) {
    /** @type {Json[]} */
    const threads = profile.threads;
    const process = state.get("process");
    /** @type {(key: string, all: string, names: string[]) => false | HTMLElement} */
    const filter = (key, all, names) => {
      const known = [...new Set([...names, state.get(key)])].filter(Boolean).sort();
      return !this.source.diff && (known.length > 1 || Boolean(state.get(key))) && choice(key, [["", all], ...known.map((name) => /** @type {[string, string]} */ ([name, name]))],
        state.get(key), (value) => this.change({ thread: "", [key]: value, zoom: "" }));
    };
    const goesUp = state.get("show") === "callers";
    const focused = document.activeElement && this.choices.contains(document.activeElement)
      ? [...this.choices.children].indexOf(document.activeElement) : -1;
    show(this.choices,
      this.source.info.types.length > 1 && choice("Profile type", this.source.info.types.map((/** @type {string} */ type) => [type, type]),
        profile.type, (type) => this.change({ type, zoom: "" })),
      filter("process", "All processes", threads.map((one) => one.process)),
      filter("thread", "All threads", threads.filter((one) => !process || one.process === process).map((one) => one.name)),
      html("button", { "aria-pressed": String(goesUp && !hasFocus), onclick: () => this.invert() }, "Invert"),
      html("button", { "aria-pressed": String(goesUp && hasFocus), title: "Of the selected function, wherever it is", onclick: () => this.focus("callers") }, "Callers"),
      html("button", { "aria-pressed": String(!goesUp && hasFocus), title: "Of the selected function, wherever it is", onclick: () => this.focus("") }, "Callees"),
      html("button", { onclick: () => this.reset() }, "Reset"));
    if (focused >= 0) /** @type {HTMLElement} */ (this.choices.children[Math.min(focused, this.choices.children.length - 1)]).focus();
  }

  /**
   * @param {Json} profile
   * @param {number} total
   */
  showNotes(profile, total) {
    const { range } = this;
    const length = range ? range[1] - range[0] : 0;
    const applies = this.source.isServed || profile.bucket_ns;
    show(this.notes,
      range && note(`From ${moment(range[0], length / 100)} to ${moment(range[1], length / 100)} (${duration(length)}). `,
        !applies && "This profile covers the whole recording: 'sonde serve' or --from and --to can narrow it. ",
        profile.bucket_ns > length / 100 && `This file has times only to the nearest ${duration(profile.bucket_ns)}. `,
        html("button", { onclick: () => state.go({ range: "" }) }, this.source.part ? "Whole range" : "Whole recording")),
      profile.summarised && note("The lightest branches are summarised as […]. Self weights are kept, but the totals of rare callers are too low."),
      !total && note("Nothing matches. Widen the range of time, or choose all processes and threads."));
  }

  mark() {
    if (!this.shown) return;
    const { weighed } = this.shown;
    const search = state.get("search");
    const isMatch = matcher(search);
    const matches = search ? Uint8Array.from(weighed.shape.names.map((name) => Number(isMatch(name)))) : null;
    this.shown.matches = matches;
    show(this.matched, matches && weighed.totals[0] > 0
      && `${percent(weighed.sumOf(weighed.shape.outermost((name) => matches[name] > 0)) / weighed.totals[0])} matched`);
    this.redraw();
  }

  redraw() {
    if (!this.shown) return;
    const { tree, matches } = this.shown;
    this.graph.show(tree, tree.find(state.get("zoom").split("\n")), matches);
  }

  /** @param {Frame} frame */
  zoom(frame) {
    if (this.shown) this.change({ zoom: this.shown.tree.pathTo(frame).join("\n") }, () => this.redraw());
  }

  invert() {
    this.change({ show: state.get("show") && !state.get("function") ? "" : "callers", function: "", zoom: "" });
  }

  /** @param {string} direction "callers", or "" for callees */
  focus(direction) {
    const { view } = this.graph;
    if (!view) return;
    if (view.selected.parent || state.get("function")) this.change({ show: direction, function: view.tree.shape.names[view.selected.name], zoom: "" });
    else show(this.status, "First click a frame, or move to one with the arrow keys.");
  }

  reset() {
    this.search.value = "";
    this.change({ show: "", function: "", zoom: "", search: "" });
  }

  /** @param {Frame} frame */
  describe(frame) {
    if (!this.shown) return;
    const { weighed, tree } = this.shown;
    const { profile, names } = weighed.shape;
    const self = frame.origins ? 0 : frame.nodes.reduce((sum, node) => sum + weighed.selves[node], 0);
    const change = frame.before ? `${signedPercent((100 * frame.total) / frame.before - 100)} from ${amount(profile.unit, frame.before)}` : "new";
    show(this.status, html("b", {}, amount(profile.unit, frame.total)), ` ${percent(frame.total / (weighed.totals[0] || 1))}`,
      self > 0 && `, self ${amount(profile.unit, self)}`, profile.weights.before && `, ${change}`, " ", html("code", {}, names[frame.name]),
      frame === tree.root && state.get("function") && (frame.origins ? " and its callers" : " and its callees"));
  }

  /**
   * Gives true if it took the key.
   * @param {string} key
   */
  press(key) {
    /** @type {Record<string, () => void>} */
    const actions = {
      "/": () => this.search.focus(),
      f: () => this.graph.canvas.focus(),
      i: () => this.invert(),
      c: () => this.focus("callers"),
      e: () => this.focus(""),
      Escape: () => (state.get("zoom") ? this.change({ zoom: "" }, () => this.redraw()) : this.reset()),
    };
    if (actions[key]) actions[key]();
    return Boolean(actions[key]);
  }
}
