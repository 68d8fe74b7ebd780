// A column chart, for histograms and for amounts over time.

import { svg } from "./dom.js";

const WIDTH = 640;
const HEIGHT = 150;
const MARGIN = 18;

/**
 * @param {{value: number, title: string, alert?: boolean}[]} columns
 * @param {string} topLabel says what the highest is
 * @param {string[]} axisLabels are spread from the left edge to the right
 */
export function columnChart(columns, topLabel, axisLabels) {
  const most = Math.max(1, ...columns.map((column) => column.value));
  const step = WIDTH / columns.length;
  return svg("svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${topLabel}, ${axisLabels.join(" to ")}` },
    columns.map(({ value, title, alert }, i) => {
      const height = value > 0 ? Math.max(1.5, ((HEIGHT - 2 * MARGIN) * value) / most) : 0;
      return svg("rect", { class: alert && "alert", x: i * step, y: HEIGHT - MARGIN - height, width: step * 0.92, height }, svg("title", {}, title));
    }),
    svg("text", { x: 0, y: 12 }, topLabel),
    axisLabels.map((label, i) => {
      const share = i / Math.max(1, axisLabels.length - 1);
      return svg("text", { x: share * WIDTH, y: HEIGHT - 3, "text-anchor": share === 0 ? "start" : share === 1 ? "end" : "middle" }, label);
    }));
}
