// Compares the chosen period of a history with another.

import { ActivityChart } from "./activity.js";
import { askCatalogAround } from "./catalog.js";
import { comparison } from "./comparison.js";
import { choice, emptyState, html, note, show } from "./dom.js";
import { FlamePanel } from "./flame_panel.js";
import { periodState } from "./history.js";
import { PeriodForm } from "./period_form.js";
import { ask } from "./source.js";
import * as state from "./state.js";
import { daysLater, isoText, parsePeriod, periodText } from "./wall_clock.js";

/** @typedef {import("./wall_clock.js").Period} Period */
/** @typedef {import("./source.js").Source} Source */

/** @type {[string, string, (after: Period) => Period][]} Each one's value in the URL, its title and its period. */
const SHORTCUTS = [
  ["", "The range before", ([from, to]) => [Math.max(0, 2 * from - to), from]],
  ["day", "A day earlier", ([from, to]) => [daysLater(from, -1), daysLater(to, -1)]],
  ["week", "A week earlier", ([from, to]) => [daysLater(from, -7), daysLater(to, -7)]],
];

/** @param {Period} period */
function rangeText(period) {
  return period.map(isoText).join("..");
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
    const { types } = source.info;
    this.type = types.includes(state.get("type")) ? state.get("type") : types[0] || "cpu";
    /** @type {FlamePanel | null} */
    this.flame = null;
    const choose = (/** @type {Period} */ period) => state.go({ before: rangeText(period) });
    const form = new PeriodForm(choose);
    form.show(this.before);
    this.chart = new ActivityChart(choose);
    this.result = html("div", {}, emptyState("Comparing…", ""));
    this.element = html("div", { class: "versus" }, html("section", { class: "picker", "aria-label": "The time to compare with" },
      html("div", { class: "toolbar" }, html("b", {}, "Before"),
        html("span", { class: "joined" }, SHORTCUTS.map((one) => html("button", { "aria-pressed": String(one === shortcut), onclick: () => state.go({ before: one[0] }) }, one[1]))),
        form.element,
        html("button", { title: "Shows what ran only before", onclick: () => state.go({ ...periodState(this.before), before: rangeText(after) }) }, "Swap"),
        types.length > 1 && choice("Profile type", types.map((/** @type {string} */ type) => [type, type]), this.type, (type) => state.go({ type, zoom: "" }))),
      this.chart.element), this.result);
  }

  async load() {
    const { catalog: after, labels } = this.part;
    try {
      const before = await askCatalogAround(this.before, labels);
      this.chart.show(before);
      if (!before.steps.length) throw new Error(`Nothing was stored from ${periodText(this.before)}. Choose another time, or a shorter range above.`);
      const { profile, ...answer } = await ask("diff", { ...labels, type: this.type, before: rangeText(before.period), after: rangeText(after.period) });
      const [first, second] = [before, after].map(({ steps }) => periodText([steps[0].from, steps[steps.length - 1].to]));
      const diff = /** @type {import("./source.js").Json} */ ({ ...answer, before: [first], after: [second] });
      const source = { ...this.source, diff, info: { types: [profile.type] }, profile: async () => profile };
      this.flame = new FlamePanel(source);
      show(this.result, this.flame.element,
        diff.per !== "run" && note(`Widths are the range above. The time before is scaled to the same number of ${diff.per === "second" ? "seconds" : `${diff.per} spans`}.`),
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
