// A service's or a host's ledger. It shows whichever counters the API returns.

import { lastHours } from "../lib/calendar.js";
import { h } from "../lib/dom.js";
import { count, counted, moment, words } from "../lib/format.js";
import { sumOf } from "../lib/lists.js";
import { filters, keepInAddress } from "./filters.js";
import { chosenSpan, spanForm } from "./hours.js";
import { badge, disclosure, note, row } from "./layout.js";
import { live } from "./live.js";
import { empty } from "./states.js";
import { numeric, pagedTable, table } from "./tables.js";

/** @typedef {{ hours: Rest.LedgerHour[], days?: Rest.DailyGrade[] }} Ledger */

const CHOSEN = "chosen hours";
const PERIODS = ["7 days", "1 day", "30 days", "90 days", CHOSEN];

/** @type {Record<string, string>} */
const ADVICE = {
  default_schedules:
    "A reader asked for a name that was not published or deployed. If it should exist, do that again.",
  overruns_too_large: "An object outgrew its schedule. Deploy the present content.",
  overruns_too_slow:
    "The guest missed its schedule. Publish or deploy again, with a later first cell.",
  guest_failures: "The guest or its web server failed. Check their logs.",
  extensions: "A schedule was repeated, which an observer can see. Deploy the present content.",
  late_sids: "The guest named no sid in time. Raise the service's sid deadline.",
  foreign_sids: "The guest named a sid of another set. Give it the new assignments.",
  admission_waits: "Exchanges waited for capacity. Raise the service's share or memory.",
  ring_faults: "The guest wrote malformed records. Check its gpace.",
  gate_intervals: "No fault: at most this many bits can have left the mitigation domain.",
  missed_deadlines: "The guest's work outlasted an interval. Choose a slower mitigation domain.",
  leaked_bits:
    "The most that missed deadlines can have told the guest about its host. If it stays above zero, choose a slower domain.",
  diverged_replicas: "A replica's output differed, so its set was rebuilt. Tell the operator.",
  lost_replicas: "A replica died or lagged, so its set was rebuilt. Tell the operator.",
  short_runs: "No fault: the guest went idle, so its turn ended before the minimum run time.",
  late_batches: "Batches missed their boundary. Give HyPace a core of its own.",
};

/** @type {(api: Api, query: URLSearchParams, get: (span: Span) => Promise<Ledger>) => Child} */
export function ledgerPanel(api, query, get) {
  let chosen = chosenSpan(query);
  const period = filters(query, { ledger: ["Span", PERIODS] }, () => {
    form.hidden = !isChosen();
    counters.reload();
  });
  const isChosen = () => period.values.ledger === CHOSEN;
  /** @param {Span} span */
  function show(span) {
    chosen = span;
    for (const [name, hour] of Object.entries(span)) keepInAddress(name, hour);
    return counters.reload();
  }
  const form = h("div", { hidden: !isChosen() }, spanForm(chosen, show));
  const fetch = () =>
    get(isChosen() ? chosen : lastHours(24 * Number.parseInt(period.values.ledger, 10)));
  /** @type {Reloadable} */
  const counters = live(api, fetch, (data) =>
    ledger(data, isChosen() ? CHOSEN : `last ${period.values.ledger}`),
  );
  return [period, form, counters];
}

/** @type {(ledger: Ledger, period: string) => Child} */
function ledger({ hours, days = [] }, period) {
  if (hours.length === 0) {
    return empty(`No traffic in the ${period}.`, "Counters appear once a client has fetched.");
  }
  const names = Object.keys(hours[0]).filter((name) => !["hour", "exchanges"].includes(name));
  /** @type {(name: string) => number} */
  const total = (name) => sumOf(hours, name);
  const raised = names.filter((name) => total(name) > 0);
  const quiet = names.filter((name) => !raised.includes(name));
  const exchanges = `${counted(total("exchanges"), "exchange")} in the ${period}`;
  /** @type {Columns<string>} */
  const columns = {
    Counter: words,
    Events: numeric((name) => count(total(name))),
    Last: (name) => moment(hours.findLast((hour) => sumOf([hour], name) > 0)?.hour ?? ""),
    "What it means": (name) => h("span.prose", ADVICE[name]),
  };
  return [
    raised.length === 0
      ? h("p", `${exchanges}, and every counter is at zero.`)
      : [h("p", `${exchanges}.`), table("Ledger", columns, raised)],
    quiet.length > 0 && note("At zero: ", quiet.map(words).join(", ").toLowerCase(), "."),
    days.length > 0 && row(note("The host's timing:"), days.map(gradeBadge)),
    days.some((day) => day.grade === "late") &&
      note("A late batch is outside the guarantee. An instance can require a masked host."),
    disclosure("By the hour", hourly(hours, ["exchanges", ...raised])),
  ];
}

/** @type {Cell<Rest.DailyGrade>} */
function gradeBadge({ day, grade }) {
  return badge(`${day.slice(5)} ${grade}`, grade === "late" ? "warn" : "good");
}

/** @type {(hours: Rest.LedgerHour[], names: string[]) => Child} */
function hourly(hours, names) {
  /** @type {[string, Cell<Rest.LedgerHour>][]} */
  const counters = names.map((name) => [
    words(name),
    numeric((hour) => count(sumOf([hour], name))),
  ]);
  /** @type {Columns<Rest.LedgerHour>} */
  const columns = { Hour: ({ hour }) => moment(hour), ...Object.fromEntries(counters) };
  return pagedTable("Ledger by the hour", columns, hours.toReversed(), 12);
}
