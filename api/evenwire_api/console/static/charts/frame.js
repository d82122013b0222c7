// A chart's axes and caption. It is drawn in pixels, again at each new width, so text keeps its size.

import { fill, h, svg } from "../lib/dom.js";

const MARGIN = { top: 26, right: 24, bottom: 42, left: 62 };
const PIXELS_PER_TICK = { x: 76, y: 36 };

/**
 * `draw` returns the marks, and `label` describes the chart in words.
 * @type {(axes: Axes, draw: (area: Area) => Child) => HTMLElement & { redraw(): void }}
 */
export function chart({ label, height = 260, x, xTitle, y, yTitle }, draw) {
  const picture = svg("svg", { role: "img", "aria-label": label, height });
  const element = h("div.chart", picture);
  function redraw() {
    const { top, left } = MARGIN;
    const [right, bottom] = [element.clientWidth - MARGIN.right, height - MARGIN.bottom];
    if (right <= left) return;
    /** @type {Area} */
    const area = {
      top,
      bottom,
      left,
      right,
      x: (value) => left + x.share(value) * (right - left),
      y: (value) => bottom - (y?.share(value) ?? 0) * (bottom - top),
    };
    fill(picture, y && yAxis(area, y), text(0, 12, yTitle), draw(area), xAxis(area, x, xTitle));
  }
  new ResizeObserver(redraw).observe(element);
  return Object.assign(element, { redraw });
}

/**
 * `entries` are [class, text].
 * @type {(entries: string[][]) => Child}
 */
export function legend(entries) {
  /** @type {Cell<string[]>} */
  const entry = ([kind, name]) => h("li", h("span.swatch", { class: kind }), name);
  return h("ul.legend", entries.map(entry));
}

/**
 * @type {(kind: string, left: number, right: number, top: number, bottom: number, hint?: string)
 *   => SVGElement}
 */
export function box(kind, left, right, top, bottom, hint) {
  const size = { width: Math.max(right - left, 0), height: Math.max(bottom - top, 0) };
  return svg("rect", { class: kind, x: left, y: top, ...size }, hint && svg("title", hint));
}

/** @type {(kind: string, x1: number, y1: number, x2: number, y2: number) => Child} */
export function line(kind, x1, y1, x2, y2) {
  return svg("line", { class: kind, x1, y1, x2, y2 });
}

/** @type {(kind: string, points: number[][], attributes?: Attributes) => Child} */
export function polyline(kind, points, attributes = {}) {
  return svg("polyline", { class: kind, points: points.join(" "), ...attributes });
}

/** @type {(x: number, y: number, words: string, anchor?: string, kind?: string) => Child} */
export function text(x, y, words, anchor = "start", kind = "") {
  return svg("text", { class: kind || null, x, y, "text-anchor": anchor }, words);
}

/** @type {(area: Area, scale: Scale, title: string) => Child} */
function xAxis({ x, left, right, bottom }, scale, title) {
  const most = Math.max(3, Math.floor((right - left) / PIXELS_PER_TICK.x));
  /** @type {Cell<number>} */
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

/** @type {(area: Area, scale: Scale) => Child} */
function yAxis({ y, left, right, top, bottom }, scale) {
  const most = Math.max(2, Math.floor((bottom - top) / PIXELS_PER_TICK.y));
  /** @type {Cell<number>} */
  const tick = (value) => [
    line("grid", left, y(value), right, y(value)),
    text(left - 8, y(value) + 4, scale.format(value), "end"),
  ];
  return scale.ticks(most).map(tick);
}
