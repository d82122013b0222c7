// A tenant's services.

import { h } from "../lib/dom.js";
import { moment, NONE } from "../lib/format.js";
import { inOrder } from "../lib/lists.js";
import { action, field } from "../parts/forms.js";
import { badge, card, go, heading, link } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { pagedTable } from "../parts/tables.js";
import { protectionBadge, stateBadge } from "./service-instance.js";
import { readersBadge } from "./service-readers.js";

/** @type {Page} */
export async function servicesPage({ api, role }) {
  const manages = role !== "deploy";
  const [services, instances] = await Promise.all([
    api.all("services"),
    manages ? api.all("instances") : [],
  ]);
  const instancesOf = Map.groupBy(instances, (instance) => instance.service_id);
  /** @type {(cell: Cell<Rest.Instance>, otherwise: string) => Cell<Rest.Service>} */
  const ofInstance = (cell, otherwise) => (service) =>
    instancesOf.get(service.id)?.map(cell) ?? otherwise;
  /** @type {Columns<Rest.Service>} */
  const columns = {
    Name: (service) => link(service.name, `services/${service.id}`),
    Mode: (service) => service.mode,
    Schedules: schedules,
    Readers: readersBadge,
    ...(manages && {
      Instances: ofInstance(stateBadge, "none"),
      Protection: ofInstance(protectionBadge, NONE),
    }),
    Created: (service) => moment(service.created_at),
  };
  const start = [
    "Publish a site or, for a server of your own, begin by ",
    link("dropping in a size list", "corpora"),
    ".",
  ];
  return [
    heading("Services", "Each is a shaped endpoint, with its schedules, its guests and its keys."),
    h("p", link("Publish a site", "publish"), " from a folder or an archive."),
    card(
      "Your services",
      services.length > 0
        ? pagedTable(
            "Services",
            columns,
            inOrder(services, (service) => service.name),
          )
        : empty("No service yet.", start),
      manages && newServiceForm(api, (service) => go(`services/${service.id}`)),
    ),
  ];
}

/** @type {(value?: string | null) => HTMLInputElement} */
export function serviceNameInput(value) {
  return h("input", {
    value,
    required: true,
    maxlength: 128,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*",
    title: "Letters, digits, dots, dashes and underscores, starting with a letter or a digit",
  });
}

/** @type {(api: Api, onCreated: (service: Rest.Service) => unknown) => Child} */
export function newServiceForm(api, onCreated) {
  const name = serviceNameInput();
  const run = async () => onCreated(await api.post("services", { name: name.value }));
  return action({ label: "Create service", run }, field("New service's name", name));
}

/**
 * The services that have schedules: one in constant mode sends at a fixed rate.
 * @type {(api: Api) => Promise<Rest.Service[]>}
 */
export async function exchangeServices(api) {
  const services = inOrder(await api.all("services"), (service) => service.name);
  return services.filter((service) => service.mode === "exchange");
}

/**
 * The one that the address names, or else the first.
 * @type {(services: Rest.Service[], query: URLSearchParams) => Rest.Service}
 */
export function likelyService(services, query) {
  return services.find((service) => service.id === query.get("service")) ?? services[0];
}

/** @type {Cell<Rest.Service>} */
function schedules(service) {
  if (service.mode === "constant") return "a fixed rate";
  if (!service.schedule_set_id) return badge("none yet", "warn");
  return link("Time line", `schedule-sets/${service.schedule_set_id}`);
}
