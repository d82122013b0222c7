// Overhead against min_size, with one point picked.

import { h, svg } from "../lib/dom.js";
import { compact, count, percent } from "../lib/format.js";
import { box, chart, legend, polyline } from "./frame.js";
import { logarithmic } from "./scales.js";

/** @type {["mean_overhead" | "byte_overhead", string, string][]} */
const SERIES = [
  ["mean_overhead", "first", "Mean overhead of an object"],
  ["byte_overhead", "second", "Overhead of all bytes"],
];
const LEAST_DRAWN = 1e-6;

/**
 * A point is picked with the pointer, or with the slider under the chart.
 * @type {(rows: Rest.PlanRow[], first: number, onPick: (row: Rest.PlanRow) => void) => Child}
 */
export function curveChart(rows, first, onPick) {
  const slider = h("input", { type: "range", max: rows.length - 1, value: first, oninput: pick });
  const axes = {
    label: "Overhead against min_size",
    height: 300,
    x: logarithmic(rows[0].min_size, rows[rows.length - 1].min_size, shortCount, 2),
    xTitle: "min_size",
    y: overheadScale(rows),
    yTitle: "Overhead, on a log scale",
  };
  const picture = chart(axes, (area) => [
    rows.map((_, at) => target(area, rows, at, slider, pick)),
    SERIES.map(([column, kind]) => series(area, rows, column, kind, slider.valueAsNumber)),
  ]);
  function pick() {
    const row = rows[slider.valueAsNumber];
    slider.ariaValueText = `${count(row.min_size)}, an overhead of ${percent(row.mean_overhead)}`;
    picture.redraw();
    onPick(row);
  }
  pick();
  return [
    legend(SERIES.map(([, kind, name]) => [kind, name])),
    picture,
    h("label.field", h("span", "Pick a min_size here, or on the curve"), slider),
  ];
}

/** @type {Format} */
function shortCount(value) {
  return value < 1e6 ? count(Math.round(value)) : compact(value);
}

/** @type {Format} */
function shortPercent(share) {
  return share < 1000 ? percent(share) : `${compact(100 * share)}%`;
}

/** @type {(rows: Rest.PlanRow[]) => Scale} */
function overheadScale(rows) {
  const values = rows.flatMap((row) => SERIES.map(([column]) => row[column]));
  const powers = values.map((value) => Math.log10(Math.max(value, LEAST_DRAWN)));
  const low = Math.floor(Math.min(...powers));
  const high = Math.max(Math.ceil(Math.max(...powers)), low + 1);
  return logarithmic(10 ** low, 10 ** high, shortPercent);
}

/**
 * @type {(area: Area, rows: Rest.PlanRow[], column: "mean_overhead" | "byte_overhead",
 *   kind: string, picked: number) => Child}
 */
function series({ x, y }, rows, column, kind, picked) {
  const points = rows.map((row) => [x(row.min_size), y(row[column])]);
  /** @type {(point: number[], at: number) => Child} */
  const dot = ([cx, cy], at) => svg("circle", { class: kind, cx, cy, r: at === picked ? 6 : 3 });
  return svg("g.passive", polyline(kind, points), points.map(dot));
}

/**
 * The strip of the chart that is nearer to one point than to its neighbours.
 * @type {(area: Area, rows: Rest.PlanRow[], at: number, slider: HTMLInputElement, pick: Callback)
 *   => Child}
 */
function target({ x, top, bottom }, rows, at, slider, pick) {
  const here = x(rows[at].min_size);
  /** @type {(other: Rest.PlanRow | undefined, edge: number) => number} */
  const halfway = (other, edge) => (other ? (here + x(other.min_size)) / 2 : here + edge);
  const kind = at === slider.valueAsNumber ? "target picked" : "target";
  const hint = `min_size ${count(rows[at].min_size)}: ${percent(rows[at].mean_overhead)}`;
  const strip = box(kind, halfway(rows[at - 1], -8), halfway(rows[at + 1], 8), top, bottom, hint);
  strip.onclick = () => {
    slider.valueAsNumber = at;
    pick();
  };
  return strip;
}
