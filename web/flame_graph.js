// Zoom and search for the SVG flame graph. src/formats/svg.c embeds this file, writes the tree that
// it reads, and shares its geometry. Names only ever reach the page through textContent.
"use strict";

(() => {
  const MARGIN_PX = 10;
  const HEADER_PX = 84;
  const ROW_PX = 17;
  const CHARACTER_PX = 7.3;
  const NARROWEST_BOX_PX = 1;
  const SEARCH_PX = 260;
  const HINT = "Click a frame to zoom, and press Escape to go back. Press / to search.";

  /**
   * @typedef {object} Frame
   * @property {number} name its position in `names`, or -1 for a gap of frames that were left out
   * @property {number} depth
   * @property {number} start the weight to its left
   * @property {number} weight
   * @property {Frame | undefined} parent
   * @property {number} position in `frames`, which is depth first
   */

  const svg = document.documentElement;
  const byId = (/** @type {string} */ id) => /** @type {Element} */ (document.getElementById(id));
  const linesOf = (/** @type {string} */ id) => (byId(id).textContent || "").split("\n").slice(0, -1);
  const names = linesOf("names").map((line) => ({ colour: line.slice(0, 7), text: line.slice(7) }));
  const unit = byId("tree").getAttribute("data-unit");

  /** @returns {Frame[]} */
  function readFrames() {
    /** @type {Frame[]} */
    const path = [];
    const starts = [0];
    return linesOf("tree").map((line, position) => {
      const [depth, name, weight] = line.split(" ").map(Number);
      path[depth] = { name, depth, start: starts[depth], weight, parent: path[depth - 1], position };
      starts[depth + 1] = starts[depth];
      starts[depth] += weight;
      return path[depth];
    });
  }

  const frames = readFrames();
  if (frames.length === 0) return;
  const root = frames[0];
  let focus = root;
  let matches = names.map(() => false);

  /**
   * @param {Element} parent
   * @param {string} tag
   * @param {Record<string, string | number>} attributes
   * @param {string} [text]
   */
  function add(parent, tag, attributes, text = "") {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, String(value));
    element.textContent = text;
    return parent.appendChild(element);
  }

  const details = add(svg, "text", { id: "details", x: MARGIN_PX, y: 72 }, HINT);
  const matched = add(svg, "text", { id: "matched", y: 48 });
  const searchBox = add(svg, "foreignObject", { y: 8, width: SEARCH_PX, height: 24 });
  const search = /** @type {HTMLInputElement} */ (
    searchBox.appendChild(document.createElementNS("http://www.w3.org/1999/xhtml", "input"))
  );
  search.id = "search";
  search.placeholder = "Search: text or a regular expression";

  /** @param {number} weight */
  function describeWeight(weight) {
    if (unit === "nanoseconds") return `${(weight / 1e6).toLocaleString("en")} ms`;
    return `${weight.toLocaleString("en")} ${weight === 1 ? unit?.slice(0, -1) : unit}`;
  }

  const percent = (/** @type {number} */ part, /** @type {number} */ whole) =>
    `${((100 * part) / whole).toFixed(2)}%`;

  /**
   * @param {Element} parent
   * @param {Frame} frame
   * @param {number} x
   * @param {number} width
   */
  function drawBox(parent, frame, x, width) {
    const { colour, text } = names[frame.name];
    const y = HEADER_PX + frame.depth * ROW_PX;
    const figures = `${describeWeight(frame.weight)}, ${percent(frame.weight, root.weight)}`;
    const box = add(parent, "g", {});
    box.classList.toggle("match", matches[frame.name]);
    box.classList.toggle("ancestor", frame.depth < focus.depth);
    add(box, "title", {}, `${text} (${figures})`);
    add(box, "rect", { x, y, width: width - 0.5, height: ROW_PX - 1, fill: colour });
    const room = Math.floor((width - 6) / CHARACTER_PX);
    if (room >= 3) {
      const label = text.length <= room ? text : `${text.slice(0, room - 1)}\u2026`;
      add(box, "text", { x: x + 3, y: y + 12 }, label);
    }
    box.addEventListener("click", () => zoom(frame));
    box.addEventListener("mouseenter", () => (details.textContent = `${figures}: ${text}`));
    box.addEventListener("mouseleave", () => (details.textContent = HINT));
  }

  /** The focused frame and all that it calls. */
  function focusedFrames() {
    let end = focus.position + 1;
    while (end < frames.length && frames[end].depth > focus.depth) end++;
    return frames.slice(focus.position, end);
  }

  function draw() {
    svg.setAttribute("width", "100%");
    const right = svg.getBoundingClientRect().width - MARGIN_PX;
    const scale = (right - MARGIN_PX) / focus.weight;
    const boxes = byId("frames");
    boxes.replaceChildren();
    for (let frame = focus.parent; frame; frame = frame.parent) {
      drawBox(boxes, frame, MARGIN_PX, right - MARGIN_PX);
    }
    let deepest = 0;
    for (const frame of focusedFrames()) {
      if (frame.name < 0 || frame.weight * scale < NARROWEST_BOX_PX) continue;
      drawBox(boxes, frame, MARGIN_PX + (frame.start - focus.start) * scale, frame.weight * scale);
      deepest = Math.max(deepest, frame.depth);
    }
    svg.setAttribute("height", String(HEADER_PX + (deepest + 1) * ROW_PX + MARGIN_PX));
    searchBox.setAttribute("x", String(right - SEARCH_PX));
    matched.setAttribute("x", String(right));
  }

  /** @param {Frame} frame */
  function zoom(frame) {
    focus = frame;
    draw();
  }

  /**
   * C++ names are full of characters that a pattern gives a meaning, so plain text is tried first.
   * @param {string} query
   */
  function findNames(query) {
    const plain = names.map(({ text }) => text.toLowerCase().includes(query.toLowerCase()));
    if (plain.includes(true)) return plain;
    try {
      const pattern = new RegExp(query, "i");
      return names.map(({ text }) => pattern.test(text));
    } catch {
      return plain;
    }
  }

  /** Counts each stack once, however many of its frames match. */
  function describeMatches() {
    let weight = 0;
    let coveredTo = 0;
    let uncertain = false;
    for (const frame of frames.slice(1)) {
      if (frame.start < coveredTo) continue;
      if (frame.name < 0) uncertain = true;
      if (!matches[frame.name]) continue;
      weight += frame.weight;
      coveredTo = frame.start + frame.weight;
    }
    return `Matched: ${uncertain ? "at least " : ""}${percent(weight, root.weight)}`;
  }

  function applySearch() {
    matches = search.value ? findNames(search.value) : names.map(() => false);
    matches[root.name] = false;
    matched.textContent = search.value ? describeMatches() : "";
    draw();
  }

  search.addEventListener("input", applySearch);
  window.addEventListener("resize", draw);
  window.addEventListener("keydown", (event) => {
    const wantsSearch = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));
    if (event.key === "Escape" && event.target === search) {
      search.value = "";
      search.blur();
      applySearch();
    } else if (event.key === "Escape") {
      zoom(root);
    } else if (wantsSearch && event.target !== search) {
      event.preventDefault();
      search.focus();
    }
  });
  draw();
})();
