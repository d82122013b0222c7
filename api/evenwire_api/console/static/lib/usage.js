// Adds up the rows of a usage report.

import { sum } from "./lists.js";

/** What wire bytes are made of, from the bottom of a bar to its top. */
export const KINDS = [
  { key: "payload", name: "Payload", columns: ["payload"] },
  { key: "padding", name: "Padding", columns: ["padding"] },
  { key: "held", name: "Held back", columns: ["held_back"] },
  { key: "other", name: "Protocol and resent", columns: ["protocol", "resent"] },
];

export const SPANS = {
  hour: { name: "48 hours", periods: 48 },
  day: { name: "30 days", periods: 30 },
  month: { name: "12 months", periods: 12 },
};

/** Bytes both ways, by kind. `overhead` is over the traffic whose payload is shown. */
export function totals(rows) {
  const total = (column) => sum(rows, (row) => bothWays(row, column));
  const kinds = Object.fromEntries(KINDS.map(({ key, columns }) => [key, sum(columns, total)]));
  const extra = sum(rows, (row) => row.overhead_ratio * bothWays(row, "payload"));
  return {
    ...kinds,
    wire: total("wire"),
    exchanges: sum(rows, (row) => row.exchanges),
    overhead: kinds.payload ? extra / kinds.payload : null,
  };
}

/** The milliseconds under each timing defence that was used, by its column's name. */
export function defenceTimes(rows) {
  const names = Object.keys(rows[0]).filter((name) => name.endsWith("_ms"));
  const times = names.map((name) => [name, sum(rows, (row) => row[name])]);
  return times.filter(([, ms]) => ms > 0);
}

/** The start of each period of a span, as ISO 8601, ending with the one that is running. */
export function periodStarts(period) {
  const now = new Date();
  const [year, month, day] = [now.getUTCFullYear(), now.getUTCMonth(), now.getUTCDate()];
  const ago = {
    hour: (back) => Date.UTC(year, month, day, now.getUTCHours() - back),
    day: (back) => Date.UTC(year, month, day - back),
    month: (back) => Date.UTC(year, month - back),
  }[period];
  const { periods } = SPANS[period];
  return Array.from({ length: periods }, (_, at) => new Date(ago(periods - 1 - at)).toISOString());
}

/** The totals of each period, with zeros for one that has no rows. */
export function byPeriod(rows, starts) {
  const groups = Map.groupBy(rows, (row) => Date.parse(row.period_start));
  return starts.map((start) => ({ start, ...totals(groups.get(Date.parse(start)) ?? []) }));
}

function bothWays(row, column) {
  return (row[`${column}_bytes_out`] ?? 0) + (row[`${column}_bytes_in`] ?? 0);
}
