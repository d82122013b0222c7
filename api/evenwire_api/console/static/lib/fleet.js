// What the operator's pages share: hosts with their loads, and the names of instances.

import { inOrder, indexBy } from "./lists.js";

export const RESOURCES = {
  cpus: "CPUs",
  memory_mb: "Memory, MB",
  cells_per_second: "Cells a second",
};

/** Every host by name, each with its `load`. */
export async function loadedHosts(api) {
  const [hosts, loads] = await Promise.all([api.all("hosts"), api.all("loads")]);
  const loadOf = indexBy(loads, "host_id");
  const loaded = hosts.map((host) => ({ ...host, load: loadOf.get(host.id) }));
  // A host that left between the two answers has no load.
  return inOrder(loaded, (host) => host.name).filter((host) => host.load);
}

/** The share that is taken of whichever resource is shortest. */
export function fullness({ facts, load }) {
  const shares = Object.keys(RESOURCES).map((name) => load[name] / Math.max(facts[name], 1));
  return Math.min(Math.max(...shares), 1);
}

/** The timing defences that a host can enforce on at least one image. */
export function defencesOf({ facts: { defences } }) {
  return Object.keys(defences ?? {}).filter((name) => defences[name].length > 0);
}

/** What an operator should look at on a host, worst first, as [text, tone]. */
export function concerns(host) {
  return [
    !host.online && ["offline", "bad"],
    host.error && ["error", "bad"],
    host.strays.length > 0 && ["strays", "warn"],
    host.cordoned && ["cordoned", "warn"],
  ].filter(Boolean);
}

/** Returns a function that gives "tenant/service" for an instance's ID, and asks only once. */
export function instanceNamer(api) {
  const asked = new Map();
  const get = (path) => {
    if (!asked.has(path)) asked.set(path, api.get(path));
    return asked.get(path);
  };
  return async (instanceId) => {
    try {
      const { tenant_id, service_id } = await get(`instances/${instanceId}`);
      const owners = await Promise.all([
        get(`tenants/${tenant_id}`),
        get(`services/${service_id}`),
      ]);
      return owners.map((owner) => owner.name).join("/");
    } catch (error) {
      if (error.code === "not_found") return instanceId;
      asked.clear();
      throw error;
    }
  };
}
