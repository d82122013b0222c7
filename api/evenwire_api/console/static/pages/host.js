// One host: what it can do, what it holds, its ledger, and draining it.

import { exactly, instanceNamer, RESOURCES } from "../lib/fleet.js";
import { count, counted, duration, moment } from "../lib/format.js";
import { action } from "../parts/forms.js";
import {
  badge,
  card,
  code,
  columns,
  facts,
  heading,
  link,
  meter,
  note,
  notice,
} from "../parts/layout.js";
import { ledger } from "../parts/ledger.js";
import { empty, loading } from "../parts/states.js";
import { paged, table } from "../parts/tables.js";
import { drainPanel } from "./host-drain.js";
import { gradeBadge, offerBadges, statusBadges } from "./hosts.js";

/** @type {Page} */
export async function hostPage({ api, id, refresh }) {
  const host = await api.get(`hosts/${id}`);
  const nameOf = instanceNamer(api);
  const held = loading(() => capacity(api, host, nameOf));
  const { endpoint, zone, rack } = host.facts;
  const place = [endpoint, zone && `zone ${zone}`, rack && `rack ${rack}`].filter(Boolean);
  return [
    heading(host.name, `A host at ${place.join(", ")}`),
    troubles(host),
    columns(card("State", state(host), cordon(api, host, refresh)), card("Capacity", held)),
    card("Drain", drainPanel({ api, refresh }, host, nameOf, held.reload)),
    card(
      "Ledger",
      loading(async () => ledger(await api.get(`hosts/${id}/ledger`))),
    ),
  ];
}

/** @type {Cell<Rest.Host>} */
function troubles({ name, online, lost_at, error, strays }) {
  const offline = "The host is offline, and hears of no change. Check its agent, or drain it.";
  return [
    !online && notice("bad", offline),
    lost_at &&
      notice(
        "bad",
        `It has counted as lost since ${moment(lost_at)}. Its guests with no disk are replaced `,
        "where there is room, and those with a disk wait for it.",
      ),
    error && notice("bad", "Its agent reports: ", error),
    strays.length > 0 &&
      notice(
        "warn",
        `It runs ${counted(strays.length, "guest")} that the database does not know: `,
        [strays.join(", "), ". End one with ", code(`evenwire hosts remove-stray ${name} ID`), "."],
      ),
  ];
}

/** @type {Cell<Rest.Host>} */
function state(host) {
  const { probe, images, defences, min_run_us, agent_version } = host.facts;
  const lag = host.generation_lag > 0 ? `${count(host.generation_lag)} behind` : "the latest";
  return facts({
    Status: statusBadges(host),
    Generation: `${host.generation_in_force} in force, which is ${lag}`,
    Grade: [gradeBadge(host), probe.reasons.map((reason) => note(reason))],
    Release: `epochs of ${duration(probe.epoch_us)}, batches of ${count(probe.batch)}`,
    "Defences and capabilities": offerBadges(host),
    "Minimum run time": min_run_us > 0 && duration(min_run_us),
    Images: [...new Set([images, Object.values(defences ?? {})].flat(2))].join(", "),
    Agent: agent_version,
  });
}

/** @type {(api: Api, host: Rest.Host, refresh: Callback) => Child} */
function cordon(api, { id, cordoned }, refresh) {
  const run = () => api.patch(`hosts/${id}`, { cordoned: !cordoned }).then(refresh);
  return action({ label: cordoned ? "Uncordon" : "Cordon", run });
}

/** @type {(api: Api, host: Rest.Host, nameOf: Namer) => Promise<Child>} */
async function capacity(api, host, nameOf) {
  const [load, replicas] = await Promise.all([
    api.first("loads", { host_id: host.id }),
    api.all("replicas", { host_id: host.id }),
  ]);
  /** @type {(resource: [Resource, string]) => [string, Child]} */
  const taken = ([name, label]) => [
    label,
    meter(label, load ? exactly(load)[name] : 0, host.facts[name]),
  ];
  /** @type {Cell<Rest.Replica>} */
  const duty = (each) => [each.duty, " ", each.cause && badge(`lost: ${each.cause}`, "bad")];
  /** @type {Columns<Rest.Replica & { name: string }>} */
  const held = { Instance: (each) => each.name, Duty: duty };
  /** @param {Rest.Replica} replica */
  const named = async (replica) => ({ ...replica, name: await nameOf(replica.instance_id) });
  /** @param {Rest.Replica[]} page */
  const show = async (page) => table("Replicas", held, await Promise.all(page.map(named)));
  return [
    facts(Object.fromEntries(RESOURCES.map(taken))),
    replicas.length > 0
      ? [
          paged(replicas, show, 5),
          note(link("See their other hosts", "placement", { host: host.id })),
        ]
      : empty(
          "It holds no instance.",
          "Unless it is cordoned, the next one that fits may go here.",
        ),
  ];
}
