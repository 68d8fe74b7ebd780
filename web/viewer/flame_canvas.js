// Draws a tree as a flame graph with its root at the top, and follows the pointer and the keys.

import { drawLabel, freshContext, hashOf, html, themeColour } from "./dom.js";

/** @typedef {import("./flame_tree.js").Frame} Frame */
/** @typedef {import("./flame_tree.js").Tree} Tree */
/** @typedef {{frame: Frame, x: number, width: number}} Box */

const ROW_PX = 19;
const NARROWEST_PX = 0.5;

/** @type {Record<string, [number, number]>} The hue and saturation of each kind of frame. */
const KINDS = {
  native: [24, 85], inlined: [42, 85], unnamed: [24, 30], kernel: [210, 60], marker: [220, 8],
  python: [125, 45], javascript: [60, 70], java: [350, 65], php: [260, 55], lua: [180, 45],
};

/**
 * @param {string} kind
 * @param {number} shade from 0 to 1
 */
export function kindColour(kind, shade = 0.5) {
  const [hue, saturation] = KINDS[kind] || KINDS.native;
  return `hsl(${hue + 8 * shade - 4}, ${saturation}%, ${62 + 12 * shade}%)`;
}

/**
 * Red has grown and blue has shrunk. Doubling or halving gives the full colour.
 * @param {number} before
 * @param {number} after
 */
export function changeColour(before, after) {
  const doublings = Math.max(-1, Math.min(1, Math.log2(after / before)));
  return `hsl(${doublings > 0 ? 4 : 215}, ${Math.min(90, 400 * Math.abs(doublings))}%, ${86 - 22 * Math.abs(doublings)}%)`;
}

export class FlameCanvas {
  /**
   * @param {(frame: Frame) => void} onZoom
   * @param {(frame: Frame) => void} onPoint the frame under the pointer, or else the selected one
   */
  constructor(onZoom, onPoint) {
    this.onZoom = onZoom;
    this.onPoint = onPoint;
    /** @type {{tree: Tree, zoomed: Frame, selected: Frame, matches: Uint8Array | null} | null} */
    this.view = null;
    /** @type {Box[][]} */
    this.rows = [];
    /** @type {HTMLCanvasElement} */
    this.canvas = html("canvas", {
      tabindex: 0,
      "aria-label": "Flame graph. The arrow keys move between frames, and Enter zooms.",
      onmousemove: (event) => this.point(this.frameAt(event)),
      onmouseleave: () => this.point(undefined),
      onclick: (event) => this.zoom(this.frameAt(event)),
      onkeydown: (event) => this.press(event),
      onfocus: () => this.draw(),
    });
    this.spacer = html("div");
    // A canvas cannot be as tall as a deep stack, so it stays put while the box around it scrolls.
    /** @type {HTMLElement} */
    this.element = html("div", { class: "viewport flame", onscroll: () => this.draw() }, this.canvas, this.spacer);
    new ResizeObserver(() => this.layOut()).observe(this.element);
  }

  /**
   * @param {Tree} tree
   * @param {Frame} zoomed
   * @param {Uint8Array | null} matches which functions a search has found
   */
  show(tree, zoomed, matches) {
    this.view = { tree, zoomed, selected: zoomed, matches };
    this.layOut();
    this.reveal();
    this.point(undefined);
  }

  layOut() {
    const width = this.element.clientWidth;
    if (!this.view || !width) return;
    const { tree, zoomed } = this.view;
    this.rows = [];
    for (let frame = /** @type {Frame | null} */ (zoomed); frame; frame = frame.parent) this.rows.push([{ frame, x: 0, width }]);
    this.rows.reverse();
    for (;;) {
      const row = [];
      for (const box of this.rows[this.rows.length - 1]) {
        let x = box.x;
        for (const frame of tree.childrenOf(box.frame)) {
          const childWidth = (frame.total / zoomed.total) * width;
          if (childWidth >= NARROWEST_PX) row.push({ frame, x, width: childWidth });
          x += childWidth;
        }
      }
      if (!row.length) break;
      this.rows.push(row);
    }
    this.spacer.style.height = `${Math.max(0, this.rows.length * ROW_PX - this.element.clientHeight)}px`;
    this.draw();
  }

  /** @param {Frame} frame */
  colourOf(frame) {
    const { tree, matches } = /** @type {NonNullable<FlameCanvas["view"]>} */ (this.view);
    const { profile, names } = tree.shape;
    if (matches && matches[frame.name]) return "#e67df0";
    return profile.weights.before ? changeColour(frame.before, frame.total)
      : kindColour(profile.functions.kind[frame.name], hashOf(names[frame.name]));
  }

  draw() {
    if (!this.view) return;
    const context = freshContext(this.canvas);
    const top = this.element.scrollTop;
    const zoomedRow = this.view.tree.pathTo(this.view.zoomed).length;
    const end = Math.min(this.rows.length, Math.ceil((top + this.canvas.clientHeight) / ROW_PX));
    context.strokeStyle = themeColour("text");
    context.lineWidth = 2;
    for (let row = Math.floor(top / ROW_PX); row < end; row++) {
      const y = row * ROW_PX - top;
      context.globalAlpha = row < zoomedRow ? 0.6 : 1;
      for (const { frame, x, width } of this.rows[row]) {
        context.fillStyle = this.colourOf(frame);
        context.fillRect(x, y, width > 2 ? width - 0.7 : width, ROW_PX - 1);
        context.fillStyle = "#15181e";
        if (width > 20) drawLabel(context, this.view.tree.shape.names[frame.name], x, y + ROW_PX / 2, width);
        if (frame === this.view.selected && document.activeElement === this.canvas) context.strokeRect(x + 1, y + 1, width - 2, ROW_PX - 3);
      }
    }
  }

  /** @param {MouseEvent} event */
  frameAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.element.scrollTop) / ROW_PX)] || [];
    const found = row.find((box) => event.offsetX >= box.x && event.offsetX < box.x + box.width);
    return found && found.frame;
  }

  /** @param {Frame | undefined} frame */
  point(frame) {
    this.canvas.style.cursor = frame ? "pointer" : "";
    if (this.view) this.onPoint(frame || this.view.selected);
  }

  /** @param {Frame | undefined} frame */
  zoom(frame) {
    if (frame) this.onZoom(frame);
  }

  /** Scrolls to the selected frame. */
  reveal() {
    const y = this.view ? this.view.tree.pathTo(this.view.selected).length * ROW_PX : 0;
    const { scrollTop, clientHeight } = this.element;
    if (y < scrollTop || y + 3 * ROW_PX > scrollTop + clientHeight) this.element.scrollTop = y - clientHeight / 3;
  }

  /**
   * @param {string} key
   * @param {Frame} selected
   * @param {number} depth
   */
  neighbour(key, selected, depth) {
    if (key === "ArrowUp") return selected.parent;
    const below = (this.rows[depth + 1] || []).filter((box) => box.frame.parent === selected);
    const row = this.rows[depth];
    const next = key === "ArrowDown" ? below.sort((a, b) => b.width - a.width)[0]
      : row[row.findIndex((box) => box.frame === selected) + (key === "ArrowLeft" ? -1 : 1)];
    return next && next.frame;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.view || event.altKey) return;
    const { tree, selected } = this.view;
    if (event.key === "Enter") {
      this.zoom(selected);
    } else if (event.key.startsWith("Arrow")) {
      this.view.selected = this.neighbour(event.key, selected, tree.pathTo(selected).length) || selected;
      this.reveal();
      this.draw();
      this.point(undefined);
      event.preventDefault();
    }
  }
}
