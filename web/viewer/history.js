// The picker of a history: which period and which services the views show.

import { ActivityChart } from "./activity.js";
import { askCatalog, askCatalogAround } from "./catalog.js";
import { emptyState, html, show } from "./dom.js";
import { PeriodForm } from "./period_form.js";
import { ServiceList } from "./services.js";
import { ask, partSource } from "./source.js";
import * as state from "./state.js";
import { DAY, dayAndTime, HOUR, isoText, lengthText, MINUTE, parsePeriod, periodText, SECOND } from "./wall_clock.js";

/** @typedef {import("./wall_clock.js").Period} Period */
/** @typedef {import("./source.js").Json} Json */
/** @typedef {import("./source.js").Labels} Labels */
/** @typedef {import("./source.js").Source} Source */

/** @type {[string, string, number][]} Each one's value in the URL, its title and its length. */
const QUICK_RANGES = [["15m", "15 min", 15 * MINUTE], ["1h", "1 h", HOUR], ["1d", "1 day", DAY], ["7d", "1 week", 7 * DAY], ["all", "All", Infinity]];
const FIRST_RANGE = "1h";
/** Each label's key in the URL, where "process" is the flame graph's own filter. */
const LABEL_KEYS = { host: "host", process: "service", container: "container", pod: "pod" };
/** What counts from the start of the data that is shown, and so means nothing for other data. */
const OFFSETS = { range: "", window: "", late: "" };
const WAIT_FOR_DATA_MS = 3 * SECOND;

/** @type {[string, string][]} */
export const HISTORY_KEYS = [
  ["o, arrows, Enter", "find a service, and choose it"], ["g", "type a time"], ["[, ]", "the range before, or after"],
  ["+, -", "halve or double the range"], ["r", "read the newest data"],
];

/** One instance of a service has every label, though some may be empty. */
function chosenLabels() {
  const isInstance = Boolean(state.get("instance"));
  return Object.fromEntries(Object.entries(LABEL_KEYS).map(([label, key]) => [label, state.get(key)]).filter(([, value]) => value || isInstance));
}

/**
 * The changes to the URL that choose a period.
 * @param {Period} period
 */
export function periodState([from, to]) {
  return { ...OFFSETS, from: isoText(Math.max(0, from)), to: isoText(Math.max(SECOND, to)), last: "" };
}

/**
 * Those that choose services.
 * @param {Labels} labels
 */
export function labelsState(labels) {
  return {
    ...Object.fromEntries(Object.entries(LABEL_KEYS).map(([label, key]) => [key, labels[label] || ""])),
    ...OFFSETS, instance: "container" in labels ? "1" : "", process: "", thread: "", zoom: "", against: "",
  };
}

/** @param {Labels} labels */
export function labelsText({ process, host, container, pod }) {
  return [process || "All services", pod && `in pod ${pod}`, container && !pod && `in container ${container.slice(0, 24)}`, host && `on ${host}`].filter(Boolean).join(" ");
}

export class HistoryPicker {
  /**
   * @param {Json} served the history's name, and the filters that `serve` was given
   * @param {() => void} render shows the page again
   */
  constructor(served, render) {
    this.served = served;
    this.render = render;
    /** @type {{key: string, result: Promise<Source | HTMLElement>} | null} */
    this.opened = null;
    this.openings = 0;
    /** @type {Period | null} */
    this.period = null;
    const choose = (/** @type {Period} */ period) => state.go(periodState(period));
    this.chart = new ActivityChart(choose);
    this.form = new PeriodForm(choose);
    this.services = new ServiceList((labels) => state.go(labelsState(labels)));
    this.quick = QUICK_RANGES.map(([last, title]) => html("button", { title: "Up to the newest data", onclick: () => this.showLast(last) }, title));
    const button = (/** @type {string} */ text, /** @type {string} */ key) => html("button", { title: `Key: ${key}`, onclick: () => this.press(key) }, text);
    this.summary = html("p", { class: "note", id: "choice", role: "status" });
    this.element = html("section", { class: "picker", "aria-label": "Time" },
      html("div", { class: "toolbar" }, html("span", { class: "joined" }, this.quick), this.form.element,
        html("span", { class: "joined" }, button("‹ Earlier", "["), button("Zoom out", "-"), button("Later ›", "]")), button("Refresh", "r")),
      this.chart.element, this.summary);
  }

  /** @param {string} last */
  showLast(last) {
    this.opened = null;
    if (state.get("last") === last) this.refresh();
    else state.go({ ...OFFSETS, from: "", to: "", last });
  }

  refresh() {
    this.opened = null;
    state.set(state.get("last") ? { ...OFFSETS, from: "", to: "" } : OFFSETS);
    this.render();
  }

  /** The source of what the URL chooses, or else what to show in its place. */
  open() {
    if (!this.opened || this.opened.key !== HistoryPicker.key()) this.opened = { key: HistoryPicker.key(), result: this.load(++this.openings) };
    this.chart.draw();
    return this.opened.result;
  }

  static key() {
    return JSON.stringify([state.get("from"), state.get("to"), state.get("last"), chosenLabels()]);
  }

