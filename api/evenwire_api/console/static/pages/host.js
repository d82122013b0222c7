// One host: what is wrong with it, what it can do, what it holds, its ledger, and retiring it.

import { fill, h } from "../lib/dom.js";
import { exactly, instanceNamer, RESOURCES, toneOf } from "../lib/fleet.js";
import { count, duration, moment } from "../lib/format.js";
import { prose } from "../lib/wording.js";
import { action } from "../parts/forms.js";
import {
  badge,
  card,
  code,
  columns,
  facts,
  go,
  heading,
  link,
  meter,
  note,
  notice,
  row,
} from "../parts/layout.js";
import { ledgerPanel } from "../parts/ledger.js";
import { live } from "../parts/live.js";
import { empty } from "../parts/states.js";
import { paged, table } from "../parts/tables.js";
import { drainPanel } from "./host-drain.js";
import { gradeBadge, offerBadges, statusBadges, toTheMinute } from "./hosts.js";

/** @type {Page} */
export async function hostPage({ api, id, query, refresh }) {
  const first = await api.get(`hosts/${id}`);
  const nameOf = instanceNamer(api);
  /** @type {(data: Awaited<ReturnType<typeof standing>>) => Child} */
  const draw = ({ host, replicas }) => [
    host.concerns.map((each) =>
      notice(toneOf(each), prose(each.cause), " ", h("strong", each.advice)),
    ),
    columns(
      card("State", state(host), controls(api, host, refresh)),
      card("Capacity", capacity(host, replicas, nameOf)),
    ),
    host.strays.length > 0 && card("Stray guests", strays(api, host)),
  ];
  const now = live(api, () => standing(api, id), draw);
  const { endpoint, zone, rack } = first.facts;
  const place = [endpoint, zone && `zone ${zone}`, rack && `rack ${rack}`].filter(Boolean);
  return [
    heading(first.name, `A host at ${place.join(", ")}`),
    now,
    card("Drain", drainPanel(api, first, now.reload)),
    card(
      "Ledger",
      ledgerPanel(api, query, (span) => api.get(`hosts/${id}/ledger`, span)),
    ),
  ];
}

/** @type {(api: Api, id: string) => Promise<{ host: LoadedHost, replicas: Rest.Replica[] }>} */
async function standing(api, id) {
  const own = { host_id: id };
  const [host, load, troubles, replicas] = await Promise.all([
    api.get(`hosts/${id}`),
    api.first("loads", own),
    api.first("concerns", own),
    api.all("replicas", own),
  ]);
  // It was deleted between the answers, as the next look will say.
  if (!load || !troubles) return standing(api, id);
  const whole = { ...host, load: exactly(load), concerns: troubles.concerns };
  return { host: toTheMinute(whole), replicas };
}

/** @type {Cell<LoadedHost>} */
function state(host) {
  const { probe, images, defences, min_run_us, agent_version } = host.facts;
  const lag = host.generation_lag > 0 ? `${count(host.generation_lag)} behind` : "the latest";
  return facts({
    Status: statusBadges(host),
    "Last heard from": moment(host.seen_at),
    Generation: `${host.generation_in_force} in force, which is ${lag}`,
    Grade: [gradeBadge(host), probe.reasons.map((reason) => note(prose(reason)))],
    Release: `epochs of ${duration(probe.epoch_us)}, batches of ${count(probe.batch)}`,
    "Defences and capabilities": offerBadges(host),
    "Minimum run time": min_run_us > 0 && duration(min_run_us),
    Images: [...new Set([images, Object.values(defences ?? {})].flat(2))].join(", "),
    Agent: agent_version,
  });
}

/** @type {(api: Api, host: Rest.Host, refresh: Callback) => Child} */
function controls(api, { id, name, cordoned }, refresh) {
  return row(
    action({
      label: cordoned ? "Uncordon" : "Cordon",
      run: () => api.patch(`hosts/${id}`, { cordoned: !cordoned }).then(refresh),
    }),
    action({
      label: "Remove host",
      confirm: `Remove ${name}? Its credential ends, and any usage that it has not reported is lost.`,
      run: () => api.delete(`hosts/${id}`).then(() => go("hosts")),
    }),
  );
}

/** @type {(host: LoadedHost, replicas: Rest.Replica[], nameOf: Namer) => Child} */
function capacity(host, replicas, nameOf) {
  /** @type {(resource: [Resource, string]) => [string, Child]} */
  const taken = ([name, label]) => [label, meter(label, host.load[name], host.facts[name])];
  /** @type {Cell<Rest.Replica>} */
  const duty = (each) => [
    [each.duty, " ", each.cause && badge(`lost: ${each.cause}`, "bad")],
    each.error && h("p.prose.note", prose(each.error)),
  ];
  /** @type {Columns<Rest.Replica & { name: string }>} */
  const held = { Instance: (each) => each.name, Duty: duty };
  /** @param {Rest.Replica} replica */
  const named = async (replica) => ({ ...replica, name: await nameOf(replica.instance_id) });
  /** @param {Rest.Replica[]} page */
  const show = async (page) => table("Replicas", held, await Promise.all(page.map(named)));
  const next = host.cordoned ? "It is cordoned." : "The next one that fits may go here.";
  return [
    facts(Object.fromEntries(RESOURCES.map(taken))),
    replicas.length > 0
      ? [
          paged(replicas, show, 5),
          note(link("See their other hosts", "placement", { host: host.id })),
        ]
      : empty("It holds no instance.", next),
  ];
}

/** @type {(api: Api, host: Rest.Host) => Child} */
function strays(api, { id, strays: guests }) {
  /** @type {Cell<string>} */
  const removal = (guest) =>
    action({
      label: "Destroy",
      name: `Destroy ${guest}`,
      confirm: `Destroy the guest ${guest}? Any disk that it has is deleted.`,
      async run(outcome) {
        await api.delete(`hosts/${id}/strays/${encodeURIComponent(guest)}`);
        fill(outcome, note("The host has been told to destroy it."));
      },
    });
  /** @type {Columns<string>} */
  const each = { Guest: (guest) => code(guest), Removal: removal };
  return table("Stray guests", each, guests);
}
