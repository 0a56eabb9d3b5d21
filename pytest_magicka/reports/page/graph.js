// A loadout's trigger graph as a plotly figure. It is laid offset here, and only when it is opened.
// A node is [skill, role, margin, need], the source first. An edge is [from, to, role, label].
"use strict";

const ROLES = {
  dormant: { color: "#8b949e", width: 1, dash: "dot", symbol: "circle-open" },
  live: { color: "#4c8ddb", width: 1.2, dash: "solid", symbol: "circle" },
  loop: { color: "#e5534b", width: 2.4, dash: "solid", symbol: "diamond" },
};
const ROW_HEIGHT = 64;
const MIN_COLUMN_WIDTH = 110;
const CLEARANCE = 13; // between an arrow's end and the middle of its node
const MAX_LABELLED_EDGES = 8;

// Plotly reads some HTML in any text.
const escapeHtml = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const truncateLabel = (name) => (name.length > 22 ? `${name.slice(0, 21)}…` : name);

// Nodes by their distance from the source. Unreachable nodes start again at depth 1.
function groupByDepth(nodes, edges) {
  const depths = new Map();
  for (const start of nodes.keys()) {
    if (depths.has(start)) continue;
    depths.set(start, start ? 1 : 0);
    const queue = [start];
    for (const node of queue) {
      for (const [from, to] of edges) {
        if (from !== node || depths.has(to)) continue;
        depths.set(to, depths.get(node) + 1);
        queue.push(to);
      }
    }
  }
  const columns = [];
  for (const [node, depth] of depths) (columns[depth] ??= []).push(node);
  return columns;
}

// Positions in pixels. Columns beyond the width wrap into bands of alternating direction.
function computeLayout(columns, width) {
  const columnCount = Math.min(columns.length, Math.max(2, Math.floor(width / MIN_COLUMN_WIDTH)));
  const step = Math.min(width / columnCount, 260);
  const points = [];
  let top = 20;
  for (let band = 0; band * columnCount < columns.length; band++) {
    const members = columns.slice(band * columnCount, (band + 1) * columnCount);
    const rows = Math.max(2, ...members.map((column) => column.length));
    members.forEach((column, index) => {
      const x = width / 2 + step * (index - (columnCount - 1) / 2) * (band % 2 ? -1 : 1);
      column.forEach((node, row) => {
        points[node] = [x, top + ROW_HEIGHT * (row + (rows - column.length + 1) / 2)];
      });
    });
    top += rows * ROW_HEIGHT;
  }
  return { points, height: top + 20 };
}

// Every edge bends to its own left, so the two directions between a pair stay apart.
function computeCurve([x0, y0], [x1, y1]) {
  const steps = Array.from({ length: 61 }, (_, step) => step / 60);
  const length = Math.hypot(x1 - x0, y1 - y0);
  // An edge within a column bends more, to avoid the nodes between its ends.
  const bend = x0 === x1 ? Math.min(1.4, 900 / length) : Math.min(0.5, 90 / length);
  const getArcPoint = (t) => {
    const offset = bend * t * (1 - t);
    return [x0 + (x1 - x0) * t + (y1 - y0) * offset, y0 + (y1 - y0) * t - (x1 - x0) * offset];
  };
  const getLoopPoint = (t) => [x0 - 16 * Math.sin(2 * Math.PI * t), y0 - 16 + 16 * Math.cos(2 * Math.PI * t)];
  const isClear = ([x, y]) => Math.min(Math.hypot(x - x0, y - y0), Math.hypot(x - x1, y - y1)) > CLEARANCE;
  return steps.map(length ? getArcPoint : getLoopPoint).filter(isClear);
}

const splitCoordinates = (points) => ({ x: points.map((p) => p[0]), y: points.map((p) => p[1]) });

function createEdgeTraces(role, edges, points) {
  const { color, width, dash } = ROLES[role];
  const curves = edges.map(([from, to]) => computeCurve(points[from], points[to]));
  const lines = { ...splitCoordinates(curves.flatMap((c) => [...c, [null, null]])), line: { color, width, dash } };
  // An arrowhead takes its angle from the point before it, which is not drawn.
  const size = curves.flatMap(() => [0, 8 + width]);
  const marker = { symbol: "arrow", angleref: "previous", color, size, opacity: 1, line: { width: 0 } };
  return [
    { ...lines, mode: "lines", hoverinfo: "skip", name: `${role} edges` },
    { ...splitCoordinates(curves.flatMap((c) => c.slice(-2))), mode: "markers", marker, hoverinfo: "skip" },
  ];
}

function createLabelTrace(edges, points) {
  const getMidpoint = (line) => line[line.length >> 1];
  return {
    ...splitCoordinates(edges.map(([from, to]) => getMidpoint(computeCurve(points[from], points[to])))),
    mode: "text",
    text: edges.map((edge) => (edges.length > MAX_LABELLED_EDGES ? " " : escapeHtml(truncateLabel(edge[3])))),
    textfont: { size: 11, style: "italic" },
    hovertext: edges.map((edge) => escapeHtml(edge[3])),
    hoverinfo: "text",
  };
}

function createNodeTrace(nodes, points) {
  const formatSigned = (number) => (number < 0 ? "" : "+") + Number(number.toPrecision(3));
  const createLabeler = (shorten) => ([skill, , margin]) =>
    escapeHtml(shorten(skill ?? "(environment)")) + (margin === null ? "" : `<br>margin ${formatSigned(margin)}`);
  const formatNeed = ([, , , need]) => (need === null ? "" : `<br>needs ${need}`);
  const getStyles = (key) => nodes.map(([, role]) => ROLES[role][key]);
  return {
    ...splitCoordinates(points),
    name: "skills",
    mode: "markers+text",
    marker: { size: 15, color: getStyles("color"), symbol: getStyles("symbol") },
    text: nodes.map(createLabeler(truncateLabel)),
    textposition: "bottom center",
    hovertext: nodes.map((node) => createLabeler(String)(node) + formatNeed(node)),
    hoverinfo: "text",
  };
}

function createTriggerGraph({ nodes, edges }, width) {
  const { points, height } = computeLayout(groupByDepth(nodes, edges), width);
  const createRoleTraces = (role) => createEdgeTraces(role, edges.filter((edge) => edge[2] === role), points);
  return {
    data: [...Object.keys(ROLES).flatMap(createRoleTraces), createLabelTrace(edges, points), createNodeTrace(nodes, points)],
    layout: {
      height,
      showlegend: false,
      xaxis: { visible: false, range: [0, width] },
      yaxis: { visible: false, range: [height, 0] },
    },
  };
}
