// The fleet, as a list that can be searched.

import { fill, h } from "../lib/dom.js";
import { concerns, defencesOf, loadedHosts, RESOURCES } from "../lib/fleet.js";
import { count, NONE, percent } from "../lib/format.js";
import { sum } from "../lib/lists.js";
import { field, select } from "../parts/forms.js";
import { badge, card, code, figures, heading, link, meter, row } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { numeric, pagedTable } from "../parts/tables.js";

/** @type {Record<string, (host: Rest.Host) => boolean>} */
const FILTERS = {
  "All hosts": () => true,
  "Needing attention": (host) => concerns(host).length > 0 || host.generation_lag > 0,
  Lagging: (host) => host.generation_lag > 0,
  Offline: (host) => !host.online,
  Masked: (host) => host.facts.probe.grade === "masked",
};

/** @type {Cell<Rest.Host>} */
export function statusBadges(host) {
  const found = concerns(host);
  return found.length > 0 ? found.map((concern) => badge(...concern)) : badge("online", "good");
}

/** @type {Cell<Rest.Host>} */
export function gradeBadge({ facts: { probe } }) {
  return badge(probe.grade, probe.grade === "masked" ? "good" : "plain");
}

/** @type {Cell<Rest.Host>} */
export function offerBadges(host) {
  const defences = defencesOf(host);
  const others = host.facts.capabilities.filter((name) => !defences.includes(name));
  const badges = [
    ...defences.map((name) => badge(name, "good")),
    ...others.map((name) => badge(name)),
  ];
  return badges.length > 0 ? badges : NONE;
}

export function noHosts() {
  return empty(
    "No host has enrolled.",
    ["Get a token with ", code("evenwire hosts join-token"), ", and give it to "],
    [code("evenwire host run"), " on the host."],
  );
}

/** @type {Page} */
export async function hostsPage({ api }) {
  const hosts = await loadedHosts(api);
  const title = heading(
    "Hosts",
    "A host lags while it has not put its latest generation in force.",
  );
  if (hosts.length === 0) return [title, noHosts()];
  /** @type {Cell<string>} */
  const among = (filter) => count(hosts.filter(FILTERS[filter]).length);
  const cpus = sum(hosts, (host) => host.facts.cpus);
  return [
    title,
    figures({
      Hosts: count(hosts.length),
      Masked: among("Masked"),
      Offline: among("Offline"),
      Lagging: among("Lagging"),
      "CPUs taken": percent(sum(hosts, (host) => host.load.cpus) / Math.max(cpus, 1)),
    }),
    card("The fleet", searchable(hosts)),
  ];
}

/** @type {(hosts: LoadedHost[]) => Child} */
function searchable(hosts) {
  /** @type {(name: Resource, label: string) => Cell<LoadedHost>} */
  const taken = (name, label) => (host) => meter(label, host.load[name], host.facts[name]);
  const meters = RESOURCES.map(([name, label]) => [label, taken(name, label)]);
  /** @type {Columns<LoadedHost>} */
  const columns = {
    Host: (host) => link(host.name, `hosts/${host.id}`),
    Status: statusBadges,
    Grade: gradeBadge,
    "Defences and capabilities": offerBadges,
    ...Object.fromEntries(meters),
    "Generation lag": numeric(({ generation_lag: lag }) =>
      lag > 0 ? badge(count(lag), "warn") : "0",
    ),
  };
  const results = h("div");
  /** @type {() => Child} */
  function update() {
    const wanted = search.value.trim().toLowerCase();
    const found = hosts.filter(FILTERS[filter.value]).filter((host) => mentions(host, wanted));
    const none = empty("No host matches.", "Shorten the search, or show all hosts.");
    return fill(results, found.length > 0 ? pagedTable("Hosts", columns, found) : none);
  }
  const search = h("input", { type: "search", oninput: update });
  const filter = select(
    Object.keys(FILTERS).map((name) => [name, name]),
    null,
    { onchange: update },
  );
  return [row(field("Name, zone, rack or defence", search), field("Show", filter)), update()];
}

/** @type {(host: Rest.Host, wanted: string) => boolean} */
function mentions(host, wanted) {
  const { zone, rack, capabilities } = host.facts;
  const texts = [host.name, zone, rack, ...capabilities, ...defencesOf(host)];
  return texts.some((text) => text.toLowerCase().includes(wanted));
}
