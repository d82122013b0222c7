// Every page, by section. Roles here only choose what to offer: the API decides what is allowed.

import { auditPage } from "./pages/audit.js";
import { auditsPage } from "./pages/audits.js";
import { billingPage } from "./pages/billing.js";
import { clusteringPage } from "./pages/clustering.js";
import { corporaPage } from "./pages/corpora.js";
import { corpusPage } from "./pages/corpus.js";
import { hostPage } from "./pages/host.js";
import { hostsPage } from "./pages/hosts.js";
import { jobPage } from "./pages/job.js";
import { placementPage } from "./pages/placement.js";
import { pricesPage } from "./pages/prices.js";
import { publishPage } from "./pages/publish.js";
import { scheduleSetPage } from "./pages/schedule-set.js";
import { servicePage } from "./pages/service.js";
import { servicesPage } from "./pages/services.js";

const OF_TENANT = { roles: ["operator", "tenant", "deploy"], ofTenant: true };

/** @type {Section[]} */
const SECTIONS = [
  {
    name: "Hosts",
    home: "hosts",
    roles: ["operator"],
    pages: { hosts: hostsPage, "hosts/ID": hostPage },
  },
  {
    name: "Placement",
    home: "placement",
    roles: ["operator"],
    pages: { placement: placementPage },
  },
  {
    name: "Services",
    home: "services",
    ...OF_TENANT,
    pages: {
      services: servicesPage,
      publish: publishPage,
      "services/ID": servicePage,
      "schedule-sets/ID": scheduleSetPage,
    },
  },
  {
    name: "Corpora",
    home: "corpora",
    ...OF_TENANT,
    pages: {
      corpora: corporaPage,
      "corpora/ID": corpusPage,
      "clusterings/ID": clusteringPage,
      "jobs/ID": jobPage,
    },
  },
  {
    name: "Audits",
    home: "audits",
    ...OF_TENANT,
    pages: { audits: auditsPage, "audits/ID": auditPage },
  },
  {
    name: "Billing",
    home: "billing",
    roles: ["operator", "tenant", "billing"],
    pages: { billing: billingPage, prices: pricesPage },
  },
];

/** @type {(role: string) => Section[]} */
export function sectionsFor(role) {
  return SECTIONS.filter((section) => section.roles.includes(role));
}

/**
 * An ID goes into requests' paths, so a link can put nothing there but an ID's characters.
 * @type {(sections: Section[], path: string) => Route | undefined}
 */
export function findRoute(sections, path) {
  const [, kind, id] = path.match(/^([a-z-]+)(?:\/([\w-]{1,64}))?$/) ?? [];
  const key = id ? `${kind}/ID` : kind;
  const section = sections.find(({ pages }) => Object.hasOwn(pages, key));
  return section && { section, page: section.pages[key], id };
}
