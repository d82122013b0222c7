// One schedule on a time line: the whole exchange, and then its cells close up.

import { compact, counted, duration, exactDuration } from "../lib/format.js";
import { most } from "../lib/lists.js";
import { box, chart, legend, line, polyline } from "./frame.js";
import { linear } from "./scales.js";

const MOST_CELLS_DRAWN = 400;

/** @type {(run: Rest.Run) => number} */
export const lastCellUs = (run) => run.offset_us + ((run.count - 1) * run.spacing_ns) / 1000;

/** @type {(schedule: Rest.Schedule) => Child} */
export function timeline({ cells, runs }) {
  const [first, last] = [runs[0].offset_us, most(runs, lastCellUs)];
  const spare = Math.max((last - first) / 20, 2);
  const whole = {
    label: `The first cell leaves ${duration(first)} after the anchor`,
    height: 100,
    x: linear(0, last * 1.03, duration),
    xTitle: "Time after the request arrives",
    yTitle: "The whole exchange",
  };
  const closeUp = {
    label: `${counted(cells, "cell")} leave within ${duration(last - first)}`,
    height: 230,
    x: linear(-spare, last - first + spare, duration),
    xTitle: `Time after the first cell, at ${exactDuration(first)}`,
    y: linear(0, cells * 1.05, compact),
    yTitle: "Cells sent",
  };
  return [
    legend([
      ["waiting", "Silence, while the guest answers"],
      ["first", "Cells, real or dummy"],
    ]),
    chart(whole, ({ x, top, bottom }) => [
      box("waiting", x(0), x(first), top, bottom),
      runs.map((run) => {
        const left = x(run.offset_us);
        const right = Math.max(x(lastCellUs(run)), left + 3);
        return box("first", left, right, top, bottom, counted(run.count, "cell"));
      }),
    ]),
    chart(closeUp, (area) => staircase(area, runs, first, cells <= MOST_CELLS_DRAWN)),
  ];
}

/**
 * A step and a tick for each cell, or else a slope for each run.
 * @type {(area: Area, runs: Rest.Run[], first: number, eachCell: boolean) => Child}
 */
function staircase({ x, y, left, right, bottom }, runs, first, eachCell) {
  const points = [[left, y(0)]];
  const ticks = [];
  let sent = 0;
  for (const run of runs) {
    const step = eachCell ? 1 : run.count;
    /** @type {Numeric} */
    const at = (cell) => x(run.offset_us - first + (cell * run.spacing_ns) / 1000);
    for (let cell = 0; cell < run.count; cell += step) {
      points.push([at(cell), y(sent)], [at(cell + step - 1), y(sent + step)]);
      sent += step;
      if (eachCell) ticks.push(line("first", at(cell), bottom - 7, at(cell), bottom));
    }
  }
  return [ticks, polyline("first", [...points, [right, y(sent)]])];
}
