// Money, and payload against padding over time, by tenant and by service.

import { usageChart } from "../charts/usage.js";
import { save } from "../lib/dom.js";
import { bytes, count, hours, moment, money, NONE, percent, words } from "../lib/format.js";
import { sumOf } from "../lib/lists.js";
import {
  byPeriod,
  costsOf,
  defencesUsed,
  KINDS,
  periodStarts,
  SPANS,
  totals,
} from "../lib/usage.js";
import { action } from "../parts/forms.js";
import {
  card,
  disclosure,
  figures,
  heading,
  href,
  link,
  note,
  row,
  switcher,
} from "../parts/layout.js";
import { empty, loading } from "../parts/states.js";
import { numeric, pagedTable } from "../parts/tables.js";

/** @typedef {{ period: Period, by: Grouping, tenant?: string | null, service?: string }} View */
/** @typedef {"tenant" | "service"} Grouping */
/** @typedef {Rest.UsageRow & Totals & { own: Rest.UsageRow[] }} Payer */

/** @type {Columns<Totals>} */
const AMOUNTS = {
  Exchanges: numeric((each) => count(each.exchanges)),
  "Wire bytes": numeric((each) => bytes(each.wire)),
  ...Object.fromEntries(KINDS.map(({ key, name }) => [name, numeric((each) => amount(each, key))])),
  Overhead: numeric((each) => percent(each.overhead)),
};

const COSTS = {
  Traffic: "wire_cost",
  Instances: "instance_cost",
  Storage: "storage_cost",
  "Timing defences": "defence_cost",
  Total: "cost",
};

/** @type {Record<string, string>} */
const DEFENCES = {
  gated_ms: "In a mitigation domain",
  replica_ms: "Median-timed replicas",
  blurred_ms: "Blurred",
  min_run_ms: "Minimum run time",
};

/** @type {Page} */
export async function billingPage({ api, query, role, tenantId }) {
  const seesAll = role === "operator" || tenantId === null;
  const view = chosenView(query, seesAll);
  /** @type {(changes: Fields) => string} */
  const to = (changes) => href("billing", { ...view, ...changes });
  const starts = periodStarts(view.period);
  const by = seesAll && !view.tenant && !view.service ? view.by : "service";
  const report = { period: view.period, by, start: starts[0], service_id: view.service };
  const scoped = api.actingFor(view.tenant);
  const filename = `usage-by-${by}-from-${starts[0].slice(0, 10)}.csv`;
  const run = async () => save(await scoped.blob("usage.csv", report), filename);
  const focus = async () => save(await scoped.blob("usage/focus.csv", report), `focus-${filename}`);
  /** @type {(field: keyof View, names: string[][]) => Parameters<typeof switcher>[1]} */
  const choices = (field, names) =>
    names.map(([value, text]) => ({
      text,
      to: to({ [field]: value }),
      chosen: view[field] === value,
    }));
  const groupings = [
    ["tenant", "By tenant"],
    ["service", "By service"],
  ];
  return [
    heading(
      "Billing",
      "Bills count wire bytes. Overhead is all that is not payload, over payload. ",
      link("See the prices", "prices"),
    ),
    row(
      switcher(
        "Span",
        choices(
          "period",
          Object.entries(SPANS).map(([key, { name }]) => [key, name]),
        ),
      ),
      seesAll && !view.tenant && !view.service && switcher("Grouping", choices("by", groupings)),
      action({ label: "Download CSV", tone: "primary", run }),
      action({ label: "Download FOCUS", run: focus }),
    ),
    loading(async () => {
      // One report by period and one by payer are far shorter than a single report by both.
      const [timed, rows] = await Promise.all([
        scoped.all("usage", { ...report, by: "tenant" }),
        scoped.all("usage", { ...report, period: "month" }),
      ]);
      return [
        trail(view, rows, seesAll),
        rows.length > 0
          ? [overTime(timed, starts, view.period), breakdown(rows, by, view, seesAll)]
          : empty(
              "No traffic in this span.",
              "Choose a longer one, or fetch through gpace connect.",
            ),
      ];
    }),
  ];
}

/** @type {(query: URLSearchParams, seesAll: boolean) => View} */
function chosenView(query, seesAll) {
  const period = query.get("period");
  /** @type {(name: string) => string | undefined} */
  const id = (name) => query.get(name)?.match(/^[\w-]{1,64}$/)?.[0];
  return {
    period: period === "hour" || period === "month" ? period : "day",
    by: query.get("by") === "service" ? "service" : "tenant",
    tenant: seesAll ? id("tenant") : null,
    service: id("service"),
  };
}

