// A media pipeline: its graph with the bottleneck marked, its queues, and latency by stage.

import { bar, card, emptyState, html, svg, table } from "./dom.js";
import { count, duration, percent } from "./format.js";

/** @typedef {import("./source.js").Json} Json */
/** @typedef {{path: string, name: string, column: number, row: number}} Place */

const BOX = { width: 128, height: 50 };
const STEP = { x: 176, y: 70 };

/**
 * Each element goes one column past its furthest sender. Links come from upstream to downstream.
 * @param {Json} pipeline
 */
function placeElements({ links, elements, queues }) {
  /** @type {Map<string, Place>} */
  const places = new Map();
  /** @type {(path: string, name: string) => Place} */
  const placeOf = (path, name) => places.get(path) || /** @type {Place} */ (places.set(path, { path, name, column: 0, row: 0 }).get(path));
  for (const link of links) {
    const from = placeOf(link.from_path, link.from);
    if (link.to_path) placeOf(link.to_path, link.to).column = Math.max(placeOf(link.to_path, link.to).column, from.column + 1);
  }
  for (const element of [...elements, ...queues]) placeOf(element.path, element.name);
  /** @type {number[]} */
  const nextRows = [];
  for (const place of [...places.values()].sort((a, b) => a.column - b.column)) {
    const incoming = links.find((/** @type {Json} */ link) => link.to_path === place.path);
    place.row = Math.max(nextRows[place.column] || 0, incoming ? placeOf(incoming.from_path, incoming.from).row : 0);
    nextRows[place.column] = place.row + 1;
  }
  return places;
}

/**
 * @param {Json} pipeline
 * @param {Place} place
 */
function drawElement({ elements, queues, verdicts }, { path, name, column, row }) {
  const [element, queue] = [elements, queues].map((list) => list.find((/** @type {Json} */ one) => one.path === path));
  const isBottleneck = verdicts.some((/** @type {Json} */ verdict) => verdict.bottleneck_path === path);
  const figure = queue ? `${percent(queue.full_share)} full` : element && element.mean_ns !== null ? duration(element.mean_ns) : "";
  return svg("g", { class: isBottleneck ? "element bottleneck" : "element", transform: `translate(${column * STEP.x} ${row * STEP.y})` },
    svg("title", {}, path),
    svg("rect", { ...BOX, rx: queue ? 2 : 8 }),
    queue && svg("rect", { class: "level", width: BOX.width * (queue.full_share || 0), height: 5, y: BOX.height - 5 }),
    svg("text", { class: "name", x: BOX.width / 2, y: 20 }, name.length > 17 ? `${name.slice(0, 8)}…${name.slice(-8)}` : name),
    svg("text", { x: BOX.width / 2, y: 37 }, figure),
    isBottleneck && svg("text", { class: "mark", x: BOX.width / 2, y: -5 }, "bottleneck"));
}

/**
 * @param {Json} link
 * @param {Place | undefined} from
 * @param {Place | undefined} to
 */
function drawLink(link, from, to) {
  if (!from || !to) return null;
  const [x1, y1, x2, y2] = [from.column * STEP.x + BOX.width, from.row * STEP.y + BOX.height / 2, to.column * STEP.x, to.row * STEP.y + BOX.height / 2];
  return svg("g", { class: "link" }, svg("title", {}, link.caps || ""),
    svg("path", { d: `M${x1} ${y1}C${(x1 + x2) / 2} ${y1} ${(x1 + x2) / 2} ${y2} ${x2} ${y2}m-6 -4l6 4l-6 4` }),
    link.fps && svg("text", { x: x2 - (STEP.x - BOX.width) / 2, y: y2 - 7 }, `${link.fps.toFixed(link.fps < 100 ? 1 : 0)}/s`));
}

/** @param {Json} pipeline */
function graph(pipeline) {
  const places = placeElements(pipeline);
  const width = Math.max(0, ...[...places.values()].map((place) => place.column)) * STEP.x + BOX.width + 8;
  const height = Math.max(0, ...[...places.values()].map((place) => place.row)) * STEP.y + BOX.height + 24;
  return html("div", { class: "scrolls" }, svg("svg", {
    class: "graph", viewBox: `-4 -20 ${width} ${height}`, style: `min-width: ${0.6 * width}px; max-width: ${width}px`, role: "img", "aria-label": "The pipeline's graph",
  }, pipeline.links.map((/** @type {Json} */ link) => drawLink(link, places.get(link.from_path), places.get(link.to_path))),
  [...places.values()].map((place) => drawElement(pipeline, place))));
}

/** @param {Json} pipeline */
function stagesCard({ elements, queues, links, verdicts }) {
  /** @type {Map<string, Json>} */
  const stages = new Map([...elements.map((/** @type {Json} */ one) => [one.path, { ...one, passage: one.in_to_out }]),
    ...queues.map((/** @type {Json} */ one) => [one.path, { ...one, mean_ns: null, p95_ns: null, passage: one.wait }])]);
  const order = links.flatMap((/** @type {Json} */ link) => [link.from_path, link.to_path]);
  const rows = [...stages.values()].sort((a, b) => order.indexOf(a.path) - order.indexOf(b.path));
  const longest = Math.max(1, ...rows.map((row) => (row.passage ? row.passage.mean_ns : 0)));
  return card("Latency by stage", table(["stage", "a frame's mean time from in to out", ">p95", ">own time", ">own p95"], rows.map((row) => [
    row.name, row.passage && bar(row.passage.mean_ns / longest, duration(row.passage.mean_ns)), row.passage && duration(row.passage.p95_ns),
    duration(row.mean_ns), duration(row.p95_ns),
  ]), (i) => (verdicts.some((/** @type {Json} */ verdict) => verdict.bottleneck_path === rows[i].path) ? "worse" : "")));
}

/** @param {Json} pipeline */
function queuesCard({ queues }) {
  return queues.length > 0 && card("Queues", table(["queue", "full", "empty", ">mean level", ">highest", ">dropped"], queues.map((/** @type {Json} */ queue) => [
    queue.name, bar(queue.full_share || 0, percent(queue.full_share)), bar(queue.empty_share || 0, percent(queue.empty_share)),
    count(queue.mean_buffers), count(queue.max_buffers), count(queue.dropped)])));
}

/** @param {Json} pipeline */
function streamsCard({ streams }) {
  return streams.length > 1 && card("Streams", table(["stream", ">fps", ">nominal", ">latency", "heaviest element"], streams.map((/** @type {Json} */ stream) => [
    stream.name, count(stream.fps), count(stream.nominal_fps), duration(stream.latency && stream.latency.mean_ns), stream.heaviest]),
  (i) => (streams[i].behind ? "worse" : "")));
}

/** @param {import("./source.js").Source} source */
export function pipelineView({ report: { pipeline } }) {
  if (!pipeline) return { element: emptyState("No pipeline", "To find the bottleneck of a GStreamer or DeepStream pipeline:", "sonde record --gst -- COMMAND") };
  const pace = pipeline.fps ? `${count(pipeline.fps)} fps${pipeline.nominal_fps ? ` of ${count(pipeline.nominal_fps)}` : ""}, ` : "";
  return {
    element: html("div", { class: "cards" },
      card(`Pipeline: ${pace}${pipeline.bottleneck ? `limited by ${pipeline.bottleneck}` : "no bottleneck found"}`, graph(pipeline)),
      stagesCard(pipeline), queuesCard(pipeline), streamsCard(pipeline)),
  };
}
