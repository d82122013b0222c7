// The price list, which an operator sets and everyone who pays can read.

import { hasCode } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { action, field } from "../parts/forms.js";
import { badge, card, heading, note, row } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { numeric, pagedTable, table } from "../parts/tables.js";

/** @typedef {Exclude<keyof Rest.PriceChange, "currency" | "issuer" | "starts_at">} Priced */

/** @type {Record<Priced, string>} */
const ITEMS = {
  wire_gb_out: "A GB from the host",
  wire_gb_in: "A GB towards the host",
  instance_hour: "An hour of an instance",
  cpu_hour: "An hour of a CPU",
  memory_gb_hour: "An hour of a GB of memory",
  disk_gb_month: "A month of a GB of disk",
  storage_gb_month: "A month of a GB stored",
  gated_hour: "An hour in a mitigation domain",
  replica_hour: "An hour of a median-timed replica",
  blurred_hour: "An hour of a blurred clock",
  min_run_hour: "An hour under a minimum run time",
};
const NAMES = /** @type {Priced[]} */ (Object.keys(ITEMS));
const DECIMAL = {
  required: true,
  inputmode: "decimal",
  pattern: "[0-9]{1,9}(\\.[0-9]{1,9})?",
  title: "A decimal such as 0.09",
};

/** @type {Page} */
export async function pricesPage({ api, role, refresh }) {
  const lists = await api.all("prices");
  const current = await inForce(api);
  return [
    heading("Prices", "A GB is 10⁹ bytes, and a month is 730 hours. Past usage keeps its prices."),
    current
      ? card("In force", priceTable(current), note(`Since ${moment(current.starts_at)}.`))
      : empty("No prices are in force.", "Usage is reported with no money until they are."),
    role === "operator" && card("Set prices", form(api, current, refresh)),
    lists.length > 0 && card("History", history(lists, current)),
  ];
}

/** @type {(api: Api) => Promise<Rest.PriceList | undefined>} */
function inForce(api) {
  return api.get("prices/current").catch((error) => {
    if (hasCode(error, "not_found")) return undefined;
    throw error;
  });
}

/** @type {Cell<Rest.PriceList>} */
function priceTable(list) {
  /** @type {Columns<Priced>} */
  const columns = {
    Item: (name) => ITEMS[name],
    Price: numeric((name) => `${list[name]} ${list.currency}`),
  };
  return table("Prices", columns, NAMES);
}

/** @type {(api: Api, current: Rest.PriceList | undefined, refresh: Callback) => Child} */
function form(api, current, refresh) {
  const code = { required: true, pattern: "[A-Z]{3}", title: "Three capitals, such as EUR" };
  const currency = h("input", { ...code, value: current?.currency });
  const issuer = h("input", { maxlength: 200, value: current?.issuer });
  const day = h("input", { type: "date" });
  const inputs = NAMES.map((name) => h("input", { ...DECIMAL, value: current?.[name] ?? "0" }));
  async function run() {
    await api.post("prices", {
      currency: currency.value,
      issuer: issuer.value || null,
      starts_at: day.valueAsDate?.toISOString(),
      ...Object.fromEntries(NAMES.map((name, at) => [name, inputs[at].value])),
    });
    refresh();
  }
  return action(
    { label: "Set prices", tone: "primary", confirm: "Charge every tenant these prices?", run },
    row(
      field("Currency", currency),
      field("Who sends the bill", issuer),
      field("First day in UTC, if not now", day),
    ),
    row(NAMES.map((name, at) => field(ITEMS[name], inputs[at]))),
  );
}

/** @type {(lists: Rest.PriceList[], current?: Rest.PriceList) => Child} */
function history(lists, current) {
  /** @type {Cell<Rest.PriceList>} */
  const priced = (list) => {
    const charged = NAMES.filter((name) => Number(list[name]) > 0);
    return h("span.prose", charged.map((name) => `${ITEMS[name]}: ${list[name]}`).join(". "));
  };
  /** @type {Columns<Rest.PriceList>} */
  const columns = {
    From: (list) => [moment(list.starts_at), " ", list.id === current?.id && badge("in force")],
    Currency: (list) => list.currency,
    Prices: priced,
  };
  return pagedTable("Price lists", columns, lists.toReversed(), 5);
}
