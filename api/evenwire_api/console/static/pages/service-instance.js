// The guests that run a service.

import { h } from "../lib/dom.js";
import { count, counted, duration, moment } from "../lib/format.js";
import { action, field, select } from "../parts/forms.js";
import { badge, disclosure, facts, note, notice, row } from "../parts/layout.js";
import { empty, loading } from "../parts/states.js";
import { table } from "../parts/tables.js";

/** @type {Record<string, Tone>} */
const TONES = {
  running: "good",
  stopped: "warn",
  paused: "bad",
  unresponsive: "bad",
  unreachable: "bad",
  failed: "bad",
};
/** @type {Rest.InstanceSpec["replicas"][]} */
const REPLICAS = [1, 3, 5];
/** @type {Record<string, Tone>} */
const PROTECTION_TONES = { shaped: "good", unprotected: "bad" };

/** @type {Cell<Rest.Instance>} */
export const stateBadge = ({ state }) => badge(state, TONES[state]);
/** @type {Cell<Rest.Instance>} */
export const protectionBadge = ({ protection }) =>
  badge(protection, PROTECTION_TONES[protection] ?? "warn");

/**
 * The cloud runs a published site's instances. A tenant creates any others.
 * @type {(api: Api, service: Rest.Service, published: boolean, onChanged: Callback,
 *   refresh: Callback) => Reloadable}
 */
export function instancesPanel(api, service, published, onChanged, refresh) {
  return loading(async (reload) => {
    const all = await api.all("instances", { service_id: service.id });
    const instances = all.filter(({ state }) => state !== "deleting");
    const changed = () => {
      onChanged();
      return reload();
    };
    if (published) return ofSite(api, service, instances, refresh);
    const another = await creation(api, service, changed);
    if (instances.length === 0) {
      return another
        ? [empty("No instance yet.", "Choose the image that holds your web server."), another]
        : empty(
            "No instance, and no image to run.",
            "Ask the operator to grant you one, or upload your own.",
          );
    }
    /** @type {(instance: Rest.Instance, at: number) => Child} */
    const one = (instance, at) => [
      instances.length > 1 && h("h3", `Instance ${at + 1}`),
      description(instance),
      controls(api, instance, instances.length, changed),
    ];
    return [instances.map(one), another && disclosure("Add an instance on another host", another)];
  });
}

/**
 * @type {(api: Api, service: Rest.Service, instances: Rest.Instance[], refresh: Callback) => Child}
 */
function ofSite(api, { id, version, instances: wanted }, instances, refresh) {
  /** @type {Columns<Rest.Instance>} */
  const columns = {
    State: (instance) => [stateBadge(instance), instance.error && note(instance.error)],
    Protection: protectionBadge,
    Started: (instance) => moment(instance.created_at),
  };
  const number = h("input", { type: "number", required: true, min: 1, value: wanted });
  const run = () =>
    api.patch(`services/${id}`, { instances: number.valueAsNumber, version }).then(refresh);
  const limits = new Set(instances.flatMap((instance) => instance.protection_limits));
  return [
    instances.length > 0
      ? table("Instances", columns, instances)
      : empty("No instance yet.", "One starts as soon as a host has room for it."),
    [...limits].map((limit) => notice("warn", limit)),
    action({ label: "Set instances", run }, field("Instances, each on its own host", number)),
  ];
}

/** @type {Cell<Rest.Instance>} */
function description(instance) {
  const defences = instance.timing_defences.map((name) => badge(name, "good"));
  return [
    facts({
      State: stateBadge(instance),
      Protection: protectionBadge(instance),
      "Timing defences": defences.length > 0 ? defences : "none",
      ...policy(instance),
      Replicas: replicas(instance),
      Guest: `${instance.image}, ${counted(instance.cpus, "CPU")}, ${count(instance.memory_mb)} MB`,
      Disk: !!instance.disk_mb && `${count(instance.disk_mb)} MB`,
      Endpoint: instance.endpoint,
    }),
    instance.error && notice("bad", instance.error),
    instance.protection_limits
      .filter((limit) => limit !== instance.error)
      .map((limit) => notice("warn", limit)),
    instance.emulated && notice("warn", "The guest is emulated, which is no security boundary."),
  ];
}

/** @type {(instance: Rest.Instance) => Record<string, Child>} */
function policy({ mitigation_domain, leak_bound_bits_per_second: bound, ...instance }) {
  const { min_run_us, cleansing, time_blurring, blur_ms_per_day } = instance;
  return {
    "Mitigation domain":
      mitigation_domain &&
      `${mitigation_domain}, which leaks at most ${count(bound ?? 0)} bits a second`,
    "Minimum run time": min_run_us && duration(min_run_us),
    Cleansing: cleansing,
    "Time blurring": time_blurring && `up to ${duration((blur_ms_per_day ?? 0) * 1000)} today`,
  };
}

/** @type {Cell<Rest.Instance>} */
function replicas({ replicas: placed, median_timing, live_replicas: live }) {
  if (median_timing)
    return badge(`${live ?? 0} of ${placed} live`, live === placed ? "good" : "warn");
  return placed === 1 ? "1" : `${placed}, of which one runs`;
}

/** @type {(api: Api, instance: Rest.Instance, among: number, changed: Callback) => Child} */
function controls(api, instance, among, changed) {
  if (instance.managed_by === "openstack")
    return notice("plain", "Start and stop it in OpenStack.");
  const path = /** @type {const} */ (`instances/${instance.id}`);
  /** @type {(wanted: Rest.InstanceUpdate["power"]) => () => Promise<unknown>} */
  const power = (wanted) => () => api.patch(path, { power: wanted }).then(changed);
  if (instance.power === "stopped") return action({ label: "Start", run: power("running") });
  return row(
    action({
      label: "Stop",
      confirm:
        among > 1
          ? "Stop the guest? Readers move to any other instance that is ready."
          : "Stop the guest? Clients get a 502 until it is started again.",
      run: power("stopped"),
    }),
    action({
      label: "Reboot",
      confirm: "Reboot the guest? Requests in flight get a 502.",
      run: () => api.post(`${path}/reboot`).then(changed),
    }),
  );
}

/** @type {(api: Api, service: Rest.Service, changed: Callback) => Promise<Child>} */
async function creation(api, service, changed) {
  const [images, domains] = await Promise.all([api.all("images"), api.all("mitigation-domains")]);
  if (images.length === 0) return null;
  const image = select(images.map(({ name }) => [name, name]));
  const copies = select(REPLICAS.map((number) => [number, number]));
  const domain = select([["", "None"], ...domains.map(({ name }) => [name, name])]);
  const emulated = h("input", { type: "checkbox" });
  async function run() {
    await api.post("instances", {
      service_id: service.id,
      image: image.value,
      replicas: REPLICAS[copies.selectedIndex],
      mitigation_domain: domain.value || null,
      ...(emulated.checked && { requires: ["qemu"] }),
    });
    await changed();
  }
  return action(
    { label: "Create instance", tone: "primary", run },
    field("Image", image),
    field("Replicas", copies),
    domains.length > 0 && field("Mitigation domain", domain),
    h("label.check", emulated, "Run under software emulation, which is no security boundary"),
  );
}
