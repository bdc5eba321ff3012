// A site's things to fix over time. A point stands until the next.

import { setContent } from "./components.js";
import { withFocusKey } from "./focus.js";
import { formatNumber, make } from "./shared.js";
import { formatDateTime, thingsToFix } from "./wording.js";

/** @import { Point } from "./api.js" */

/** The drawing is stretched to its box. Its labels are HTML, and so are not. */
const [WIDTH, HEIGHT] = [1000, 100];

/** @param {string} tag @param {Record<string, string | number>} attributes */
function svgElement(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, `${value}`);
  return element;
}

/** Older points have no such count. @param {Point[]} points */
const counted = (points) => points.flatMap(({ at, things_to_fix }) => (things_to_fix === undefined ? [] : { at, height: things_to_fix }));

/** Gives a round, even number that is not below `most`. @param {number} most */
function axisMaximum(most) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return [12, 16, 20, 30, 40, 50, 60, 80, 100].map((step) => (step * unit) / 10).find((top) => top >= most && top % 2 === 0) ?? 2;
}

/** @param {ReturnType<typeof counted>} points */
function drawArea(points) {
  const times = points.map((point) => Date.parse(point.at));
  const last = times[times.length - 1];
  // The latest state is given some width, however young it is.
  const [start, end] = [times[0], Math.max(Date.now(), last + Math.max((last - times[0]) / 25, 1000))];
  const top = axisMaximum(Math.max(...points.map((point) => point.height)));
  const xs = times.map((at) => ((at - start) / (end - start)) * WIDTH);
  const ys = points.map((point) => HEIGHT - (point.height / top) * HEIGHT);
  const svg = svgElement("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": "true" });
  svg.append(svgElement("path", { class: "grid", d: `M0 0H${WIDTH}M0 ${HEIGHT / 2}H${WIDTH}M0 ${HEIGHT}H${WIDTH}` }));
  const edge = `M0 ${ys[0]}${ys.map((y, index) => `V${y}H${xs[index + 1] ?? WIDTH}`).join("")}`;
  svg.append(svgElement("path", { class: "area", d: `${edge}V${HEIGHT}H0Z` }), svgElement("path", { class: "edge", d: edge }));
  return { svg, xs, top, start };
}

/** @param {Point[]} trend */
export const sparkline = (trend) => make("div", "spark", counted(trend).length > 0 && drawArea(counted(trend)).svg);

/** The pointer or the arrow keys choose the point that the legend reads out. @param {Point[]} trend */
export function chart(trend) {
  const points = counted(trend);
  if (!points.length) return make("p", "blank", "The next sweep starts this chart.");
  const { svg, xs, top, start } = drawArea(points);
  const [legend, cursor] = [make("p", "legend"), svgElement("path", { class: "cursor" })];
  const plot = withFocusKey("chart", Object.assign(make("div", "plot", svg), { tabIndex: 0, role: "slider", ariaLabel: "Things to fix over time" }));
  const latest = points.length - 1;
  Object.assign(plot, { ariaValueMin: "0", ariaValueMax: `${latest}` });
  svg.append(cursor);
  let chosen = latest;
  /** @param {number} index */
  const choose = (index, marked = true) => {
    chosen = Math.min(Math.max(index, 0), latest);
    const point = points[chosen];
    cursor.setAttribute("d", marked ? `M${xs[chosen]} 0V${HEIGHT}` : "");
    Object.assign(plot, { ariaValueNow: `${chosen}`, ariaValueText: `${formatDateTime(point.at)}: ${thingsToFix(point.height)}` });
    setContent(legend, make("span", "", thingsToFix(point.height)), make("span", "when", marked && formatDateTime(point.at)));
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