/** @type {(view: View, rows: Rest.UsageRow[], seesAll: boolean) => Child} */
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

/** @type {(rows: Rest.UsageRow[], starts: string[], period: Period) => Child} */
function overTime(rows, starts, period) {
  const all = totals(rows);
  const periods = byPeriod(rows, starts);
  /** @type {Columns<(typeof periods)[number]>} */
  const columns = {
    From: ({ start }) => moment(start),
    ...AMOUNTS,
    ...(all.costs.size > 0 && { Cost: numeric((each) => inCurrencies(each.costs)) }),
  };
  return [
    figures({
      Cost: all.costs.size > 0 && inCurrencies(all.costs),
      "Wire bytes": bytes(all.wire),
      Payload: amount(all, "payload"),
      Padding: amount(all, "padding"),
      "Held back": bytes(all.held),
      Overhead: percent(all.overhead),
    }),
    card(
      "Payload against padding",
      usageChart(periods, period),
      all.held > 0 &&
        note("Held back: payload and padding are told apart only once 1,000 exchanges cover them."),
      disclosure("As a table", pagedTable("Usage over time", columns, periods.toReversed(), 12)),
    ),
  ];
}

/** @type {(rows: Rest.UsageRow[], by: Grouping, view: View, seesAll: boolean) => Child} */
function breakdown(rows, by, view, seesAll) {
  const groups = [...Map.groupBy(rows, (each) => each.service_id ?? each.tenant_id).values()];
  const payers = groups.map((own) => ({ ...own[own.length - 1], ...totals(own), own }));
  /** @type {(text: Child, payer: Payer, service?: string | null) => Child} */
  const into = (text, { tenant_id }, service) =>
    link(text, "billing", { ...view, tenant: seesAll ? tenant_id : null, service });
  /** @type {Columns<Payer>} */
  const who = {
    ...(seesAll && { Tenant: (each) => into(each.tenant_name, each, null) }),
    ...(by === "service" && {
      Service: (each) =>
        each.service_id ? into(each.service_name, each, each.service_id) : "Stored content",
    }),
  };
  payers.sort((a, b) => b.wire - a.wire);
  const onTheWire = payers.filter((each) => by === "tenant" || each.service_id);
  return [
    costs(by, who, payers),
    card(`By ${by}`, pagedTable(`Usage by ${by}`, { ...who, ...AMOUNTS }, onTheWire)),
    defences(rows, who, payers),
  ];
}

/** @type {(by: Grouping, who: Columns<Payer>, payers: Payer[]) => Child} */
function costs(by, who, payers) {
  /** @type {(cost: [string, string]) => [string, Cell<Payer>]} */
  const column = ([name, field]) => [name, numeric(({ own }) => inCurrencies(costsOf(own, field)))];
  const columns = { ...who, ...Object.fromEntries(Object.entries(COSTS).map(column)) };
  const charged = payers.filter((each) => each.costs.size > 0);
  const title = `Cost by ${by}`;
  return charged.length > 0 && card(title, pagedTable(title, columns, charged));
}

/** @type {(costs: Map<string, number>) => string} */
function inCurrencies(costs) {
  return [...costs].map(([currency, amount]) => money(amount, currency)).join(" + ") || NONE;
}

/** @type {(rows: Rest.UsageRow[], who: Columns<Payer>, payers: Payer[]) => Child} */
function defences(rows, who, payers) {
  /** @type {(name: string) => [string, Cell<Payer>]} */
  const time = (name) => [
    DEFENCES[name] ?? words(name.slice(0, -"_ms".length)),
    numeric(({ own }) => hours(sumOf(own, name))),
  ];
  const columns = { ...who, ...Object.fromEntries(defencesUsed(rows).map(time)) };
  const defended = payers.filter(({ own }) => defencesUsed(own).length > 0);
  const title = "Time under timing defences";
  return defended.length > 0 && card(title, pagedTable(title, columns, defended));
}

/**
 * While all of it is held back, payload and padding are unknown, which is not zero.
 * @type {(sums: Totals, key: Kind) => string}
 */
function amount(sums, key) {
  const unknown = sums.held > 0 && sums.payload + sums.padding === 0;
  return unknown && ["payload", "padding"].includes(key) ? NONE : bytes(sums[key]);
}
