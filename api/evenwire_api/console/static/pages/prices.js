// The price list, which an operator sets and everyone who pays can read.

import { hasCode } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { contractFields } from "../parts/contract-fields.js";
import { action } from "../parts/forms.js";
import { badge, card, heading, note, notice } from "../parts/layout.js";
import { live } from "../parts/live.js";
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
const LABELS = { ...ITEMS, issuer: "Who sends the bill", starts_at: "From, in UTC" };

/** @type {Page} */
export async function pricesPage({ api, role }) {
  const look = () => Promise.all([api.all("prices"), inForce(api)]);
  const shown = live(api, look, ([lists, current], reload) => [
    current
      ? card("In force", priceTable(current), note(`Since ${moment(current.starts_at)}.`))
      : empty("No prices are in force.", "Usage is reported with no money until they are."),
    role === "operator" && card("Set prices", form(api, current, reload)),
    lists.length > 0 && card("History", history(lists, current)),
  ]);
  return [
    heading("Prices", "A GB is 10⁹ bytes, and a month is 730 hours. Past usage keeps its prices."),
    shown,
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

/** @type {(api: Api, current: Rest.PriceList | undefined, onSet: Callback) => Child} */
function form(api, current, onSet) {
  const free = Object.fromEntries(NAMES.map((name) => [name, "0"]));
  const values = { ...free, ...current, starts_at: null };
  const fields = contractFields("PriceChange", { values, labels: LABELS });
  const run = () => api.post("prices", fields.read()).then(onSet);
  const confirm = async () => [
    h("p", "Charge every tenant these prices?"),
    (await replaced(api, fields.read().starts_at)).map(({ starts_at }) =>
      notice("bad", `This deletes the prices that would start on ${moment(starts_at)}.`),
    ),
  ];
  return action({ label: "Set prices", tone: "primary", confirm, run }, fields);
}

/**
 * The lists that have yet to start, and would start no earlier than a new one.
 * @type {(api: Api, start?: string) => Promise<Rest.PriceList[]>}
 */
async function replaced(api, start) {
  const [lists, current] = await Promise.all([api.all("prices"), inForce(api)]);
  const earliest = Math.max(
    current ? Date.parse(current.starts_at) + 1 : 0,
    start ? Date.parse(start) : 0,
  );
  return lists.filter((list) => Date.parse(list.starts_at) >= earliest);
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
