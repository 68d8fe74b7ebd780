// The page: its tabs, its theme and its keys.

import { comparison } from "./comparison.js";
import { emptyState, facts, html, show } from "./dom.js";
import { FlamePanel } from "./flame_panel.js";
import { useWallClock } from "./format.js";
import { HISTORY_KEYS, HistoryPicker } from "./history.js";
import { HistoryComparison } from "./history_comparison.js";
import { memory } from "./memory.js";
import { overview } from "./overview.js";
import { pipelineView } from "./pipeline.js";
import { embeddedSource, servedSource } from "./source.js";
import { spans } from "./spans.js";
import * as state from "./state.js";
import { TimelineView } from "./timeline.js";

/** @typedef {import("./source.js").Source} Source */
/** @typedef {{element: HTMLElement, load?: () => Promise<void>, press?: (key: string) => boolean}} View */
/** @typedef {{id: string, title: string, open: (source: Source) => View, isEmpty?: boolean}} Tab */

/** @type {[string, string][]} */
const KEYS = [
  ["1 to 6", "choose a view"], ["t", "light or dark"], ["/", "search functions, by text or /pattern/"],
  ["f, arrows, Enter", "move through the flame graph, and zoom"], ["Escape", "zoom out, then reset"], ["i", "invert"],
  ["c, e", "the selected function's callers, or callees"], ["w, s, a, d, 0", "zoom and pan the timeline, or show all of it"],
  ["v", "select what the timeline shows"], ["n, p", "the next or previous late frame"],
];

/**
 * @param {Source} source
 * @returns {Tab[]}
 */
function tabsFor({ diff, report, info, part }) {
  const flame = { id: "flame", title: "Flame graph", open: (/** @type {Source} */ source) => new FlamePanel(source), isEmpty: !info.types.length };
  if (diff) return [{ id: "comparison", title: "Comparison", open: comparison }, flame];
  /** @type {Tab[]} */
  const tabs = [
    { id: "overview", title: "Overview", open: overview },
    flame,
    { id: "timeline", title: "Timeline", open: (source) => new TimelineView(source), isEmpty: info.to_ns <= info.from_ns },
    { id: "spans", title: "Spans", open: spans, isEmpty: !report.spans },
    { id: "pipeline", title: "Pipeline", open: pipelineView, isEmpty: !report.pipeline },
    { id: "memory", title: "Memory", open: memory, isEmpty: !report.memory },
  ];
  return part ? [...tabs.filter((tab) => tab.id !== "pipeline"), { id: "compare", title: "Compare", open: (source) => new HistoryComparison(source) }] : tabs;
}

const darkness = matchMedia("(prefers-color-scheme: dark)");

function theme() {
  return ["light", "dark"].includes(state.get("theme")) ? state.get("theme") : darkness.matches ? "dark" : "light";
}

function switchTheme() {
  state.go({ theme: theme() === "dark" ? "light" : "dark" });
}

const main = html("main");

/** @param {unknown} error */
function showFailure(error) {
  show(main, emptyState("This view could not be shown", error instanceof Error ? error.message : String(error)));
}

/**
 * @param {string} title
 * @param {(render: () => void) => Source | HistoryPicker} make
 */
function start(title, make) {
  const given = make(render);
  const picker = given instanceof HistoryPicker ? given : null;
  /** @type {Tab[]} */
  let tabs = [];
  let renderings = 0;
  const navigation = html("nav", { "aria-label": "Views" });
  /** @type {HTMLElement} */
  const help = html("dialog", { onclick: () => help.removeAttribute("open") }, html("h2", {}, "Keys"), facts(picker ? [...HISTORY_KEYS, ...KEYS] : KEYS));
  /** @type {View} */
  let view = { element: main };

  async function render() {
    const rendering = ++renderings;
    document.documentElement.dataset.theme = theme();
    main.removeAttribute("data-ready");
    main.setAttribute("aria-busy", "true");
    const source = given instanceof HistoryPicker ? await given.open() : given;
    if (rendering !== renderings) return;
    main.removeAttribute("aria-busy");
    if (source instanceof HTMLElement) {
      view = { element: source };
      show(main, source);
      main.setAttribute("data-ready", "nothing");
      return;
    }
    if (source.part) useWallClock(source.part.originMs);
    tabs = tabsFor(source);
    const chosen = tabs.find((tab) => tab.id === state.get("view")) || tabs[0];
    const hadFocus = navigation.contains(document.activeElement);
    const buttons = tabs.map((tab) => html("button", {
      class: tab.isEmpty && "faint", "aria-current": tab === chosen && "page", onclick: () => state.go({ view: tab.id }),
    }, tab.title));
    show(navigation, buttons);
    if (hadFocus) buttons[tabs.indexOf(chosen)].focus();
    const opened = (view = chosen.open(source));
    show(main, opened.element);
    if (opened.load) await opened.load();
    if (rendering === renderings) main.setAttribute("data-ready", chosen.id);
  }

  /** @param {KeyboardEvent} event */
  function press(event) {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
      if (key === "Escape") target.blur();
      return;
    }
    const tab = tabs[Number(key) - 1];
    if (tab) state.go({ view: tab.id });
    else if (key === "t") switchTheme();
    else if (key === "?" || (key === "Escape" && help.hasAttribute("open"))) help.toggleAttribute("open");
    else if (!(picker && picker.press(key)) && !(view.press && view.press(key))) return;
    event.preventDefault();
  }

  document.body.prepend(html("header", {}, html("b", { class: "brand" }, "Sonde"), navigation, html("h1", { title }, title),
    html("button", { onclick: switchTheme }, "Theme"), html("button", { onclick: () => help.toggleAttribute("open") }, "Keys")), help);
  if (picker) document.body.append(html("div", { class: "history" }, picker.element, picker.services.element, main));
  document.addEventListener("keydown", press);
  darkness.addEventListener("change", render);
  state.onNavigation(render);
  return render();
}

document.documentElement.dataset.theme = theme();
document.body.append(main);
show(main, emptyState("Loading…", ""));
window.addEventListener("unhandledrejection", (event) => showFailure(event.reason));
const script = document.getElementById("data");
const data = script && JSON.parse(script.textContent || "");
if (data && data.history) start(data.history.name, (render) => new HistoryPicker(data.history, render));
else Promise.resolve(data ? embeddedSource(data) : servedSource()).then((source) => start(source.info.title, () => source));
