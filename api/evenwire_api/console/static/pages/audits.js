// A tenant's audits, and starting one.

import { moment, NONE, percent } from "../lib/format.js";
import { indexBy, most } from "../lib/lists.js";
import { action, field, select } from "../parts/forms.js";
import { follow, unfinishedJobs } from "../parts/jobs.js";
import { badge, card, go, heading, link, note } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { numeric, pagedTable } from "../parts/tables.js";
import { exchangeServices, likelyService } from "./services.js";

/** @type {(attack: Rest.Attack) => number} */
export const bestAccuracy = (attack) => most(attack.accuracies, (each) => each.accuracy);
/** @type {Cell<Rest.Attack>} */
export const verdict = ({ leaks }) =>
  leaks ? badge("leaks", "bad") : badge("no leak found", "good");

/** @type {(result: Rest.AuditResult) => Rest.Attack} */
export function shapedAttack({ replayed, recorded }) {
  const attack = replayed ?? recorded;
  if (!attack) throw new Error("an audit has no attack on shaped traffic");
  return attack;
}

/** @type {Page} */
export async function auditsPage({ api, query }) {
  const [audits, services, jobs] = await Promise.all([
    api.all("audits"),
    exchangeServices(api),
    unfinishedJobs(api),
  ]);
  return [
    heading("Audits", "Classifiers try to name the object that was fetched, knowing its cluster."),
    card(
      "New audit",
      starter(
        api,
        services.filter((each) => each.schedule_set_id),
        query,
      ),
    ),
    jobs,
    card(
      "Results",
      audits.length > 0
        ? pagedTable("Audits", columns(indexBy(services, "id")), audits.toReversed())
        : empty("No audit yet.", "Run one above, to see direct and shaped traces side by side."),
    ),
  ];
}

/** @type {(serviceOf: Map<string, Rest.Service>) => Columns<Rest.Audit>} */
function columns(serviceOf) {
  return {
    Audit: (audit) => link(moment(audit.created_at), `audits/${audit.id}`),
    Of: ({ spec }) =>
      spec.crawl ? (serviceOf.get(spec.crawl.service_id)?.name ?? NONE) : "uploaded recordings",
    Direct: numeric(({ result }) => (result.direct ? percent(bestAccuracy(result.direct)) : NONE)),
    Shaped: numeric(({ result }) => percent(bestAccuracy(shapedAttack(result)))),
    Chance: numeric(({ result }) => percent(shapedAttack(result).chance)),
    Verdict: ({ result }) =>
      result.failures?.length ? badge("failed", "bad") : verdict(shapedAttack(result)),
  };
}

/** @type {(api: Api, services: Rest.Service[], query: URLSearchParams) => Child} */
function starter(api, services, query) {
  if (services.length === 0) {
    const next = [link("Roll out a size list", "corpora"), " first."];
    return empty("No service has schedules to audit.", next);
  }
  const options = services.map(({ id, name }) => [id, name]);
  const choice = select(options, likelyService(services, query).id);
  /** @type {Act} */
  async function run(outcome) {
    const job = await api.post("audits", { crawl: { service_id: choice.value } });
    go(`audits/${await follow(api, job, "Auditing", outcome)}`);
  }
  return [
    note("The service's host crawls a sample of objects from the guest. No client is involved."),
    action({ label: "Run audit", tone: "primary", run }, field("Service", choice)),
  ];
}
