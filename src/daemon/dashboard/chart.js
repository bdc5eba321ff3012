// A site's open bugs over time, stacked by severity with the worst at the bottom. A point stands until the next.

import { formatDateTime, setContent, withFocusKey } from "./components.js";
import { SEVERITIES, count, formatNumber, make } from "./shared.js";

/** @import { Point } from "./api.js" */

/** The drawing is stretched to its box. Its labels are HTML, and so are not. */
const [WIDTH, HEIGHT] = [1000, 100];

/** @param {string} tag @param {Record<string, string | number>} attributes */
function svgElement(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return element;
}

/** @param {Point} point */
const stackHeight = (point, layers = SEVERITIES.length) => SEVERITIES.slice(0, layers).reduce((sum, layer) => sum + point[layer], 0);

/** Gives a round, even number that is not below `most`. @param {number} most */
function axisMaximum(most) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return [12, 16, 20, 30, 40, 50, 60, 80, 100].map((step) => (step * unit) / 10).find((top) => top >= most && top % 2 === 0) ?? 2;
}

/** @param {Point[]} points */
function drawAreas(points) {
  const times = points.map((point) => Date.parse(point.at));
  const last = times[times.length - 1];
  // The latest state is given some width, however young it is.
  const [start, end] = [times[0], Math.max(Date.now(), last + Math.max((last - times[0]) / 25, 1000))];
  const top = axisMaximum(Math.max(...points.map((point) => stackHeight(point))));
  const xs = times.map((at) => ((at - start) / (end - start)) * WIDTH);
  /** @param {Point} point @param {number} layers */
  const y = (point, layers) => HEIGHT - (stackHeight(point, layers) / top) * HEIGHT;
  const svg = svgElement("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" });
  svg.append(svgElement("path", { class: "grid", d: `M0 0H${WIDTH}M0 ${HEIGHT / 2}H${WIDTH}M0 ${HEIGHT}H${WIDTH}` }));
  SEVERITIES.forEach((layer, below) => {
    const over = points.map((point, index) => `V${y(point, below + 1)}H${xs[index + 1] ?? WIDTH}`);
    const under = points.map((point, index) => `V${y(point, below)}H${xs[index]}`).reverse();
    svg.append(svgElement("path", { class: `area ${layer}`, d: `M0 ${y(points[0], below)}${over.join("")}${under.join("")}Z` }));
  });
  const edge = points.map((point, index) => `V${y(point, SEVERITIES.length)}H${xs[index + 1] ?? WIDTH}`);
  svg.append(svgElement("path", { class: "edge", d: `M0 ${y(points[0], SEVERITIES.length)}${edge.join("")}` }));
  return { svg, xs, top, start };
}

/** @param {Point[]} points */
export const sparkline = (points) => make("div", "spark", points.length > 0 && drawAreas(points).svg);

/** The pointer or the arrow keys choose the point that the legend reads out. @param {Point[]} points */
export function chart(points) {
  if (!points.length) return make("p", "blank", "The first sweep starts this chart.");
  const { svg, xs, top, start } = drawAreas(points);
  const [legend, cursor] = [make("p", "legend"), svgElement("path", { class: "cursor" })];
  const plot = withFocusKey("chart", Object.assign(make("div", "plot", svg), { tabIndex: 0, role: "slider", ariaLabel: "Open bugs over time" }));
  const latest = points.length - 1;
  Object.assign(plot, { ariaValueMin: "0", ariaValueMax: `${latest}` });
  svg.append(cursor);
  let chosen = latest;
  /** @param {number} index */
  const choose = (index, marked = true) => {
    chosen = Math.min(Math.max(index, 0), latest);
    const point = points[chosen];
    cursor.setAttribute("d", marked ? `M${xs[chosen]} 0V${HEIGHT}` : "");
    Object.assign(plot, { ariaValueNow: `${chosen}`, ariaValueText: `${formatDateTime(point.at)}: ${count(stackHeight(point), "open bug")}` });
    const layers = SEVERITIES.filter((layer) => points.some((other) => other[layer] > 0));
    const keys = layers.map((layer) => make("span", `key ${layer}`, layer === "info" ? `${formatNumber(point.info)} info` : count(point[layer], layer)));
    setContent(legend, ...keys, make("span", "when", marked ? formatDateTime(point.at) : !layers.length && "None so far"));
  };
  plot.onpointermove = ({ clientX }) => {
    const { left, width } = plot.getBoundingClientRect();
    choose(xs.findLastIndex((x) => x <= ((clientX - left) / width) * WIDTH));
  };
  plot.onpointerleave = plot.onblur = () => choose(latest, false);
  plot.onkeydown = (event) => {
    const to = { ArrowLeft: chosen - 1, ArrowRight: chosen + 1, Home: 0, End: latest }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    choose(to);
  };
  choose(latest, false);
  const scale = make("div", "scale", ...[top, top / 2, 0].map((value) => make("span", "", formatNumber(value))));
  return make("div", "chart", legend, scale, plot, make("div", "dates", make("span", "", formatDateTime(start)), make("span", "", "now")));
}
