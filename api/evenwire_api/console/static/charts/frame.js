// A chart's axes and caption. It is drawn in pixels, again at each new width, so text keeps its size.

import { fill, h, svg } from "../lib/dom.js";

const MARGIN = { top: 26, right: 24, bottom: 42, left: 62 };
const PIXELS_PER_TICK = { x: 76, y: 36 };

/**
 * `x` and `y` are scales, and `y` may be left out. `draw({ x, y, top, bottom, left, right })` gets
 * them as functions to pixels, and returns the marks. `label` describes the chart in words.
 */
export function chart({ label, height = 260, x, xTitle, y, yTitle }, draw) {
  const picture = svg("svg", { role: "img", "aria-label": label, height });
  const element = h("div.chart", picture);
  element.redraw = () => {
    const right = element.clientWidth - MARGIN.right;
    const area = { top: MARGIN.top, bottom: height - MARGIN.bottom, left: MARGIN.left, right };
    if (area.right <= area.left) return;
    area.x = (value) => area.left + x.share(value) * (area.right - area.left);
    area.y = (value) => area.bottom - y.share(value) * (area.bottom - area.top);
    fill(picture, y && yAxis(area, y), text(0, 12, yTitle), draw(area), xAxis(area, x, xTitle));
  };
  new ResizeObserver(element.redraw).observe(element);
  return element;
}

/** `entries` are [class, text]. */
export function legend(entries) {
  const entry = ([kind, name]) => h("li", h("span.swatch", { class: kind }), name);
  return h("ul.legend", entries.map(entry));
}

export function box(kind, left, right, top, bottom, hint) {
  const size = { width: Math.max(right - left, 0), height: Math.max(bottom - top, 0) };
  return svg("rect", { class: kind, x: left, y: top, ...size }, hint && svg("title", hint));
}

export function line(kind, x1, y1, x2, y2) {
  return svg("line", { class: kind, x1, y1, x2, y2 });
}

export function polyline(kind, points, attributes = {}) {
  return svg("polyline", { class: kind, points: points.join(" "), ...attributes });
}

export function text(x, y, words, anchor = "start", kind = null) {
  return svg("text", { class: kind, x, y, "text-anchor": anchor }, words);
}

function xAxis({ x, left, right, bottom }, scale, title) {
  const most = Math.max(3, Math.floor((right - left) / PIXELS_PER_TICK.x));
  const tick = (value) => [
    line("axis", x(value), bottom, x(value), bottom + 4),
    text(x(value), bottom + 18, scale.format(value), "middle"),
  ];
  return [
    line("axis", left, bottom, right, bottom),
    scale.ticks(most).map(tick),
    text(right, bottom + 37, title, "end"),
  ];
}

function yAxis({ y, left, right, top, bottom }, scale) {
  const most = Math.max(2, Math.floor((bottom - top) / PIXELS_PER_TICK.y));
  const tick = (value) => [
    line("grid", left, y(value), right, y(value)),
    text(left - 8, y(value) + 4, scale.format(value), "end"),
  ];
  return scale.ticks(most).map(tick);
}
