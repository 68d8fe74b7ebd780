// The list of a period's hosts and services, with the CPU that each used.

import { bar, choice, html, note, show } from "./dom.js";
import { cores, count } from "./format.js";

/** @typedef {import("./source.js").Json} Json */
/** @typedef {import("./source.js").Labels} Labels */

const ROWS = 100;
const PLACES = ["host", "container", "pod"];

/**
 * The services with each value of a label, the busiest first.
 * @param {Json[]} services
 * @param {string} label
 */
function groupBy(services, label) {
  /** @type {Map<string, {name: string, cpuNs: number, members: Json[]}>} */
  const groups = new Map();
  for (const service of services) {
    const group = groups.get(service[label]) || { name: service[label], cpuNs: 0, members: /** @type {Json[]} */ ([]) };
    group.cpuNs += service.cpu_ns;
    group.members.push(service);
    groups.set(group.name, group);
  }
  return [...groups.values()].sort((a, b) => b.cpuNs - a.cpuNs);
}

/**
 * Where all of them ran, or in how many places.
 * @param {Json[]} services
 * @param {string[]} labels
 */
function placeText(services, labels) {
  return labels.map((label) => {
    const values = [...new Set(services.map((service) => service[label]))].filter(Boolean);
    const isCommon = services.every((service) => service[label] === values[0]);
    // A container's id is long, and its start is what people know it by.
    return isCommon ? values[0].replace(/^([0-9a-f]{12})[0-9a-f]{52}$/, "$1") : values.length && `${values.length} ${label}${values.length > 1 ? "s" : ""}`;
  }).filter(Boolean).join(" · ");
}

export class ServiceList {
  /** @param {(labels: Labels) => void} onChoice */
  constructor(onChoice) {
    this.onChoice = onChoice;
    /** @type {{services: Json[], coveredMs: number}} */
    this.catalog = { services: [], coveredMs: 0 };
    /** @type {Labels} */
    this.chosen = {};
    /** @type {HTMLInputElement} */
    this.search = html("input", { type: "search", placeholder: "Find a service  o", "aria-label": "Find a service", oninput: () => this.showRows() });
    this.hosts = html("div");
    this.rows = html("div", { class: "rows" });
    this.element = html("section", { class: "services", "aria-label": "Services", onkeydown: (event) => this.press(event) }, this.search, this.hosts, this.rows);
  }

  /**
   * @param {import("./catalog.js").Catalog} catalog
   * @param {Labels} chosen
   */
  show(catalog, chosen) {
    this.catalog = catalog;
    this.chosen = chosen;
    const hosts = groupBy(catalog.services, "host");
    const hadFocus = this.hosts.contains(document.activeElement);
    /** @type {[string, string][]} */
    const options = hosts.map((host) => [host.name, `${host.name}  (${this.loadText(host.cpuNs)})`]);
    if (chosen.host && !hosts.some((host) => host.name === chosen.host)) options.push([chosen.host, `${chosen.host}  (no data)`]);
    const select = choice("Host", [["", `All hosts (${hosts.length})`], ...options], chosen.host || "",
      (host) => this.onChoice({ ...(host && { host }), ...("process" in chosen && { process: chosen.process }) }));
    show(this.hosts, (hosts.length > 1 || "host" in chosen) && select);
    if (hadFocus) select.focus();
    this.showRows();
  }

  /** @param {number} cpuNs */
  loadText(cpuNs) {
    return cores(cpuNs / 1e6 / (this.catalog.coveredMs || 1));
  }

  showRows() {
    const { chosen } = this;
    const words = this.search.value.toLowerCase().split(" ").filter(Boolean);
    const isInstance = "container" in chosen;
    const onHost = chosen.host && !isInstance ? { host: chosen.host } : /** @type {Labels} */ ({});
    const all = this.catalog.services.filter((service) => !onHost.host || service.host === onHost.host);
    const groups = groupBy(all.filter((service) => words.every((word) => ["process", ...PLACES].some((label) => service[label].toLowerCase().includes(word)))), "process");
    const totalNs = all.reduce((sum, service) => sum + service.cpu_ns, 0);
    const places = all.some((service) => service.host !== all[0].host) ? PLACES : PLACES.slice(1);
    /** @type {(labels: Labels, name: string, place: string, cpuNs: number) => HTMLElement} */
    const row = (labels, name, place, cpuNs) => html("button", {
      class: "container" in labels && "instance", title: Object.entries(labels).filter(([, value]) => value).map((pair) => pair.join(" ")).join("\n"),
      "aria-current": ["process", ...PLACES].every((label) => labels[label] === chosen[label]) && "true", onclick: () => this.onChoice(labels),
    }, html("span", { class: "name" }, name), bar(cpuNs / (totalNs || 1), this.loadText(cpuNs)), place && html("small", {}, place));
    const hadFocus = this.rows.contains(document.activeElement);
    show(this.rows, !words.length && row(onHost, "All services", all.length && !onHost.host ? placeText(all, ["host"]) : "", totalNs),
      groups.slice(0, ROWS).flatMap(({ name, cpuNs, members }) => {
        const whole = all.filter((service) => service.process === name);
        const instances = whole.length > 1 && (name === chosen.process || members.length < whole.length) ? members.slice(0, ROWS) : [];
        return [members.length === whole.length && row({ ...onHost, process: name }, name, placeText(whole, places), cpuNs),
          ...instances.map(({ cpu_ns: ownNs, ...labels }) => row(labels, members.length < whole.length ? name : labels.pod || placeText([labels], places) || name,
            labels.pod || members.length < whole.length ? placeText([labels], members.length < whole.length ? places : places.slice(0, -1)) : "", ownNs))];
      }),
      groups.length > ROWS && note(`and ${count(groups.length - ROWS)} more, which a search finds`),
      words.length > 0 && !groups.length && note("No service of this range matches."));
    if (hadFocus) /** @type {HTMLElement} */ (this.rows.querySelector("[aria-current]") || this.search).focus();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const stops = [this.search, ...this.rows.querySelectorAll("button")];
    const position = stops.indexOf(/** @type {HTMLButtonElement} */ (event.target));
    const next = position < 0 ? null : event.key === "ArrowUp" ? stops[position - 1]
      : event.key === "ArrowDown" || (event.key === "Enter" && !position) ? stops[position + 1] : null;
    if (!next) return;
    event.preventDefault();
    next.focus();
    if (event.key === "Enter") next.click();
  }
}
