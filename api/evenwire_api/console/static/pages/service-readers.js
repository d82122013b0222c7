// A service's public readers: its address, its budget and its own names.

import { h } from "../lib/dom.js";
import { bytes, moment, percent } from "../lib/format.js";
import { action, field } from "../parts/forms.js";
import { badge, code, facts, note, notice } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { table } from "../parts/tables.js";

/** @type {Record<Rest.Readers["state"], [Tone, string, string]>} */
const STATES = {
  closed: ["plain", "with keys", "Closed. Only readers with keys are served."],
  held: ["bad", "held", "Closed after a restore, until the operator releases its key."],
  open: ["good", "public", "Public. Anyone can read it in a browser."],
  near_budget: ["warn", "near its budget", "Public, but most of today's budget is spent."],
  budget_spent: ["bad", "budget spent", "Today's budget is spent, so the public is turned away."],
};

/** @type {Cell<Rest.Service>} */
export function readersBadge(service) {
  const [tone, text] = STATES[service.readers];
  return badge(text, tone);
}

/** @type {(url: string, text: string) => Child} */
export const siteLink = (url, text) =>
  h("a", { href: url, target: "_blank", rel: "noreferrer" }, text);

/** @type {(api: Api, service: Rest.Service, refresh: Callback) => Promise<Child>} */
export async function readersPanel(api, service, refresh) {
  if (!service.url) return empty("This cloud has no gateway.", "Every reader needs a key.");
  const readers = await api.get(`services/${service.id}/readers`);
  /** @type {(change: Partial<Rest.ServiceUpdate>) => Promise<unknown>} */
  const update = (change) =>
    api.patch(`services/${service.id}`, { ...change, version: service.version }).then(refresh);
  const [tone, , sentence] = STATES[readers.state];
  return [
    notice(tone, sentence),
    service.public &&
      facts({
        Address: siteLink(service.url, service.url),
        "Spent today": spending(readers),
        "Next budget": moment(readers.resets_at),
      }),
    readers.domains.length > 0 && table("Domains", DOMAIN_COLUMNS, readers.domains),
    budgetForm(service, (daily_budget_mb) => update({ daily_budget_mb })),
    action({
      label: service.public ? "Close to the public" : "Open to the public",
      confirm: service.public
        ? `Close ${service.name}? Readers who have no key are cut off at once.`
        : `Let anyone read ${service.name}? You pay for what they fetch, up to the daily budget.`,
      run: () => update({ public: !service.public }),
    }),
  ];
}

/** @type {Columns<Rest.DomainStatus>} */
const DOMAIN_COLUMNS = {
  Name: (domain) => domain.name,
  State: (domain) => (domain.proof ? badge("served", "good") : badge("not proved", "warn")),
  Proof: (domain) =>
    domain.proof === "grant"
      ? "the operator's grant"
      : [
          h("p", "TXT ", code(domain.txt_name), " ", code(domain.txt_value)),
          domain.error && note(domain.error),
        ],
};

/** @type {(readers: Rest.Readers) => Child} */
function spending({ spent_bytes: spent, budget_bytes: budget }) {
  return `${bytes(spent)} of ${bytes(budget)} (${percent(spent / budget)})`;
}

/** @type {(service: Rest.Service, save: (megabytes: number) => Promise<unknown>) => Child} */
function budgetForm(service, save) {
  const input = h("input", {
    type: "number",
    required: true,
    min: 1,
    value: service.daily_budget_mb,
  });
  const run = () => save(input.valueAsNumber);
  return action({ label: "Set budget", run }, field("Daily budget, in MiB", input));
}
