// Money, and payload against padding over time, by tenant and by service.

import { hasCode } from "../lib/api.js";
import {
  monthName,
  monthsAfter,
  periodFor,
  periodStarts,
  thisMonth,
  usualSpan,
} from "../lib/calendar.js";
import { fill, h, save } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { action } from "../parts/forms.js";
import { chosenSpan, spanForm } from "../parts/hours.js";
import { go, heading, href, link, note, notice, row, switcher } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { empty } from "../parts/states.js";
import { closingPanel } from "./billing-month.js";
import { breakdown, exactTotals, headline, overTime } from "./billing-tables.js";
import { withheldCard } from "./billing-withheld.js";

/** @typedef {ReturnType<typeof reportOf>} Report */

const SPANS = { hour: "48 hours", day: "A month", month: "12 months", chosen: "Chosen hours" };
const GROUPINGS = { tenant: "By tenant", service: "By service" };
const TRIES_AT_A_CSV = 3;

/** @type {Page} */
export async function billingPage({ api, query, role, tenantId }) {
  const seesAll = role === "operator" || tenantId === null;
  const view = chosenView(query, seesAll);
  const isWhole = seesAll && !view.tenant && !view.service;
  const by = isWhole ? view.by : "service";
  const report = reportOf(api.actingFor(view.tenant), view, by, chosenSpan(query));
  const hasEnded = view.period === "day" && view.month < thisMonth();
  const shown = live(api, report.look, ({ rows, timed, withheld, closed }) => [
    trail(view, rows, seesAll),
    view.period === "day" && standing(view.month, closed, hasEnded),
    rows.length > 0
      ? [
          headline(rows),
          overTime(timed, report.starts, report.period),
          breakdown(rows, by, view, seesAll),
          withheldCard(withheld, rows, { seesAll, closed }),
          exactTotals(rows),
        ]
      : empty("No usage in this span.", "Choose an earlier month, or a longer span."),
  ]);
  return [
    heading(
      "Billing",
      "Bills count wire bytes. Overhead is all that is not payload, over payload.",
    ),
    row(
      choosing("Span", view, "period", SPANS),
      isWhole && choosing("Grouping", view, "by", GROUPINGS),
      action({ label: "Download CSV", tone: "primary", run: downloading(report, shown.reload) }),
      action({ label: "Download FOCUS", run: () => report.saveFocus() }),
    ),
    view.period === "day" && months(view),
    view.period === "chosen" && hours(view, report.span),
    shown,
    role === "operator" && hasEnded && isWhole && closingPanel(api, view.month, shown.reload),
  ];
}

/** @type {(query: URLSearchParams, seesAll: boolean) => BillingView} */
function chosenView(query, seesAll) {
  const period = query.get("period");
  /** @type {(name: string) => string | undefined} */
  const id = (name) => query.get(name)?.match(/^[\w-]{1,64}$/)?.[0];
  return {
    period: period === "hour" || period === "month" || period === "chosen" ? period : "day",
    ...(query.has("start") && chosenSpan(query)),
    month: query.get("month")?.match(/^2\d{3}-(0[1-9]|1[0-2])$/)?.[0] ?? thisMonth(),
    by: query.get("by") === "service" ? "service" : "tenant",
    tenant: seesAll ? id("tenant") : null,
    service: id("service"),
  };
}

/**
 * The page and its downloads ask for the same rows. Those of a closed month are the frozen ones.
 * @param {Api} api
 * @param {BillingView} view
 * @param {Grouping} by
 * @param {Span} chosen
 */
