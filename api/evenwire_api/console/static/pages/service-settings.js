// A service's settings, the options of its schedules, and deleting it.

import { ExpectedError } from "../lib/api.js";
import { REQUESTS } from "../lib/contract.js";
import { h } from "../lib/dom.js";
import { prose } from "../lib/wording.js";
import { deletion } from "../parts/buttons.js";
import { changes } from "../parts/changes.js";
import { contractFields, labelOf } from "../parts/contract-fields.js";
import { deploy, deployOrAsk, inForce, release, SHAPING } from "../parts/deploys.js";
import { action, ask } from "../parts/forms.js";
import { card, go, heading, link, note } from "../parts/layout.js";
import { isPublished } from "./service.js";

const ON_THE_SERVICE_PAGE = [
  "schedule_set_id",
  "public",
  "daily_budget_mb",
  "domains",
  "instances",
];

/** @type {Page} */
export async function settingsPage({ api, id, role }) {
  const [service, published] = await Promise.all([api.get(`services/${id}`), isPublished(api, id)]);
  const active = service.mode === "exchange" && (await inForce(api, service));
  const manages = role !== "deploy";
  const effect = "Its readers are cut off, and its keys and releases go with it.";
  return [
    heading("Settings", "Of ", link(service.name, `services/${id}`)),
    manages && card("Tunnel", settings(api, service)),
    active && card("Clusters and schedules", reshaping(api, service, published, active)),
    manages &&
      card(
        "Delete the service",
        note("Its usage stays on the bill. Delete any instance that you created first."),
        deletion(api, `services/${id}`, service.name, () => go("services"), effect),
      ),
  ];
}

/** @type {(api: Api, service: Rest.Service) => Child} */
function settings(api, service) {
  const omit = ["version", ...ON_THE_SERVICE_PAGE];
  const fields = contractFields("ServiceUpdate", { values: service, omit });
  const label = "Save settings";
  /** @type {Cell<[string, unknown]>} */
  const effect = ([name, value]) => {
    const becomes = h("strong", `${labelOf(name)} becomes ${String(value ?? "") || "empty"}. `);
    return h("p", becomes, prose(REQUESTS.ServiceUpdate[name].help ?? ""));
  };
  async function run() {
    const change = changed(fields);
    if (!(await ask(Object.entries(change).map(effect), label))) return;
    await api.patch(`services/${service.id}`, { ...change, version: service.version });
    go(`services/${service.id}`);
  }
  return action({ label, tone: "primary", run }, fields);
}

/**
 * Keeps the content, and makes its schedules again with other options.
 * @type {(api: Api, service: Rest.Service, published: boolean,
 *   active: NonNullable<Awaited<ReturnType<typeof inForce>>>) => Child}
 */
function reshaping(api, service, published, active) {
  const { min_size, objective, corpus_id } = active.clustering;
  const fields = contractFields(published ? "ReleaseSpec" : "DeploySpec", {
    values: { ...active.set, min_size, objective },
    only: published ? SHAPING.only : [...SHAPING.only, "retime"],
    labels: { ...SHAPING.labels, retime: "Time the guest again" },
  });
  const label = "Apply";
  /** @type {Act} */
  async function run(outcome) {
    const spec = changed(fields);
    const trial = await (published
      ? release(api, service, { ...spec, dry_run: true }, "Comparing", outcome)
      : deploy(
          api,
          service,
          { ...spec, corpus_id, dry_run: true, force: true },
          "Comparing",
          outcome,
        ));
    if (!(await ask(changes(trial, active), label))) return;
    if (published) await release(api, service, spec, "Publishing", outcome);
    else await deployOrAsk(api, service, { ...spec, corpus_id }, "Apply anyway", outcome);
    go(`services/${service.id}`);
  }
  return action({ label, run }, fields);
}

/** @type {(fields: ReturnType<typeof contractFields>) => any} */
function changed(fields) {
  const change = fields.changes();
  if (Object.keys(change).length === 0) throw new ExpectedError({ detail: "Nothing is changed." });
  return change;
}
