// Months and the periods of a report, in UTC. A month is written as 2026-01.

export const HOUR_MS = 3_600_000;
const MOST_BARS = 96;
const HOURS_SHOWN = 48;
const MONTHS_SHOWN = 12;
const inWords = new Intl.DateTimeFormat("en", { timeZone: "UTC", month: "long", year: "numeric" });

export const thisMonth = () => new Date().toISOString().slice(0, 7);
/** @type {(month: string) => string} */
export const monthName = (month) => inWords.format(new Date(month));

/** @type {(month: string, months: number) => string} */
export function monthsAfter(month, months) {
  const start = new Date(month);
  start.setUTCMonth(start.getUTCMonth() + months);
  return start.toISOString().slice(0, 7);
}

/**
 * That many hours, of which the last is this one.
 * @type {(hours: number) => Span}
 */
export function lastHours(hours) {
  const end = (Math.floor(Date.now() / HOUR_MS) + 1) * HOUR_MS;
  return { start: iso(end - hours * HOUR_MS), end: iso(end) };
}

/**
 * What a report by each period usually covers: `month`, or the latest hours or months.
 * @type {(period: Period, month: string) => Span}
 */
export function usualSpan(period, month) {
  if (period === "hour") return lastHours(HOURS_SHOWN);
  const [last, months] = period === "day" ? [month, 1] : [thisMonth(), MONTHS_SHOWN];
  return { start: iso(monthsAfter(last, 1 - months)), end: iso(monthsAfter(last, 1)) };
}

/**
 * The shortest period that gives a chart of the span few enough bars.
 * @type {(span: Span) => Period}
 */
export function periodFor({ start, end }) {
  const hours = (Date.parse(end) - Date.parse(start)) / HOUR_MS;
  if (hours <= MOST_BARS) return "hour";
  return hours <= 24 * MOST_BARS ? "day" : "month";
}

/**
 * The start of each period that the span touches, as ISO 8601.
 * @type {(period: Period, span: Span) => string[]}
 */
export function periodStarts(period, { start, end }) {
  /** @type {Record<Period, (at: number) => string>} */
  const steps = {
    hour: (at) => iso(Date.parse(start) + at * HOUR_MS),
    day: (at) => iso(Date.parse(start.slice(0, 10)) + at * 24 * HOUR_MS),
    month: (at) => iso(monthsAfter(start.slice(0, 7), at)),
  };
  const [nth, starts] = [steps[period], /** @type {string[]} */ ([])];
  while (nth(starts.length) < end) starts.push(nth(starts.length));
  return starts;
}

/** @type {(time: number | string) => string} */
const iso = (time) => new Date(time).toISOString();
