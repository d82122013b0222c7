// A span of whole hours that the user chooses, in UTC. The address holds it.

import { ExpectedError } from "../lib/api.js";
import { HOUR_MS, lastHours } from "../lib/calendar.js";
import { h } from "../lib/dom.js";
import { action, field } from "./forms.js";

const USUAL_HOURS = 7 * 24;
const MOST_YEARS = 10;

/**
 * The span in the address, or the last week if that has none.
 * @type {(query: URLSearchParams) => Span}
 */
export function chosenSpan(query) {
  const [start, end] = [query.get("start") ?? "", query.get("end") ?? ""];
  const isHour = /^2\d{3}-\d\d-\d\dT\d\d:00:00\.000Z$/;
  const isSound = isHour.test(start) && isHour.test(end) && fits({ start, end });
  return isSound ? { start, end } : lastHours(USUAL_HOURS);
}

/** @type {(span: Span, show: (span: Span) => unknown) => Child} */
export function spanForm(span, show) {
  const bounds = { min: "2000-01-01T00:00", max: "2999-12-31T23:00", step: HOUR_MS / 1000 };
  const [start, end] = [span.start, span.end].map((value) =>
    h("input", { type: "datetime-local", required: true, value: value.slice(0, 16), ...bounds }),
  );
  async function run() {
    const chosen = { start: `${start.value}:00.000Z`, end: `${end.value}:00.000Z` };
    if (!fits(chosen)) {
      const detail = `The span must end after it starts, by up to ${MOST_YEARS} years.`;
      throw new ExpectedError({ detail });
    }
    await show(chosen);
  }
  return action({ label: "Show", run }, field("From, in UTC", start), field("Until, in UTC", end));
}

/** @type {(span: Span) => boolean} */
function fits({ start, end }) {
  const hours = (Date.parse(end) - Date.parse(start)) / HOUR_MS;
  return hours > 0 && hours <= MOST_YEARS * 366 * 24;
}
