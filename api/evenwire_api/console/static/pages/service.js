// One service: its rollout, its schedules, its instance, its ledger and its keys.

import { Problem } from "../lib/api.js";
import { check, inForce, notesBySet, rollOut } from "../lib/deploy.js";
import { fill, h } from "../lib/dom.js";
import { count, duration, exactBytes, percent } from "../lib/format.js";
import { action, ask } from "../parts/forms.js";
import { follow } from "../parts/jobs.js";
import { card, columns, facts, heading, link, notice, row } from "../parts/layout.js";
import { ledger } from "../parts/ledger.js";
import { empty, failure, loading } from "../parts/states.js";
import { instancePanel } from "./service-instance.js";
import { keysPanel } from "./service-keys.js";

const POLL_S = 30;

const ROLLOUTS = {
  unplaced: ["warn", "Not running. It needs an instance before a host can shape its traffic."],
  rolling: ["plain", "Rolling out. Waiting for the host to put the last change in force…"],
  complete: ["good", "In force. The host has this service's settings, schedules and keys."],
  unscheduled: ["warn", "Not in force."],
  failed: ["bad", "Not in force."],
};

export async function servicePage({ api, id, role, refresh }) {
  const service = await api.get(`services/${id}`);
  const manages = role !== "deploy";
  const instance = manages && instancePanel(api, service, () => standing.watch());
  const standing = rolloutWatcher(api, service, () => instance && instance.reload());
  const shaping = card(
    "Shaping",
    loading(() => schedules(api, service, refresh)),
  );
  const ledgerPanel = () => loading(async () => ledger(await api.get(`services/${id}/ledger`)));
  return [
    heading(
      service.name,
      `A service in ${service.mode} mode, with cells of `,
      exactBytes(service.cell_size),
    ),
    standing,
    manages
      ? [
          columns(shaping, card("Instance", instance)),
          card("Ledger", ledgerPanel()),
          card("Client keys", keysPanel(api, service, standing.watch)),
        ]
      : shaping,
  ];
}

/** Says whether the host has the last change. `watch()` follows a new one until it settles. */
function rolloutWatcher(api, service, onSettled) {
  const element = h("div", { role: "status" });
  let latest = 0;
  async function poll(turn) {
    for (let wait = 0; ; wait = POLL_S) {
      const { state, error } = await api.get(`services/${service.id}/rollout`, { wait });
      if (turn !== latest) return;
      fill(element, notice(...ROLLOUTS[state], error && ` ${error}`));
      if (state !== "rolling") return wait > 0 && onSettled();
    }
  }
  element.watch = () => {
    poll(++latest).catch((error) => fill(element, failure(error, element.watch)));
  };
  element.watch();
  return element;
}

async function schedules(api, service, refresh) {
  if (service.mode === "constant") {
    return facts({
      Rate: `${count(service.rate)} cells a second, each way`,
      Session: duration(service.duration_s * 1e6),
    });
  }
  const { set, clustering } = await inForce(api, service);
  const forService = { service: service.id };
  if (!set)
    return empty("No schedules yet.", link("Drop in a size list", "corpora", forService), ".");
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
    notesBySet.get(set.id)?.map((text) => notice("warn", text)),
    set.also_fits_clustering_id && finishing(api, service, clustering, refresh),
    row(
      link("New size list", "corpora", forService),
      link("Audit", "audits", forService),
      service.previous_schedule_set_id && rollback(api, service, refresh),
    ),
  ];
}

function finishing(api, service, clustering, refresh) {
  async function run(outcome) {
    const watch = (job) => follow(api, job, "Making schedules", outcome);
    const insist = (cause) => ask(cause, "Finish anyway");
    await rollOut(api, service, clustering, watch, { finish: true, insist });
    refresh();
  }
  return [
    notice("warn", "These schedules fit the old content too. Publish the new, and then finish."),
    action({ label: "Finish the deploy", tone: "primary", run }),
  ];
}

function rollback(api, service, refresh) {
  const label = "Roll back";
  async function run(outcome) {
    const watch = (job) => follow(api, job, "Checking the previous schedules", outcome);
    const previous = service.previous_schedule_set_id;
    // A rollback is for emergencies, so a check that cannot run is only one more thing to say.
    const { mismatch, notes } = await check(api, service, previous, watch).catch((error) => {
      if (error instanceof Problem) return { notes: [`It was not checked: ${error.message}`] };
      throw error;
    });
    const question = `Put the previous schedule set of ${service.name} back in force?`;
    if (!(await ask([question, mismatch?.message ?? [], notes].flat().join(" "), label))) return;
    await api.post(`services/${service.id}/rollback`);
    refresh();
  }
  return action({ label, run });
}
