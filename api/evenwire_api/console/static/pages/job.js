// A tenant's jobs. One job's page watches it, and then leads to what it made.

import { fill, h } from "../lib/dom.js";
import { moment, words } from "../lib/format.js";
import { prose } from "../lib/wording.js";
import { filters } from "../parts/filters.js";
import { follow, JOB_COLUMNS } from "../parts/jobs.js";
import { card, code, heading, link, notice } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { empty, failure } from "../parts/states.js";
import { pagedTable } from "../parts/tables.js";

const HAS_A_PAGE = /^(corpora|clusterings|schedule-sets|audits|profiles|comparisons)\//;
const STATES = ["any", "queued", "running", "waiting", "succeeded", "failed", "cancelled"];

/** @type {Page} */
export async function jobsPage({ api, query }) {
  const wanted = filters(query, { state: ["State", STATES] }, () => list.redraw());
  /** @type {Show<Rest.Job>} */
  function show(all) {
    const jobs = all.filter(({ state }) => ["any", state].includes(wanted.values.state));
    if (jobs.length === 0) return empty("There is no such job.", "Long work shows here.");
    return pagedTable("Jobs", JOB_COLUMNS, jobs.toReversed());
  }
  const list = live(api, () => api.all("jobs"), show);
  return [
    heading("Jobs", "Open one to watch it, or to cancel it."),
    card("Your jobs", wanted, list),
  ];
}

/** @type {Page} */
export async function jobPage({ api, id }) {
  const job = await api.get(`jobs/${id}`);
  const outcome = h("div.stack", { "aria-live": "polite" });
  follow(api, job, words(job.kind), outcome)
    .then(() => success(api, id))
    .then((shown) => fill(outcome, shown))
    .catch((error) => fill(outcome, failure(error)));
  return [heading("Job", `Submitted ${moment(job.created_at)}`), card("Progress", outcome)];
}

/** @type {(api: Api, id: string) => Promise<Child>} */
async function success(api, id) {
  const job = await api.get(`jobs/${id}`);
  const tone = job.notes.length > 0 ? "plain" : "good";
  return [
    notice(tone, "The job has succeeded. ", await result(api, job)),
    job.notes.map((text) => notice("warn", prose(text))),
  ];
}

/** @type {(api: Api, job: Rest.Job) => Promise<Child>} */
async function result(api, { kind, resource_id: id, resource_url }) {
  if (kind === "check") return "It found nothing to stop the rollout.";
  if (kind === "plan") {
    return link("See the curve", `corpora/${(await api.get(`plans/${id}`)).spec.corpus_id}`);
  }
  if (kind === "deploy" || kind === "publish") {
    return link("See the service", `services/${(await api.get(`deploys/${id}`)).service_id}`);
  }
  const path = resource_url.replace("/v1/", "");
  return HAS_A_PAGE.test(path) ? link("See what it made", path) : ["It made ", code(id), "."];
}
