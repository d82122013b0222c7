// Watches one job, and then leads to what it made.

import { fill, h } from "../lib/dom.js";
import { moment, words } from "../lib/format.js";
import { follow, resourcePath } from "../parts/jobs.js";
import { card, code, heading, link, notice } from "../parts/layout.js";
import { failure } from "../parts/states.js";

const HAS_A_PAGE = /^(corpora|clusterings|schedule-sets|audits)\//;

export async function jobPage({ api, id }) {
  const job = await api.get(`jobs/${id}`);
  const outcome = h("div.stack", { "aria-live": "polite" });
  follow(api, job, words(job.kind), outcome).then(
    (made) => fill(outcome, notice("good", "The job has succeeded. ", result(job, made))),
    (error) => fill(outcome, failure(error)),
  );
  return [heading("Job", `Submitted ${moment(job.created_at)}`), card("Progress", outcome)];
}

function result(job, made) {
  if (job.kind === "plan") return link("See the curve", `corpora/${made.spec.corpus_id}`);
  if (job.kind === "check") return "It found nothing to stop the rollout.";
  const path = resourcePath(job);
  return HAS_A_PAGE.test(path) ? link("See what it made", path) : ["It made ", code(made.id), "."];
}
