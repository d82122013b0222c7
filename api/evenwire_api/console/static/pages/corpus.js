// One corpus: what each min_size would cost, and the clusterings made so far.

import { curveChart } from "../charts/curve.js";
import { fill, h } from "../lib/dom.js";
import { bytes, count, moment, percent, times } from "../lib/format.js";
import { deploy } from "../parts/deploys.js";
import { action, field, select } from "../parts/forms.js";
import { follow } from "../parts/jobs.js";
import { card, disclosure, figures, go, heading, link, note, notice } from "../parts/layout.js";
import { empty, failure, loading } from "../parts/states.js";
import { numeric, pagedTable, table } from "../parts/tables.js";
import { corpusName } from "./corpora.js";
import { exchangeServices, likelyService } from "./services.js";

const USUAL_MIN_SIZE = 8;

/** @type {Columns<Rest.PlanRow>} */
const COSTS = {
  Clusters: numeric((each) => count(each.clusters)),
  "Mean overhead": numeric((each) => percent(each.mean_overhead)),
  "Overhead of all bytes": numeric((each) => percent(each.byte_overhead)),
};

/** @type {Page} */
export async function corpusPage({ api, id, query }) {
  const [corpus, clusterings] = await Promise.all([
    api.get(`corpora/${id}`),
    api.all("clusterings", { corpus_id: id }),
  ]);
  const forService = { service: query.get("service") };
  /** @type {Columns<Rest.Clustering>} */
  const columns = {
    min_size: (each) =>
      link(`At least ${count(each.min_size)}`, `clusterings/${each.id}`, forService),
    ...COSTS,
    Made: (each) => moment(each.created_at),
  };
  return [
    heading(
      corpusName(corpus),
      `A corpus of ${corpus.kind}, uploaded ${moment(corpus.created_at)}`,
    ),
    figures({
      Objects: count(corpus.objects),
      Pages: corpus.site !== null && count(corpus.page_count),
      Downloads: corpus.site !== null && count(corpus.download_count),
      Titles: corpus.titles > 0 && count(corpus.titles),
      "Total size": bytes(corpus.total_bytes),
      "Mean size": bytes(corpus.total_bytes / corpus.objects),
    }),
    corpus.notes.map((text) => notice("warn", text)),
    corpus.foreign_origins.length > 0 &&
      note(
        "Pages load from other sites, which are blocked unless a deploy allows them: ",
        corpus.foreign_origins.join(", "),
      ),
    card(
      "What hiding costs",
      loading((reload) => costs(api, corpus, query, reload)),
    ),
    clusterings.length > 0 &&
      card("Clusterings", pagedTable("Clusterings", columns, clusterings.toReversed())),
  ];
}

/**
 * @type {(api: Api, corpus: Rest.Corpus, query: URLSearchParams, reload: Callback)
 *   => Promise<Child>}
 */
async function costs(api, corpus, query, reload) {
  // The job is read before the plans, so that a job that ends in between is not missed.
  const job = await plannedBy(api, query.get("job"));
  const [plans, services] = await Promise.all([api.all("plans"), exchangeServices(api)]);
  const plan = plans.findLast(({ spec }) => spec.corpus_id === corpus.id);
  if (plan) return picker(api, corpus, plan, services, likelyService(services, query));
  /** @type {(job: Rest.Job, outcome: Element) => Promise<unknown>} */
  const watch = (each, outcome) => follow(api, each, "Trying each min_size", outcome).then(reload);
  if (job?.finished_at === null) {
    const outcome = h("div.stack", { "aria-live": "polite" });
    watch(job, outcome).catch((error) => fill(outcome, failure(error, reload)));
    return outcome;
  }
  /** @param {Element} outcome */
  const run = async (outcome) => watch(await api.post("plans", { corpus_id: corpus.id }), outcome);
  return [
    job?.error
      ? notice("bad", job.error.detail)
      : empty("The curve has not been worked out.", "A job clusters the corpus at each min_size."),
    action({ label: "Work out the curve", tone: "primary", run }),
  ];
}

/** @type {(api: Api, jobId: string | null) => Promise<Rest.Job> | null} */
function plannedBy(api, jobId) {
  return jobId && /^[\w-]+$/.test(jobId) ? api.get(`jobs/${jobId}`) : null;
}

/**
 * @type {(api: Api, corpus: Rest.Corpus, plan: Rest.Plan, services: Rest.Service[],
 *   likely?: Rest.Service) => Child}
 */
function picker(api, corpus, { spec, result }, services, likely) {
  const rows = result.rows.toSorted((a, b) => a.min_size - b.min_size);
  const summary = h("div");
  let picked = rows[0];
  /** @type {(row: Rest.PlanRow) => void} */
  function onPick(row) {
    picked = row;
    const cost = Object.entries(COSTS).map(([name, cell]) => [name, cell(row)]);
    if (row.visit_cost) cost.push(["A visit, against direct gzip", times(row.visit_cost)]);
    fill(summary, figures({ "Hides among": count(row.min_size), ...Object.fromEntries(cost) }));
  }
  const choice = select(
    services.map(({ id, name }) => [id, name]),
    likely?.id,
  );
  /** @type {Act} */
  async function run(outcome) {
    const service = services.find(({ id }) => id === choice.value);
    const goal = { corpus_id: corpus.id, min_size: picked.min_size, objective: spec.objective };
    go(`clusterings/${await preview(api, service, goal, outcome)}`, { service: service?.id });
  }
  const usual = Math.max(
    rows.findLastIndex((row) => row.min_size <= USUAL_MIN_SIZE),
    0,
  );
  /** @type {Columns<Rest.PlanRow>} */
  const columns = { min_size: numeric((row) => count(row.min_size)), ...COSTS };
  return [
    note("A larger min_size hides each object among more others, and takes more padding."),
    curveChart(rows, usual, onPick),
    summary,
    action(
      { label: "Preview these clusters", tone: "primary", run },
      services.length > 0 && field("For service", choice),
    ),
    disclosure("As a table", table("Overhead against min_size", columns, rows)),
  ];
}

/**
 * Returns the ID of the clustering that a deploy to the service would roll out.
 * @type {(api: Api, service: Rest.Service | undefined, goal: Pick<Rest.ClusteringSpec,
 *   "corpus_id" | "min_size" | "objective">, outcome: Element) => Promise<string | null>}
 */
async function preview(api, service, goal, outcome) {
  if (service) {
    const spec = { ...goal, version: null, dry_run: true, keep_clustering: true, force: true };
    return (await deploy(api, service, spec, "Clustering", outcome)).clustering_id;
  }
  const stored = await api.all("clusterings", { corpus_id: goal.corpus_id });
  const same = stored.find(
    (each) =>
      !each.previous_id && each.min_size === goal.min_size && each.objective === goal.objective,
  );
  return same?.id ?? follow(api, await api.post("clusterings", goal), "Clustering", outcome);
}
