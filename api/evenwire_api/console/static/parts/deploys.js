// Asks the server for deploys and publishes, and follows their jobs.

import { hasCode } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted, moment } from "../lib/format.js";
import { weakening } from "./changes.js";
import { ask } from "./forms.js";
import { follow } from "./jobs.js";
import { notice } from "./layout.js";

/** The options that a deploy and a publish both take, with labels for some of them. */
export const SHAPING = {
  only: [
    "min_size",
    "objective",
    "allowed_origins",
    "view_bytes",
    "form_bytes",
    "first_cell_us",
    "concurrency",
    "max_overhead",
    "afresh",
  ],
  labels: { min_size: "Fewest in a cluster", max_overhead: "Most mean overhead, as a fraction" },
};

/**
 * A service's active schedule set and that set's clustering, if it has them.
 * @type {(api: Api, service: Pick<Rest.Service, "schedule_set_id">) => Promise<{
 *   set: Rest.ScheduleSet, clustering: Rest.Clustering, min_size: number,
 *   clustering_id: string } | null>}
 */
export async function inForce(api, { schedule_set_id: id }) {
  if (!id) return null;
  const set = await api.get(`schedule-sets/${id}`);
  const clustering = await api.get(`clusterings/${set.clustering_id}`);
  return { set, clustering, min_size: clustering.min_size, clustering_id: clustering.id };
}

/**
 * Says what a service would have with another set, such as the one that a rollback goes to.
 * @type {(api: Api, service: Rest.Service, setId: string) => Promise<Child>}
 */
export async function destination(api, service, setId) {
  const [from, to] = await Promise.all([
    inForce(api, service),
    inForce(api, { schedule_set_id: setId }),
  ]);
  /** @type {(side: NonNullable<typeof to>) => string} */
  const about = ({ set, clustering, min_size }) =>
    `the schedules of ${moment(set.created_at)}, for ${counted(clustering.objects, "object")} ` +
    `in clusters of at least ${count(min_size)}`;
  if (!to) return null;
  return [
    h("p", `It will have ${about(to)}.`, from && ` It now has ${about(from)}.`),
    weakening(from?.min_size, to.min_size).map((text) => notice("bad", text)),
  ];
}

/**
 * The service's version goes with the request, so a stale page changes nothing.
 * @type {(api: Api, service: Rest.Service, spec: Partial<Rest.DeploySpec>, label: string,
 *   outcome: Element) => Promise<Rest.Deploy>}
 */
export async function deploy(api, { id, version }, spec, label, outcome) {
  const job = await api.post("deploys", { service_id: id, version, ...spec });
  return api.get(`deploys/${await follow(api, job, label, outcome)}`);
}

/**
 * As `deploy`, for a site that the cloud serves.
 * @type {(api: Api, service: Rest.Service, spec: Partial<Rest.ReleaseSpec>, label: string,
 *   outcome: Element) => Promise<Rest.Deploy>}
 */
export async function release(api, { id, version }, spec, label, outcome) {
  const job = await api.post("releases", { service_id: id, version, ...spec });
  return api.get(`deploys/${await follow(api, job, label, outcome)}`);
}

/**
 * If the server's check objects, the deploy goes on only once the user has pressed `anyway`.
 * @type {(api: Api, service: Rest.Service, spec: Partial<Rest.DeploySpec>, anyway: string,
 *   outcome: Element) => Promise<void>}
 */
export async function deployOrAsk(api, service, spec, anyway, outcome) {
  try {
    await deploy(api, service, spec, "Deploying", outcome);
  } catch (error) {
    if (!(hasCode(error, "mismatch") && (await ask(error.message, anyway)))) throw error;
    await deploy(api, service, { ...spec, force: true }, "Deploying", outcome);
  }
}
