// One clustering: the sizes with their clusters, and rolling it out to a service.

import { sizesChart } from "../charts/sizes.js";
import { save } from "../lib/dom.js";
import { bytes, count, counted, exactBytes, percent } from "../lib/format.js";
import { deployOrAsk, inForce } from "../parts/deploys.js";
import { action, field, select } from "../parts/forms.js";
import { card, disclosure, figures, go, heading, link, note, notice } from "../parts/layout.js";
import { empty, loading } from "../parts/states.js";
import { numeric, pagedList, table } from "../parts/tables.js";
import { corpusName } from "./corpora.js";
import { exchangeServices, likelyService, newServiceForm } from "./services.js";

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
      "Mean overhead": percent(clustering.mean_overhead),
      "Overhead of all bytes": percent(clustering.byte_overhead),
      "Largest overhead": percent(clustering.max_overhead),
      Shell: clustering.site !== null && bytes(clustering.shell_bytes),
    }),
    clustering.notes.map((text) => notice("warn", text)),
    card(
      "Sizes and clusters",
      loading(() => distribution(api, clustering, corpus)),
    ),
    card(
      "Roll out",
      loading((reload) => rollout({ api, query, role }, clustering, reload)),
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
    Cluster: (each) => count(each.cluster),
    Members: numeric((each) => count(each.objects)),
    Ceiling: numeric((each) => exactBytes(each.ceiling_bytes)),
  };
  const run = async () => save(await api.blob(`${path}/assignments.csv`), "assignments.csv");
  return [
    bins.length > 0
      ? sizesChart(bins, clusters, corpus.titles > 0 ? "Titles and documents" : "Objects")
      : empty("This clustering was stored with no histogram.", "Upload its size list again."),
    disclosure(
      "Every cluster",
      pagedList(api, `${path}/clusters`, (items) => table("Clusters", columns, items), 10),
      action({ label: "Download assignments as CSV", run }),
    ),
  ];
}

/**
 * @type {(context: Pick<Context, "api" | "query" | "role">, clustering: Rest.Clustering,
 *   reload: Callback) => Promise<Child>}
 */
async function rollout({ api, query, role }, clustering, reload) {
  const services = await exchangeServices(api);
  if (services.length === 0) {
    const next = role === "deploy" ? "Ask the tenant to create one." : "Create one here.";
    return [
      empty("There is no service to roll out to.", next),
      role !== "deploy" && newServiceForm(api, reload),
    ];
  }
  const options = services.map(({ id, name }) => [id, name]);
  const choice = select(options, likelyService(services, query).id);
  const chosen = () => services[choice.selectedIndex];
  const effects = loading(async () =>
    consequences(clustering, (await inForce(api, chosen()))?.clustering),
  );
  choice.onchange = effects.reload;
  /** @type {Act} */
  async function run(outcome) {
    const service = chosen();
    await deployOrAsk(api, service, { clustering_id: clustering.id }, "Roll out anyway", outcome);
    go(`services/${service.id}`);
  }
  return [effects, action({ label: "Roll out", tone: "primary", run }, field("Service", choice))];
}

/** @type {(clustering: Rest.Clustering, current?: Rest.Clustering) => Child} */
function consequences(clustering, current) {
  if (!current)
    return note("This makes the service's first schedules, and sends them to its host.");
  if (current.id === clustering.id)
    return notice("good", "The service has these clusters already.");
  const from = `${count(current.min_size)}, at ${percent(current.mean_overhead)}`;
  return [
    note(
      `It replaces clusters of at least ${from}. Exchanges in flight finish on the old schedules. `,
      current.corpus_digest !== clustering.corpus_digest &&
        clustering.site !== "crawled" &&
        "The new ones fit both the old and the new content, until you finish the deploy.",
    ),
    current.previous_id !== clustering.id && exposure(clustering, current),
  ];
}

/** @type {(clustering: Rest.Clustering, current: Rest.Clustering) => Child} */
function exposure(clustering, current) {
  const observer =
    "An observer who sees an object fetched both before and after can narrow it down";
  if (clustering.afresh || clustering.previous_id !== current.id) {
    return notice("warn", `These clusters are made afresh. ${observer} to what its two share.`);
  }
  const moved = `${counted(clustering.moved ?? 0, "object")} had to change cluster.`;
  if (!clustering.exposed) return notice("good", `${moved} None hides among too few as a result.`);
  return notice("warn", `${moved} ${observer} to as few as ${clustering.smallest_intersection}.`);
}
