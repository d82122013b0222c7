// What an observer sees of several fetches: the bytes from the host, against time.

import { bytes, duration } from "../lib/format.js";
import { most } from "../lib/lists.js";
import { chart, polyline } from "./frame.js";
import { linear } from "./scales.js";

const DASH = 7;

/** @type {(trace?: Rest.AuditTrace) => number} */
export const totalBytes = (trace) => trace?.points.at(-1)?.[1] ?? 0;

/**
 * Charts that share `mostBytes` can be compared.
 * @type {(label: string, traces: Trace[], mostBytes: number) => Child}
 */
export function tracesChart(label, traces, mostBytes) {
  const times = traces.flatMap((trace) => trace.points.map(([time]) => time));
  const [first, last] = [times.length ? Math.min(...times) : 0, most(times, (time) => time)];
  const spare = Math.max((last - first) / 8, 5);
  const axes = {
    label,
    x: linear(-spare, last - first + spare, duration),
    xTitle: `Time after the earliest packet, at ${duration(first)}`,
    y: linear(0, mostBytes * 1.08, bytes),
    yTitle: "Bytes from the host",
  };
  const twins = Map.groupBy(traces, (trace) => String(trace.points));
  return chart(axes, (area) =>
    [...twins.values()].map((alike) =>
      alike.map((trace, at) =>
        polyline(trace.colour, steps(area, trace, first), sharedDashes(at, alike.length)),
      ),
    ),
  );
}

/** @type {(area: Area, trace: Trace, first: number) => number[][]} */
function steps({ x, y, left, right }, { points }, first) {
  const corners = [[left, y(0)]];
  let level = y(0);
  for (const [time, total] of points) {
    corners.push([x(time - first), level], [x(time - first), y(total)]);
    level = y(total);
  }
  return [...corners, [right, level]];
}

/**
 * Traces that coincide share their line dash by dash, so that none hides the others.
 * @type {(at: number, among: number) => Attributes}
 */
function sharedDashes(at, among) {
  return {
    "stroke-dasharray": `${DASH} ${DASH * (among - 1)}`,
    "stroke-dashoffset": -DASH * at,
  };
}
