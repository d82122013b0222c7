// A month's cost for a number of visits. The server works it out.

import { h } from "../lib/dom.js";
import { bytes, count, money, NONE, quantity } from "../lib/format.js";
import { action, field } from "./forms.js";
import { facts, note } from "./layout.js";
import { loading } from "./states.js";
import { numeric, table } from "./tables.js";

const USUAL_VISITS = 10_000;

/** @type {(api: Api, serviceId: string) => Child} */
export function estimatePanel(api, serviceId) {
  const limits = { min: 0, max: 1e12, required: true };
  const visits = h("input", { type: "number", ...limits, value: USUAL_VISITS });
  const shown = loading(async () =>
    description(await api.get("estimate", { service_id: serviceId, visits: visits.valueAsNumber })),
  );
  return [action({ label: "Estimate", run: shown.reload }, field("Visits a month", visits)), shown];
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
      "On the wire": wire !== null && `${bytes(wire)} for ${count(visits)} visits of ten pages`,
    }),
    lines.length > 0 && table("Estimate", columns, lines),
    notes.map((text) => note(text)),
  ];
}
