// Where replicas are: the fleet as tiles, and the hosts that each instance joins.

import { replicaMatrix } from "../charts/replicas.js";
import { fleetTiles } from "../charts/tiles.js";
import { fill, h } from "../lib/dom.js";
import { instanceNamer, loadedHosts } from "../lib/fleet.js";
import { count } from "../lib/format.js";
import { indexBy } from "../lib/lists.js";
import { card, figures, heading, href, link, note, row } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { paged } from "../parts/tables.js";
import { noHosts } from "./hosts.js";

const INSTANCES_PER_PAGE = 10;

export async function placementPage({ api, query }) {
  const [hosts, everyReplica] = await Promise.all([loadedHosts(api), api.all("replicas")]);
  const title = heading("Placement", "Any two replicated instances share at most one host.");
  if (hosts.length === 0) return [title, noHosts()];
  const hostOf = indexBy(hosts, "id");
  const replicas = everyReplica.filter((replica) => hostOf.has(replica.host_id));
  const instances = [...Map.groupBy(replicas, (replica) => replica.instance_id).values()];
  const nameOf = instanceNamer(api);
  const detail = h("div.stack", { tabindex: -1 });
  const tiles = fleetTiles(hosts, pick);
  function pick(host) {
    const isHere = (replica) => replica.host_id === host.id;
    const shown = host ? instances.filter((own) => own.some(isHere)) : instances;
    tiles.mark(host, new Set(host ? shown.flat().map((replica) => replica.host_id) : []));
    history.replaceState(null, "", href("placement", { host: host?.id }));
    const showAll = () => pick().focus();
    return fill(detail, caption(host, showAll), matrix(shown, hostOf, host, nameOf));
  }
  return [
    title,
    figures({
      Hosts: count(hosts.length),
      Instances: count(instances.length),
      Replicated: count(instances.filter((own) => own.some((each) => each.number > 0)).length),
      Replicas: count(replicas.length),
    }),
    card("The fleet", tiles),
    card("Replicas", pick(hostOf.get(query.get("host")))),
  ];
}

function caption(host, showAll) {
  if (!host) return note("Every instance. Pick a host above to see only what it holds.");
  return row(
    h("p", "The instances on ", link(host.name, `hosts/${host.id}`), "."),
    h("button.link", { onclick: showAll }, "Show every instance"),
  );
}

function matrix(instances, hostOf, picked, nameOf) {
  if (instances.length === 0) {
    return empty("No instance is placed here.", "A tenant creates one on its service's page.");
  }
  const named = async (replicas) => ({ replicas, name: await nameOf(replicas[0].instance_id) });
  const show = async (page) => replicaMatrix(await Promise.all(page.map(named)), hostOf, picked);
  return paged(instances, show, INSTANCES_PER_PAGE);
}
