// Two fields in which a period is typed.

import { html, show } from "./dom.js";
import { parseTime, typedText, zoneText } from "./wall_clock.js";

/** @typedef {import("./wall_clock.js").Period} Period */

const EXAMPLES = "03:12, Tuesday 03:12, 2030-01-29 03:12:30 or 2030-01-29T03:12:00Z";

export class PeriodForm {
  /** @param {(period: Period) => void} onChoice */
  constructor(onChoice) {
    this.onChoice = onChoice;
    /** @type {Period} */
    this.period = [Date.now(), Date.now()];
    /** @type {HTMLInputElement[]} */
    this.fields = ["From", "To"].map((name) => html("input", {
      name, "aria-label": name, title: `Such as ${EXAMPLES}`, spellcheck: "false", autocomplete: "off",
      oninput: () => this.fields.forEach((field) => field.setCustomValidity("")),
    }));
    this.zone = html("span", { class: "note zone", title: Intl.DateTimeFormat().resolvedOptions().timeZone });
    this.element = html("form", { class: "controls period", onsubmit: (event) => this.submit(event) },
      this.fields[0], html("span", { class: "note" }, "to"), this.fields[1], this.zone, html("button", {}, "Show"));
  }

  /** @param {Period} period */
  show(period) {
    this.period = period;
    this.fields.forEach((field, i) => {
      field.value = typedText(period[i]);
      field.setCustomValidity("");
    });
    show(this.zone, [...new Set(period.map(zoneText))].join(" to "));
  }

  /**
   * A new start alone moves the period and keeps its length. So does an end before the start.
   * @param {Event} event
   */
  submit(event) {
    event.preventDefault();
    const { fields, period } = this;
    const [hasNewFrom, hasNewTo] = fields.map((field, i) => field.value !== typedText(period[i]));
    let from = hasNewFrom ? parseTime(fields[0].value, period[0]) : period[0];
    const to = hasNewTo ? parseTime(fields[1].value, from || period[0]) : from + period[1] - period[0];
    if (!hasNewFrom && to <= from) from = to - (period[1] - period[0]);
    if (from < to) {
      /** @type {HTMLElement} */ (document.activeElement).blur();
      this.onChoice([from, to]);
      return;
    }
    const wrong = fields[Number.isNaN(from) ? 0 : 1];
    wrong.setCustomValidity(from >= to ? "The end must come after the start." : `Write a time such as ${EXAMPLES}.`);
    wrong.reportValidity();
  }
}