  /**
   * A quick range becomes fixed times in the URL, so that a link shows the same data later.
   * @param {Period} extent
   * @returns {Promise<Period>}
   */
  async findPeriod([start, end]) {
    const typed = parsePeriod(state.get("from"), state.get("to"));
    if (typed) return typed;
    if (!state.get("last") && this.served.has_range) return (await askCatalog(null, {})).period;
    const [last, , lengthMs] = QUICK_RANGES.find(([name]) => name === state.get("last")) || QUICK_RANGES.filter(([name]) => name === FIRST_RANGE)[0];
    /** @type {Period} */
    const period = [Math.max(start, end - lengthMs), end];
    if (!parsePeriod(state.get("from"), state.get("to"))) state.set({ from: isoText(period[0]), to: isoText(period[1]), last });
    if (this.opened) this.opened.key = HistoryPicker.key();
    return period;
  }

  /** @param {number} opening only the latest may change the page */
  async load(opening) {
    const isLatest = () => opening === this.openings;
    const labels = chosenLabels();
    try {
      const { start_unix_ms: start, end_unix_ms: end, reason } = await ask("history");
      if (!isLatest()) return html("div");
      if (start === null) {
        setTimeout(() => isLatest() && this.refresh(), WAIT_FOR_DATA_MS);
        return emptyState("Nothing to show yet", `Sonde says: ${reason} This page keeps looking. To start an agent:`, "sudo sonde agent");
      }
      const period = await this.findPeriod([Math.floor(start / SECOND) * SECOND, Math.ceil(end / SECOND) * SECOND]);
      const catalog = await askCatalogAround(period, labels);
      if (!isLatest()) return html("div");
      this.showChoice(period, catalog, labels);
      const nothing = this.explainNothing(catalog, labels, [start, end]);
      const source = nothing || await partSource(catalog, labels);
      if (isLatest() && !(source instanceof HTMLElement)) this.describe(period, source);
      return source;
    } catch (error) {
      return this.emptyWith("The history cannot be read", /** @type {Error} */ (error).message, "Try again", () => this.refresh());
    }
  }

  /**
   * @param {Period} period
   * @param {import("./catalog.js").Catalog} catalog
   * @param {Labels} labels
   */
  showChoice(period, catalog, labels) {
    this.period = catalog.period;
    this.quick.forEach((button, i) => button.setAttribute("aria-pressed", String(QUICK_RANGES[i][0] === state.get("last"))));
    this.form.show(period);
    this.chart.show(catalog);
    this.services.show(catalog, labels);
    show(this.summary, html("b", {}, labelsText({ ...this.served.labels, ...labels })), ", ", periodText(catalog.period), ".");
  }

  /**
   * Says what was read, which stored steps may make longer or shorter than what was asked for.
   * @param {Period} asked
   * @param {Source} source
   */
  describe(asked, { info, report, part }) {
    if (!part) return;
    const { catalog, labels, originMs } = part;
    /** @type {Period} */
    const read = [originMs + info.from_ns / 1e6, originMs + info.to_ns / 1e6];
    const gapMs = read[1] - read[0] - report.history.covered_ns / 1e6;
    const isCoarser = catalog.longestStepMs > 1.5 * catalog.askedStepMs;
    const isWider = Math.max(asked[0] - read[0], read[1] - asked[1]) > Math.max(10 * SECOND, (asked[1] - asked[0]) / 10);
    show(this.summary, html("b", {}, labelsText({ ...this.served.labels, ...labels })), `, ${periodText(read)} (${lengthText(read[1] - read[0])}), `,
      `${isCoarser ? "stored" : "shown"} in steps of ${lengthText(catalog.longestStepMs)}. `,
      isWider && html("span", { class: "alert" }, "That is more than you asked for: a step cannot be split. "),
      gapMs >= SECOND && `No agent ran for ${lengthText(gapMs)} of it.`);
  }

  /**
   * @param {import("./catalog.js").Catalog} catalog
   * @param {Labels} labels
   * @param {Period} extent
   */
  explainNothing(catalog, labels, extent) {
    if (!catalog.steps.length) {
      return this.emptyWith("Nothing was stored at that time", `The history reaches from ${dayAndTime(extent[0])} to ${dayAndTime(extent[1])}.`,
        "Show all of it", () => this.showLast("all"));
    }
    return !catalog.has(labels) && this.emptyWith(`Nothing of ${labelsText(labels)}`, "It did not run in this range, or no rule of the agent matched it.", "Zoom out", () => this.press("-"));
  }

  /**
   * @param {string} title
   * @param {string} advice
   * @param {string} action
   * @param {() => void} onclick
   */
  emptyWith(title, advice, action, onclick) {
    const element = emptyState(title, advice);
    element.append(html("button", { onclick }, action));
    return element;
  }

  /**
   * @param {number} first the new start, in lengths of the period from its start
   * @param {number} last likewise the end
   */
  move(first, last) {
    if (!this.period) return;
    const [from, to] = this.period;
    const [start, end] = [first, last].map((share) => Math.round((from + share * (to - from)) / SECOND) * SECOND);
    if (start < end) state.go(periodState((this.period = [start, end])));
  }

  /**
   * Gives true if it took the key.
   * @param {string} key
   */
  press(key) {
    /** @type {Record<string, () => void>} */
    const actions = {
      o: () => this.services.search.select(),
      g: () => this.form.fields[0].select(),
      "[": () => this.move(-1, 0),
      "]": () => this.move(1, 2),
      "-": () => this.move(-0.5, 1.5),
      "+": () => this.move(0.25, 0.75),
      r: () => this.refresh(),
    };
    if (actions[key]) actions[key]();
    return Boolean(actions[key]);
  }
}
