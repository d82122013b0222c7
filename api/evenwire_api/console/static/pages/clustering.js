// One clustering: the sizes with their clusters, and rolling it out to a service.

import { sizesChart } from "../charts/sizes.js";
import { h } from "../lib/dom.js";
import { bytes, count, exactBytes, percent } from "../lib/format.js";
import { prose } from "../lib/wording.js";
import { deletion, download } from "../parts/buttons.js";
import { alarms, changes } from "../parts/changes.js";
import { contractFields } from "../parts/contract-fields.js";
import { deploy, deployOrAsk, inForce, SHAPING } from "../parts/deploys.js";
import { action, ask, field } from "../parts/forms.js";
import { follow } from "../parts/jobs.js";
import { card, disclosure, figures, go, heading, link, note, notice } from "../parts/layout.js";
import { empty, loading } from "../parts/states.js";
import { numeric, pagedList, table } from "../parts/tables.js";
import { corpusName } from "./corpora.js";
import { newServiceForm, ownServers, serviceChoice } from "./services.js";

const MOST_CEILINGS_DRAWN = 150;

/** @type {Page} */
export async function clusteringPage({ api, id, query, role }) {
  const clustering = await api.get(`clusterings/${id}`);
  const corpus = await api.get(`corpora/${clustering.corpus_id}`);
  const back = link(corpusName(corpus), `corpora/${corpus.id}`, { service: query.get("service") });
  return [
    heading(`Clusters of at least ${count(clustering.min_size)}`, "A clustering of ", back),
    figures({
      Objects: count(clustering.objects),
      Clusters: count(clustering.clusters),
      Shell: clustering.site !== null && bytes(clustering.shell_bytes),
    }),
    clustering.notes.map((text) => notice("warn", prose(text))),
    card(
      "Roll out",
      loading((reload) => rollout({ api, query, role }, clustering, reload)),
    ),
    card(
      "Sizes and clusters",
      loading(() => distribution(api, clustering, corpus)),
    ),
    card(
      "More",
      disclosure("Schedules by hand", scheduling(api, id)),
      deletion(api, `clusterings/${id}`, "this clustering", () => go(`corpora/${corpus.id}`)),
    ),
  ];
}

/** @type {(api: Api, clustering: Rest.Clustering, corpus: Rest.Corpus) => Promise<Child>} */
async function distribution(api, clustering, corpus) {
  const path = /** @type {const} */ (`clusterings/${clustering.id}`);
  const [bins, clusters] = await Promise.all([
    api.all(`${path}/histogram`),
    clustering.clusters <= MOST_CEILINGS_DRAWN && api.all(`${path}/clusters`),
  ]);
  /** @type {Columns<Rest.Cluster>} */
  const columns = {
    Cluster: ({ cluster }) => link(count(cluster), `assignments/${clustering.id}`, { cluster }),
    Members: numeric((each) => count(each.objects)),
    Ceiling: numeric((each) => exactBytes(each.ceiling_bytes)),
  };
  return [
    bins.length > 0
      ? sizesChart(bins, clusters, corpus.titles > 0 ? "Titles and documents" : "Objects")
      : empty("This clustering was stored with no histogram.", "Upload its size list again."),
    h("p", link("Pages and their clusters", `assignments/${clustering.id}`)),
    disclosure(
      "Every cluster",
      pagedList(api, `${path}/clusters`, (items) => table("Clusters", columns, items), 10),
      note(
        `Padding to these ceilings is a mean overhead of ${percent(clustering.mean_overhead)}. `,
        "That leaves out whole cells, headers and requests, so it does not predict the bill.",
      ),
      download(api, "Download assignments as CSV", `${path}/assignments.csv`, "assignments.csv"),
    ),
  ];
}

/**
 * @type {(context: Pick<Context, "api" | "query" | "role">, clustering: Rest.Clustering,
 *   reload: Callback) => Promise<Child>}
 */
async function rollout({ api, query, role }, clustering, reload) {
  const services = await ownServers(api);
  if (query.get("service") && !services.some(({ id }) => id === query.get("service")))
    return note("A published site gets new clusters when it is published again.");
  if (services.length === 0) {
    const next = role === "deploy" ? "Ask the tenant to create one." : "Create one here.";
    return [
      empty("No service has a server of your own to roll out to.", next),
      role !== "deploy" && newServiceForm(api, reload),
    ];
  }
  const choice = serviceChoice(services, query);
  /** @type {Map<Rest.Service, string[]>} */
  const alarmsFor = new Map();
  const effects = loading(async () => {
    const service = choice.chosen();
    const [before, trial] = await Promise.all([
      inForce(api, service),
      dryRun(api, service, clustering, query.get("deploy")),
    ]);
    alarmsFor.set(service, alarms(trial, before));
    if (!trial.changed) return notice("plain", "The service has these clusters already.");
    const notes = trial.notes.filter((text) => !clustering.notes.includes(text));
    return [
      changes({ ...trial, notes }, before),
      trial.fits_old_sizes &&
        note("The schedules fit the old content too, and cost more, until you finish the deploy."),
    ];
  });
  choice.onchange = effects.reload;
  const options = contractFields("DeploySpec", {
    only: ["allowed_origins", "view_bytes", "form_bytes", "concurrency", "max_overhead", "finish"],
    labels: SHAPING.labels,
  });
  /** @type {Act} */
  async function run(outcome) {
    const service = choice.chosen();
    await effects.loaded();
    const doubts = alarmsFor.get(service) ?? ["What this would change could not be worked out."];
    if (doubts.length > 0 && !(await ask(doubts.join(" "), "Roll out all the same"))) return;
    const spec = { clustering_id: clustering.id, ...options.changes() };
    await deployOrAsk(api, service, spec, "Roll out anyway", outcome);
    go(`services/${service.id}`);
  }
  const fields = [field("Service", choice), disclosure("More options", options)];
  return [effects, action({ label: "Roll out", tone: "primary", run }, fields)];
}

/**
 * The dry run that led to this page, if it still holds for the service, or else a new one.
 * @type {(api: Api, service: Rest.Service, clustering: Rest.Clustering, madeId: string | null)
 *   => Promise<Rest.Deploy>}
 */
async function dryRun(api, service, { id }, madeId) {
  const made = madeId && /^[\w-]+$/.test(madeId) ? await api.get(`deploys/${madeId}`) : null;
  if (made?.service_id === service.id && made.version === service.version)
    if (made.clustering_id === id) return made;
  const spec = { clustering_id: id, dry_run: true, force: true };
  return deploy(api, service, spec, "Comparing", h("div"));
}

/** @type {(api: Api, clusteringId: string) => Child} */
function scheduling(api, clusteringId) {
  const fields = contractFields("ScheduleSetSpec", { omit: ["clustering_id"] });
  /** @type {Act} */
  async function run(outcome) {
    const spec = { clustering_id: clusteringId, ...fields.changes() };
    const job = await api.post("schedule-sets", spec);
    go(`schedule-sets/${await follow(api, job, "Scheduling", outcome)}`);
  }
  return action({ label: "Make schedules", run }, fields);
}
