// Builds the page's elements. Text only ever reaches the page as text nodes.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => void)>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes one that starts with "on" is a listener
 * @param {(Child | Child[])[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value || value === 0 || value === "") element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...(Child | Child[])} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {Element} parent
 * @param {...(Child | Child[])} children
 */
export function show(parent, ...children) {
  parent.replaceChildren();
  fill(parent, {}, children);
}

/**
 * @param {string} title
 * @param {...(Child | Child[])} children
 */
export function card(title, ...children) {
  return html("section", { class: "card" }, html("h2", {}, title), ...children);
}

/**
 * What a view shows when the recording has nothing for it.
 * @param {string} title
 * @param {string} advice
 * @param {string} [command]
 */
export function emptyState(title, advice, command) {
  return html("div", { class: "empty" }, html("h2", {}, title), html("p", {}, advice), command && html("code", {}, command));
}

/** @param {...(Child | Child[])} children */
export function note(...children) {
  return html("p", { class: "note" }, ...children);
}

/**
 * @param {string[]} titles one that starts with ">" is of a column of numbers
 * @param {Child[][]} rows
 * @param {(position: number) => string} [classOf] gives each row's
 */
export function table(titles, rows, classOf = () => "") {
  const classes = titles.map((title) => (title.startsWith(">") ? "number" : "text"));
  return html("div", { class: "scrolls" }, html("table", {},
    html("thead", {}, html("tr", {}, titles.map((title, i) => html("th", { class: classes[i] }, title.replace(/^>/, ""))))),
    html("tbody", {}, rows.map((cells, row) =>
      html("tr", { class: classOf(row) }, cells.map((cell, i) => html("td", { class: classes[i] }, cell)))))));
}

/** @param {[string, Child][]} pairs those without a value are left out */
export function facts(pairs) {
  return html("dl", {}, pairs.filter(([, value]) => value || value === 0)
    .flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}

/**
 * @param {number} share from 0 to 1
 * @param {string} text
 */
export function bar(share, text) {
  const width = Math.max(0, Math.min(100, 100 * share));
  return html("span", { class: "bar" }, html("i", { style: `width: ${width}%` }), html("span", {}, text));
}

/**
 * @param {string} label
 * @param {[string, string][]} options each value and its text
 * @param {string} chosen
 * @param {(value: string) => void} onChange
 */
export function choice(label, options, chosen, onChange) {
  return html("select", { "aria-label": label, onchange: (event) => onChange(event.target.value) },
    options.map(([value, text]) => html("option", { value, selected: value === chosen }, text)));
}

/**
 * Sizes a canvas to its box, and gives its context, cleared, in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function freshContext(canvas) {
  const scale = window.devicePixelRatio;
  canvas.width = canvas.clientWidth * scale;
  canvas.height = canvas.clientHeight * scale;
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(scale, scale);
  context.font = "12px ui-monospace, Menlo, Consolas, monospace";
  context.textBaseline = "middle";
  return context;
}

const CHARACTER_PX = 7.3;

/**
 * Draws as much of the text as fits, in the current colour.
 * @param {CanvasRenderingContext2D} context
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
export function drawLabel(context, text, x, y, width) {
  const room = Math.floor((width - 6) / CHARACTER_PX);
  if (room >= 3) context.fillText(text.length > room ? `${text.slice(0, room - 1)}…` : text, x + 3, y, width - 5);
}

/** @param {string} name that of a colour in viewer.css */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/**
 * Hatches a time for which there is no data.
 * @param {CanvasRenderingContext2D} context
 * @param {number} x
 * @param {number} y
 * @param {number} width
 * @param {number} height
 */
export function drawGap(context, x, y, width, height) {
  context.save();
  context.beginPath();
  context.rect(x, y, width, height);
  context.clip();
  context.fillStyle = themeColour("page");
  context.fill();
  context.beginPath();
  for (let left = x - height; left < x + width; left += 8) {
    context.moveTo(left, y + height);
    context.lineTo(left + height, y);
  }
  context.strokeStyle = themeColour("line");
  context.stroke();
  context.restore();
}

/**
 * A number from 0 to 1 that depends only on the text.
 * @param {string} text
 */
export function hashOf(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x9e3779b1);
  return (hash >>> 8) / 0x1000000;
}
