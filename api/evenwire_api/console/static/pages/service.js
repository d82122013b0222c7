// One service: its rollout, its releases, its schedules, its instances, its readers, its ledger and its keys.

import { ExpectedError } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { count, duration, exactBytes, percent } from "../lib/format.js";
import { deploy, deployOrAsk, inForce } from "../parts/deploys.js";
import { estimatePanel } from "../parts/estimate.js";
import { action, ask } from "../parts/forms.js";
import { card, columns, facts, heading, link, notice, row } from "../parts/layout.js";
import { ledger } from "../parts/ledger.js";
import { empty, failure, loading } from "../parts/states.js";
import { instancesPanel } from "./service-instance.js";
import { keysPanel } from "./service-keys.js";
import { readersPanel } from "./service-readers.js";
import { releasesPanel } from "./service-releases.js";

const POLL_S = 30;

/** @type {Record<Rest.Rollout["state"], [Tone, string]>} */
const ROLLOUTS = {
  unplaced: ["warn", "Not running. It needs an instance before a host can shape its traffic."],
  rolling: ["plain", "Rolling out. Waiting for its hosts to put the last change in force…"],
  complete: ["good", "In force. Its hosts have this service's settings, schedules and keys."],
  unscheduled: ["warn", "Not in force."],
  failed: ["bad", "Not in force."],
};

/** @type {Page} */
export async function servicePage({ api, id, role, refresh }) {
  const service = await api.get(`services/${id}`);
  const releases = await api.all("releases", { service_id: id });
  const published = releases.some((release) => release.live);
  const manages = role !== "deploy";
  const instance = manages
    ? instancesPanel(api, service, published, () => standing.watch(), refresh)
    : null;
  const standing = rolloutWatcher(api, service, () => instance?.reload());
  const shaping = card(
    "Shaping",
    loading(() => schedules(api, service, published, refresh)),
  );
  const ledgerPanel = () => loading(async () => ledger(await api.get(`services/${id}/ledger`)));
  const readers = () => loading(() => readersPanel(api, service, refresh));
  return [
    heading(
      service.name,
      `A service in ${service.mode} mode, with cells of `,
      exactBytes(service.cell_size),
    ),
    standing,
    published && [
      card("Releases", releasesPanel(api, service, releases, refresh)),
      card("A month's cost", estimatePanel(api, id)),
    ],
    manages
      ? [
          columns(shaping, card("Instances", instance)),
          service.mode === "exchange" && card("Public readers", readers()),
          card("Ledger", ledgerPanel()),
          card("Client keys", keysPanel(api, service, standing.watch)),
        ]
      : shaping,
  ];
}

/**
 * Says whether the hosts have the last change. `watch()` follows a new one until it settles.
 * @type {(api: Api, service: Rest.Service, onSettled: Callback) => HTMLElement & { watch(): void }}
 */
function rolloutWatcher(api, service, onSettled) {
  const element = h("div", { role: "status" });
  let latest = 0;
  /** @type {(request: number) => Promise<unknown>} */
  async function poll(request) {
    for (let wait = 0; ; wait = POLL_S) {
      const rollout = await api.get(`services/${service.id}/rollout`, { wait });
      const { state, error, ready, wanted, note } = rollout;
      if (request !== latest) return;
      const several = wanted > 1 && ` ${ready} of ${wanted} instances are ready.`;
      fill(element, notice(...ROLLOUTS[state], error && ` ${error}`, several, note && ` ${note}`));
      if (state !== "rolling") return wait > 0 && onSettled();
    }
  }
  function watch() {
    poll(++latest).catch((error) => fill(element, failure(error, watch)));
  }
  watch();
  return Object.assign(element, { watch });
}

/**
 * @type {(api: Api, service: Rest.Service, published: boolean, refresh: Callback)
 *   => Promise<Child>}
 */
async function schedules(api, service, published, refresh) {
  if (service.mode === "constant") {
    return facts({
      Rate: `${count(service.rate)} cells a second, each way`,
      Session: duration(service.duration_s * 1e6),
    });
  }
  const active = await inForce(api, service);
  const forService = { service: service.id };
  if (!active) {
    const publishing = link("Publish a site", "publish", { name: service.name });
    const own = link("Drop in a size list", "corpora", forService);
    return empty("No schedules yet.", publishing, ". For a server of your own: ", own, ".");
  }
  const { set, clustering } = active;
  const ofThisSet = { service_id: service.id, schedule_set_id: set.id, dry_run: false };
  const deployed = (await api.all("deploys", ofThisSet)).at(-1);
  const clusters = `${count(clustering.clusters)}, of at least ${count(clustering.min_size)}`;
  return [
    facts({
      Objects: link(count(clustering.objects), `corpora/${clustering.corpus_id}`, forService),
      Clusters: link(clusters, `clusterings/${clustering.id}`, forService),
      Schedules: link(`${count(set.schedules)}, on a time line`, `schedule-sets/${set.id}`),
      Timing: set.profile_id ? "profiled" : `first cell after ${duration(set.first_cell_us)}`,
      "Mean overhead": percent(set.predicted_overhead),
      "Overhead on the wire": percent(set.predicted_wire_overhead),
      Overruns: service.overrun === "fail" ? "get a 502" : "extend, outside the guarantee",
    }),
    deployed?.notes.map((text) => notice("warn", text)),
    set.also_fits_clustering_id && finishing(api, service, refresh),
    row(
      !published && link("New size list", "corpora", forService),
      link("Audit", "audits", forService),
      !published && service.previous_schedule_set_id && rollback(api, service, refresh),
    ),
  ];
}

/** @type {(api: Api, service: Rest.Service, refresh: Callback) => Child} */
function finishing(api, service, refresh) {
  /** @param {Element} outcome */
  const run = (outcome) =>
    deployOrAsk(api, service, { finish: true }, "Finish anyway", outcome).then(refresh);
  return [
    notice("warn", "These schedules fit the old content too. Publish the new, and then finish."),
    action({ label: "Finish the deploy", tone: "primary", run }),
  ];
}

/** @type {typeof finishing} */
function rollback(api, service, refresh) {
  const label = "Roll back";
  /** @type {Act} */
  async function run(outcome) {
    const trial = { rollback: true, dry_run: true };
    const { notes, checked } = await deploy(api, service, trial, "Checking", outcome).then(
      ({ notes }) => ({ notes, checked: true }),
      (error) => {
        if (!(error instanceof ExpectedError) || error.code === "stale_version") throw error;
        const checked = error.code === "mismatch";
        return {
          notes: [checked ? error.message : `It was not checked: ${error.message}`],
          checked,
        };
      },
    );
    const question = `Put the previous schedule set of ${service.name} back in force?`;
    if (!(await ask([question, ...notes].join(" "), label))) return;
    // A rollback is for emergencies. If no job could run, it takes the route that needs no worker.
    if (checked)
      await deploy(api, service, { rollback: true, force: true }, "Rolling back", outcome);
    else await api.post(`services/${service.id}/rollback`, { version: service.version });
    refresh();
  }
  return action({ label, run });
}
