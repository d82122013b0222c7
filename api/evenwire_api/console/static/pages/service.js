// One service: its rollout, its content, its instances, its readers, its ledger and its keys.

import { h } from "../lib/dom.js";
import { exactBytes } from "../lib/format.js";
import { prose } from "../lib/wording.js";
import { estimatePanel } from "../parts/estimate.js";
import { card, heading, link, notice, row } from "../parts/layout.js";
import { ledgerPanel } from "../parts/ledger.js";
import { live } from "../parts/live.js";
import { historyOf, historyPanel } from "./service-history.js";
import { instancesPanel } from "./service-instance.js";
import { keysPanel } from "./service-keys.js";
import { readersPanel, siteLink } from "./service-readers.js";
import { releasesPanel } from "./service-releases.js";
import { shapingPanel } from "./service-shaping.js";

const POLL_S = 30;

/** @type {Record<Rest.Rollout["state"], [Tone, string]>} */
const ROLLOUTS = {
  unplaced: ["warn", "Not running. It needs an instance before a host can shape its traffic."],
  rolling: ["plain", "Rolling out. Waiting for its hosts to put the last change in force…"],
  complete: ["good", "In force. Its hosts have this service's settings, schedules and keys."],
  unscheduled: ["warn", "Not in force."],
  failed: ["bad", "Not in force."],
};

/** @type {Page} */
export async function servicePage({ api, id, role, query, refresh }) {
  const [service, published] = await Promise.all([api.get(`services/${id}`), isPublished(api, id)]);
  const manages = role !== "deploy";
  const instances = manages
    ? instancesPanel(api, service, published, () => standing.reload(), refresh)
    : null;
  const standing = rolloutWatcher(api, id, () => instances?.reload());
  const kind = `A service in ${service.mode} mode, with cells of ${exactBytes(service.cell_size)}`;
  return [
    heading(service.name, kind),
    row(
      service.public && service.url && siteLink(service.url, "Open the site"),
      link("Settings", `settings/${id}`),
    ),
    h("div", { role: "status" }, standing),
    content(api, id, refresh),
    manages && [
      card("Instances", instances),
      service.mode === "exchange" && card("Public readers", readersPanel(api, service, refresh)),
      card(
        "Ledger",
        ledgerPanel(api, query, (span) => api.get(`services/${id}/ledger`, span)),
      ),
      card("Client keys", keysPanel(api, service, query, standing.reload)),
    ],
    service.schedule_set_id && card("A month's cost", estimatePanel(api, { service_id: id })),
  ];
}

/** @type {(api: Api, id: string) => Promise<boolean>} */
export async function isPublished(api, id) {
  return Boolean(await api.first("releases", { service_id: id, live: true }));
}

/** @type {(api: Api, id: string, refresh: Callback) => Child} */
function content(api, id, refresh) {
  // The service is read first, so its version is never newer than the releases that are shown.
  const fetch = async () => ({
    service: await api.get(`services/${id}`),
    releases: await api.all("releases", { service_id: id }),
  });
  return live(api, fetch, async ({ service, releases }) => {
    const published = releases.some((release) => release.live);
    const history = await historyOf(api, id);
    return [
      published && card("Releases", releasesPanel(api, service, releases, refresh)),
      card("Shaping", await shapingPanel(api, service, published, history, refresh)),
      history.length > 0 && card("History", historyPanel(history)),
    ];
  });
}

/**
 * Says whether the hosts have the last change. During a rollout, it hears of the end at once.
 * @type {(api: Api, id: string, onSettled: Callback) => Reloadable}
 */
function rolloutWatcher(api, id, onSettled) {
  const path = /** @type {const} */ (`services/${id}/rollout`);
  let waiting = false;
  /** @type {(reload: Callback) => Promise<void>} */
  async function awaitEnd(reload) {
    waiting = true;
    // If this fails, so does the next poll, and that one says so.
    const later = await api.get(path, { wait: POLL_S }).catch(() => null);
    waiting = false;
    if (later) reload();
    if (later && later.state !== "rolling") onSettled();
  }
  /** @type {(rollout: Rest.Rollout, reload: Callback) => Child} */
  function draw({ state, error, ready, wanted, note }, reload) {
    if (state === "rolling" && !waiting) awaitEnd(reload);
    const [tone, text] = ROLLOUTS[state];
    const several = wanted > 1 && `${ready} of ${wanted} instances are ready.`;
    const more = [error, several, note].flatMap((each) => (each ? [" ", prose(each)] : []));
    return notice(tone === "good" && (note || ready < wanted) ? "warn" : tone, text, more);
  }
  return live(api, () => api.get(path), draw);
}