function reportOf(api, view, by, chosen) {
  const { month, service } = view;
  const span = view.period === "chosen" ? chosen : usualSpan(view.period, month);
  const period = view.period === "chosen" ? periodFor(span) : view.period;
  const starts = periodStarts(period, span);
  // The latest hours and months have no end, so a page that stays open misses no usage.
  const isOpen = view.period === "hour" || view.period === "month";
  const asked = { period, by, ...span, ...(isOpen && { end: null }), service_id: service };
  const name = view.period === "day" ? month : `from-${span.start.slice(0, 10)}`;
  async function frozen() {
    if (view.period !== "day" || month >= thisMonth()) return null;
    return api.all(`months/${month}/usage`).catch((error) => {
      if (hasCode(error, "conflict")) return null;
      throw error;
    });
  }
  async function payers() {
    const kept = await frozen();
    // The frozen report has no filter, and one service's money is the same in both.
    const isFrozen = kept !== null && !service;
    // One report by period and one by payer are far shorter than a single report by both.
    const rows = isFrozen ? kept : await api.all("usage", { ...asked, period: "month" });
    return { rows, isFrozen, closed: kept !== null };
  }
  async function look() {
    const [standing, timed] = await Promise.all([
      payers(),
      api.all("usage", { ...asked, by: "tenant" }),
    ]);
    const isHeld = standing.rows.some((each) => each.payload_held_back);
    const withheld = isHeld ? await api.all("withheld") : [];
    return { ...standing, timed, withheld };
  }
  /** @type {(isFrozen: boolean) => Promise<Blob>} */
  const csv = (isFrozen) =>
    isFrozen ? api.blob(`months/${month}/usage.csv`) : api.blob("usage.csv", asked);
  async function saveFocus() {
    const file =
      !service && (await frozen())
        ? api.blob(`months/${month}/usage/focus.csv`)
        : api.blob("usage/focus.csv", asked);
    save(await file, `focus-${name}.csv`);
  }
  return { span, period, starts, filename: `usage-${name}.csv`, payers, look, csv, saveFocus };
}

/**
 * Usage arrives all the time. The file has the page's totals if the page was the same before it
 * was made and after.
 * @type {(report: Report, reload: Callback) => Act}
 */
function downloading(report, reload) {
  return async (outcome) => {
    for (let tries = 1; ; tries += 1) {
      const before = await report.payers();
      const file = await report.csv(before.isFrozen);
      await reload();
      const isSteady = JSON.stringify(before.rows) === JSON.stringify((await report.payers()).rows);
      if (!isSteady && tries < TRIES_AT_A_CSV) continue;
      const warning = "Usage arrived while the file was made, so the page is a little ahead of it.";
      fill(outcome, !isSteady && notice("warn", warning));
      return save(file, report.filename);
    }
  };
}

/**
 * @type {(label: string, view: BillingView, field: "period" | "by", names: Record<string, string>)
 *   => Child}
 */
function choosing(label, view, field, names) {
  const options = Object.entries(names).map(([value, text]) => ({
    text,
    to: href("billing", { ...view, [field]: value }),
    chosen: view[field] === value,
  }));
  return switcher(label, options);
}

/** @type {Cell<BillingView>} */
function months(view) {
  /** @type {(id: string, month: string) => Child} */
  const step = (id, month) =>
    h("a", { id, href: href("billing", { ...view, month }) }, monthName(month));
  return row(
    h("h2", monthName(view.month)),
    note("Earlier: ", step("earlier-month", monthsAfter(view.month, -1))),
    view.month < thisMonth() && note("Later: ", step("later-month", monthsAfter(view.month, 1))),
  );
}

/** @type {(view: BillingView, span: Span) => Child} */
function hours(view, span) {
  return [
    spanForm(span, (chosen) => go("billing", { ...view, ...chosen })),
    h("h2", `From ${moment(span.start)} until ${moment(span.end)}`),
  ];
}

/** @type {(month: string, closed: boolean, hasEnded: boolean) => Child} */
function standing(month, closed, hasEnded) {
  const name = monthName(month);
  if (closed) return notice("good", `${name} is closed, so its bill is final.`);
  const state = hasEnded ? "is not closed, so late usage may still add to it" : "has not ended";
  return notice("plain", `${name} ${state}. Months are in UTC.`);
}

/** @type {(view: BillingView, rows: Rest.UsageRow[], seesAll: boolean) => Child} */
function trail(view, rows, seesAll) {
  if (!view.tenant && !view.service) return null;
  const tenant = rows[0]?.tenant_name ?? view.tenant;
  /** @type {(text: Child, changes?: Fields) => Child} */
  const up = (text, changes) => link(text, "billing", { ...view, service: null, ...changes });
  return note(
    up(seesAll ? "All tenants" : "All services", { tenant: null }),
    view.tenant && [" › ", view.service ? up(tenant) : tenant],
    view.service && [" › ", rows[0]?.service_name ?? view.service],
  );
}
