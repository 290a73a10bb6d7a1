// This module draws a directed graph in columns, from left to right.
// An edge that leads back is drawn below the nodes.

import { h } from "./dom.js";
import { mark } from "./parts.js";
import { tone } from "./words.js";

// These sizes are in pixels.
const HEIGHT = 46;
const ROW_GAP = 14;
const COLUMN_GAP = 44;
const MARGIN = 6;
const BACK_EDGE_GAP = 22;

/** Return the nodes in topological order. An edge that closes a cycle is ignored. */
function ordered(nodes) {
  const seen = new Set();
  const order = [];
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const visit = (node) => {
    if (!node || seen.has(node)) return;
    seen.add(node);
    node.next.forEach((id) => visit(byId.get(id)));
    order.unshift(node);
  };
  nodes.forEach(visit);
  return order;
}

/**
 * Give each node a spot, which has a column and a height `y`. A long edge gets a spot of its own,
 * a lane, in each column that it crosses, so that no node is drawn over it.
 */
function layout(nodes) {
  const order = ordered(nodes);
  const spots = new Map(order.map((node, rank) => [node.id, { rank, column: 0, from: [] }]));
  const edges = order.flatMap((node) => node.next.filter((id) => spots.has(id)).map((id) => [spots.get(node.id), spots.get(id)]));
  const onward = edges.filter(([a, b]) => a.rank < b.rank);
  const back = edges.filter(([a, b]) => a.rank >= b.rank);
  for (const [a, b] of onward) b.column = Math.max(b.column, a.column + 1);
  const columns = [];
  for (const { id } of nodes) (columns[spots.get(id).column] ??= []).push(spots.get(id));
  const paths = onward.map(([a, b]) => {
    const path = [a];
    for (let column = a.column + 1; column < b.column; column++) {
      a.lanes ??= []; // The edges from one node share their lanes.
      a.lanes[column] ??= { column, from: [path.at(-1)], lane: true };
      const lane = a.lanes[column];
      if (!columns[column].includes(lane)) columns[column].push(lane);
      path.push(lane);
    }
    b.from.push(path.at(-1));
    return [...path, b];
  });
  // A spot is best placed at the mean height of those that lead to it.
  const preferredY = (spot) => spot.from.reduce((sum, other) => sum + other.y, 0) / (spot.from.length || 1);
  let bottom = 0;
  for (const column of columns) {
    let free = MARGIN;
    for (const spot of column.sort((a, b) => preferredY(a) - preferredY(b))) {
      const half = spot.lane ? 0 : HEIGHT / 2;
      spot.y = Math.max(free + half, preferredY(spot));
      free = spot.y + half + ROW_GAP;
    }
    bottom = Math.max(bottom, free - ROW_GAP);
  }
  return { spots, paths, back, bottom, columns: columns.length };
}

/** Draw `nodes`. Each has `id`, `next`, `title`, `note` and `state`, and may have `chosen` and `onclick`. */
export function graph(nodes, width, label) {
  const { spots, paths, back, bottom, columns } = layout(nodes);
  const left = (spot) => MARGIN + spot.column * (width + COLUMN_GAP);
  const forwardPath = (path) => path.slice(1).reduce((d, spot, index) => {
    const [x, bend] = [left(spot), left(spot) - COLUMN_GAP / 2];
    return `${d}C${bend} ${path[index].y} ${bend} ${spot.y} ${x - 2} ${spot.y}${spot.lane ? `H${x + width}` : ""}`;
  }, `M${left(path[0]) + width} ${path[0].y}`);
  const backPath = ([a, b], index) => {
    const [out, into, y] = [left(a) + width * 0.65, left(b) + width * 0.35, bottom + BACK_EDGE_GAP + index * 9];
    return `M${out} ${a.y + HEIGHT / 2}V${y - 8}q0 8 -8 8H${into + 8}q-8 0 -8 -8V${b.y + HEIGHT / 2 + 2}`;
  };
  const size = {
    width: 2 * MARGIN + columns * (width + COLUMN_GAP) - COLUMN_GAP,
    height: bottom + MARGIN + (back.length ? BACK_EDGE_GAP + back.length * 9 : 0),
  };
  const box = (node) => {
    const spot = spots.get(node.id);
    const style = `left: ${left(spot)}px; top: ${spot.y - HEIGHT / 2}px; width: ${width}px; height: ${HEIGHT}px`;
    // The Tab key skips the nodes, because the list below reaches every task by keyboard.
    const clickable = node.onclick ? { onclick: node.onclick, tabindex: -1, "aria-pressed": node.chosen } : {};
    return h(node.onclick ? "button.node" : "div.node", { key: node.id, class: tone(node.state), style, title: node.title, ...clickable },
      mark(node.state), h("span.what", null, node.title), h("span.facts", null, node.note));
  };
  const centre = nodes.find((node) => node.chosen) ?? nodes.find((node) => node.state === "running");
  const reveal = (frame) => {
    const spot = centre && spots.get(centre.id);
    const where = spot && `${left(spot)} ${spot.y} ${frame.clientWidth}`;
    if (!spot || frame.dataset.centre === where) return;
    frame.dataset.centre = where;
    frame.scrollTo(left(spot) + (width - frame.clientWidth) / 2, spot.y - frame.clientHeight / 2);
  };
  const arrow = { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 5, markerHeight: 5, orient: "auto" };
  return h("div.graph", { key: label, role: "group", "aria-label": label, tabindex: 0, after: reveal },
    h("div.canvas", { style: `width: ${size.width}px; height: ${size.height}px` },
      h("svg.edges", { ...size, "aria-hidden": true },
        h("defs", null, h("marker", arrow, h("path", { d: "M0 0l8 4-8 4z" }))),
        paths.map((path) => h("path.edge", { d: forwardPath(path) })),
        back.map((edge, index) => h("path.edge.back", { d: backPath(edge, index) }))),
      nodes.map(box)));
}
