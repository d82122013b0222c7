// What a service costs: the one figure that predicts its traffic, and a month's bill.

import { h } from "../lib/dom.js";
import { bytes, count, money, NONE, quantity, times } from "../lib/format.js";
import { action, field } from "./forms.js";
import { facts, note } from "./layout.js";
import { live } from "./live.js";
import { numeric, table } from "./tables.js";

const USUAL_VISITS = 10_000;

export const COST = "Billed traffic";
export const COST_EXPLAINED =
  "Billed traffic counts padding, whole cells, requests and acknowledgements. For a site it is " +
  "of a visit of ten pages, and otherwise of fetching every object.";

/** @type {(priced: { wire_cost?: number | null }) => string} */
export const costOf = ({ wire_cost: cost }) => (cost ? `${times(cost)} the content` : "not known");

/** @type {(api: Api, subject: Omit<Query<"estimate"> & {}, "visits">) => Child} */
export function estimatePanel(api, subject) {
  const limits = { type: "number", min: 0, max: 1e12 };
  const visits = h("input", { ...limits, required: true, value: USUAL_VISITS });
  const size = h("input", { ...limits, placeholder: "As predicted" });
  let asked = { ...subject, visits: USUAL_VISITS };
  const shown = live(api, () => api.get("estimate", asked), description);
  function run() {
    const own = size.value !== "" && { visit_bytes: size.valueAsNumber, visit_bytes_in: null };
    asked = { ...subject, ...own, visits: visits.valueAsNumber };
    return shown.reload();
  }
  const fields = [field("Visits a month", visits), field("Wire bytes of a visit", size)];
  return [action({ label: "Estimate", run }, fields), shown];
}

/** @type {Cell<Rest.Estimate>} */
function description({ visits, wire_bytes: wire, currency, cost, lines, notes }) {
  /** @type {Columns<Rest.EstimateLine>} */
  const columns = {
    Item: (line) => line.description,
    Quantity: numeric((line) => `${quantity(line.quantity)} ${line.unit}`),
    ...(currency && {
      Price: numeric((line) => line.price ?? NONE),
      Cost: numeric((line) => money(line.cost, currency)),
    }),
  };
  return [
    facts({
      "A month costs": currency && money(cost, currency),
      "On the wire": wire !== null && `${bytes(wire)} for ${count(visits)} visits`,
    }),
    lines.length > 0 && table("Estimate", columns, lines),
    notes.map((text) => note(text)),
  ];
}
