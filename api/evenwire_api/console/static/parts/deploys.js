// Asks the server for deploys, and follows their jobs.

import { hasCode } from "../lib/api.js";
import { ask } from "./forms.js";
import { follow } from "./jobs.js";

/**
 * A service's active schedule set and that set's clustering, if it has them.
 * @type {(api: Api, service: Rest.Service) => Promise<{ set: Rest.ScheduleSet,
 *   clustering: Rest.Clustering } | null>}
 */
export async function inForce(api, service) {
  if (!service.schedule_set_id) return null;
  const set = await api.get(`schedule-sets/${service.schedule_set_id}`);
  return { set, clustering: await api.get(`clusterings/${set.clustering_id}`) };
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
