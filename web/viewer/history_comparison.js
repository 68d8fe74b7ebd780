// Compares the chosen period of a history with another.

import { ActivityChart } from "./activity.js";
import { askCatalogAround } from "./catalog.js";
import { comparison } from "./comparison.js";
import { choice, emptyState, html, note, show } from "./dom.js";
import { FlamePanel } from "./flame_panel.js";
import { labelsState, labelsText, periodState } from "./history.js";
import { PeriodForm } from "./period_form.js";
import { ask } from "./source.js";
import * as state from "./state.js";
import { daysLater, isoText, parsePeriod, periodText } from "./wall_clock.js";

/** @typedef {import("./wall_clock.js").Period} Period */
/** @typedef {import("./source.js").Json} Json */
/** @typedef {import("./source.js").Labels} Labels */
/** @typedef {import("./source.js").Source} Source */

const MAX_RIVALS = 200;
/** A query without a label, which unlike "" stays in the URL. */
const ALL_SERVICES = "&";

/** @type {[string, string, (after: Period) => Period][]} Each one's value in the URL, its title and its period. */
const SHORTCUTS = [
  ["", "The range before", ([from, to]) => [Math.max(0, 2 * from - to), from]],
  ["day", "A day earlier", ([from, to]) => [daysLater(from, -1), daysLater(to, -1)]],
  ["week", "A week earlier", ([from, to]) => [daysLater(from, -7), daysLater(to, -7)]],
  ["same", "The same time", (period) => period],
];

/** @param {Period} period */
function rangeText(period) {
  return period.map(isoText).join("..");
}

/**
 * @param {string} side
 * @param {Labels} labels
 * @param {Period} period
 */
function sideParameters(side, labels, period) {
  return { [side]: rangeText(period), ...Object.fromEntries(Object.entries(labels).map(([label, value]) => [`${side}_${label}`, value])) };
}

/**
 * What else the chosen services could be compared with: their like on another host, or in another pod.
 * @param {Json[]} services
 * @param {Labels} chosen
 * @returns {Labels[]}
 */
function rivals(services, { process }) {
  if (!process) return [...new Set(services.map((service) => service.host))].map((host) => ({ host }));
  return [{ process }, ...services.filter((service) => service.process === process).map(({ host, container, pod }) => ({ process, host, container, pod }))];
}

export class HistoryComparison {
  /** @param {Source} source */
  constructor(source) {
    this.source = source;
    this.part = /** @type {import("./source.js").Part} */ (source.part);
    const after = this.part.catalog.period;
    const [from, to = ""] = state.get("before").split("..");
    const typed = parsePeriod(from, to);
    const shortcut = typed ? null : SHORTCUTS.find(([name]) => name === state.get("before")) || SHORTCUTS[0];
    this.before = typed || (shortcut || SHORTCUTS[0])[2](after);
    /** @type {Labels} */
    this.labels = state.get("against") ? Object.fromEntries(new URLSearchParams(state.get("against"))) : this.part.labels;
    /** @type {FlamePanel | null} */
    this.flame = null;
    const choose = (/** @type {Period} */ period) => state.go({ before: rangeText(period) });
    const swap = () => state.go({
      ...periodState(this.before), ...labelsState(this.labels), before: rangeText(after),
      against: state.get("against") && (String(new URLSearchParams(this.part.labels)) || ALL_SERVICES),
    });
    const form = new PeriodForm(choose);
    form.show(this.before);
    this.chart = new ActivityChart(choose);
    this.choices = html("span", { class: "controls" });
    this.result = html("div", {}, emptyState("Comparing…", ""));
    this.element = html("div", { class: "versus" }, html("section", { class: "picker", "aria-label": "What to compare with" },
      html("div", { class: "toolbar" }, html("b", {}, "Before"),
        html("span", { class: "joined" }, SHORTCUTS.map((one) => html("button", { "aria-pressed": String(one === shortcut), onclick: () => state.go({ before: one[0] }) }, one[1]))),
        form.element, html("button", { title: "Shows what ran only before", onclick: swap }, "Swap"), this.choices),
      this.chart.element), this.result);
  }

  /**
   * Gives the profile type and the unit of work that are chosen.
   * @param {Json[]} services those of the time before
   */
  showChoices(services) {
    /** @type {string[]} */
    const types = this.source.info.types;
    /** @type {string[]} */
    const units = ["second", ...(this.source.report.spans || []).map((/** @type {Json} */ span) => span.name)];
    const type = types.includes(state.get("type")) ? state.get("type") : types[0] || "cpu";
    const per = units.includes(state.get("per")) ? state.get("per") : units[0];
    const others = rivals(services, this.part.labels).slice(0, MAX_RIVALS);
    const options = new Map(others.map((labels) => [String(new URLSearchParams(labels)), labelsText(labels)]));
    if (state.get("against")) options.set(state.get("against"), labelsText(this.labels));
    show(this.choices,
      (state.get("against") || others.some((labels) => labels.host && (labels.host !== others[others.length - 1].host || labels.container)))
        && choice("Services before", [["", "The same services"], ...options], state.get("against"), (against) => state.go({ against })),
      types.length > 1 && choice("Profile type", types.map((name) => [name, name]), type, (name) => state.go({ type: name, zoom: "" })),
      units.length > 1 && choice("Unit of work", units.map((name) => [name, `Per ${name}`]), per, (name) => state.go({ per: name })));
    return { type, per };
  }

  async load() {
    const { catalog: after, labels } = this.part;
    try {
      const before = await askCatalogAround(this.before, this.labels);
      this.chart.show(before, after.steps);
      const choices = this.showChoices(before.services);
      if (!before.steps.length) throw new Error(`Nothing was stored from ${periodText(this.before)}. Choose another time, or a shorter range above.`);
      if (!before.has(this.labels)) throw new Error(`There was no ${labelsText(this.labels)} from ${periodText(this.before)}. Choose another time, or other services.`);
      const { profile, ...answer } = await ask("diff", {
        ...choices, ...sideParameters("before", this.labels, before.period), ...sideParameters("after", labels, after.period),
      });
      /** @type {(catalog: typeof before, chosen: Labels) => string[]} */
      const sideText = ({ steps }, chosen) => [`${labelsText(chosen)}, ${periodText([steps[0].from, steps[steps.length - 1].to])}`];
      const diff = { ...answer, before: sideText(before, this.labels), after: sideText(after, labels) };
      const source = { ...this.source, diff, info: { types: [profile.type] }, profile: async () => profile };
      this.flame = new FlamePanel(source);
      show(this.result, this.flame.element,
        note(`Widths are those of the range above. The side before is scaled to as many ${choices.per === "second" ? "seconds" : `${choices.per} spans`}.`),
        comparison(source).element);
      await this.flame.load();
    } catch (error) {
      show(this.result, emptyState("Nothing to compare", /** @type {Error} */ (error).message));
    }
  }

  /** @param {string} key */
  press(key) {
    return Boolean(this.flame && this.flame.press(key));
  }
}
