// Watches one job, and then leads to what it made.

import { fill, h } from "../lib/dom.js";
import { moment, words } from "../lib/format.js";
import { follow } from "../parts/jobs.js";
import { card, code, heading, link, notice } from "../parts/layout.js";
import { failure } from "../parts/states.js";

const HAS_A_PAGE = /^(corpora|clusterings|schedule-sets|audits)\//;

/** @type {Page} */
export async function jobPage({ api, id }) {
  const job = await api.get(`jobs/${id}`);
  const outcome = h("div.stack", { "aria-live": "polite" });
  follow(api, job, words(job.kind), outcome)
    .then(() => result(api, job))
    .then((next) => fill(outcome, notice("good", "The job has succeeded. ", next)))
    .catch((error) => fill(outcome, failure(error)));
  return [heading("Job", `Submitted ${moment(job.created_at)}`), card("Progress", outcome)];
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
