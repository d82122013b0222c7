// Wire bytes over time, each bar split into what it carried.

import { bytes } from "../lib/format.js";
import { most } from "../lib/lists.js";
import { KINDS } from "../lib/usage.js";
import { box, chart, legend } from "./frame.js";
import { linear, slots } from "./scales.js";

/** @type {Record<Period, Intl.DateTimeFormatOptions>} */
const TICKS = {
  hour: { weekday: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23" },
  day: { month: "short", day: "numeric" },
  month: { month: "short", year: "numeric" },
};

/** @type {(periods: (Totals & { start: string })[], period: Period) => Child} */
export function usageChart(periods, period) {
  const format = new Intl.DateTimeFormat("en", { timeZone: "UTC", ...TICKS[period] });
  const labels = periods.map(({ start }) => format.format(new Date(start)));
  const axes = {
    label: `Payload against padding, by the ${period}`,
    height: 300,
    x: slots(labels),
    xTitle: "UTC",
    y: linear(0, 1.05 * most(periods, ({ wire }) => wire), bytes),
    yTitle: "Wire bytes, both ways",
  };
  return [
    legend(KINDS.map(({ key, name }) => [key, name])),
    chart(axes, (area) => periods.map((totals, at) => bar(area, totals, at, labels[at]))),
  ];
}

/** @type {(area: Area, totals: Totals, at: number, label: string) => Child} */
function bar({ x, y }, totals, at, label) {
  let below = 0;
  return KINDS.filter(({ key }) => totals[key] > 0).map(({ key, name }) => {
    const hint = `${label}. ${name}: ${bytes(totals[key])}`;
    below += totals[key];
    return box(key, x(at - 0.4), x(at + 0.4), y(below), y(below - totals[key]), hint);
  });
}
