// Takes a folder or an archive to a site that readers can open.

import { ExpectedError } from "../lib/api.js";
import { uploadArchive, uploadFolder } from "../lib/blobs.js";
import { fill, h } from "../lib/dom.js";
import { chosenSite, served } from "../lib/folders.js";
import { bytes, counted } from "../lib/format.js";
import { dropZone } from "../parts/drop.js";
import { estimatePanel } from "../parts/estimate.js";
import { field } from "../parts/forms.js";
import { follow, progressBar } from "../parts/jobs.js";
import { card, disclosure, heading, link, note, notice, row } from "../parts/layout.js";
import { siteLink } from "./service-readers.js";
import { serviceNameInput } from "./services.js";

/** @typedef {{ name: string, opens: boolean, min_size?: number, root?: string }} Wish */

const POLL_S = 30;
const CHOOSERS = {
  "Drop your site here, or choose its folder": { webkitdirectory: true },
  "Or choose an archive": { accept: ".zip,.tar,.gz,.tgz,.bz2,.xz" },
};

/** @type {Page} */
export async function publishPage({ api, query }) {
  const name = serviceNameInput(query.get("name"));
  const opens = h("input", { type: "checkbox" });
  const minSize = h("input", { type: "number", min: 1 });
  const root = h("input", { maxlength: 200, placeholder: "public/" });
  /** @type {(from: HTMLInputElement | DataTransfer, outcome: Element) => Promise<void>} */
  async function take(from, outcome) {
    const site = await chosenSite(from);
    if (!name.reportValidity() || !minSize.reportValidity())
      throw new ExpectedError({ detail: "Correct the marked field, and choose the site again." });
    const options = { min_size: minSize.valueAsNumber || undefined, root: root.value || undefined };
    await publish(api, site, { name: name.value, opens: opens.checked, ...options }, outcome);
  }
  const help = note(
    "Of a folder, only new and changed files are uploaded. Hidden files and private keys are left out.",
  );
  return [
    heading("Publish a site", "The cloud stores it, hides its pages, and serves it."),
    h(
      "div.stack",
      row(
        field("Service's name", name),
        h("label.check", opens, "Open it to the public, within the service's daily budget"),
      ),
      disclosure(
        "More options",
        row(field("Fewest pages in a cluster", minSize), field("Served folder (root)", root)),
      ),
      dropZone(CHOOSERS, help, take),
    ),
  ];
}

/** @type {(api: Api, site: File | SiteFile[], wish: Wish, outcome: Element) => Promise<void>} */
async function publish(api, site, { name, opens, min_size, root }, outcome) {
  const bar = progressBar("Sending the site");
  fill(outcome, bar);
  const { id } = await serviceNamed(api, name, opens);
  const { content, sent, notes } = await upload(api, site, root, bar.update);
  const job = await api.post("releases", { service_id: id, min_size, ...content });
  const made = await api.get(`deploys/${await follow(api, job, "Publishing", outcome)}`);
  let service = await api.get(`services/${id}`);
  // An existing service opens only now, so that a failed publish does not expose the old content.
  if (opens && !service.public) service = await api.patch(`services/${id}`, { public: true });
  fill(outcome, progressBar("Rolling out"));
  const rollout = await settled(api, id);
  fill(
    outcome,
    rollout.state === "complete"
      ? notice("good", made.changed ? "Published. " : "Nothing has changed. ", readersOf(service))
      : notice("warn", "Published, but not in force. ", rollout.error),
    note(`Uploaded ${counted(sent.files, "file")}, of ${bytes(sent.bytes)}. `, [
      link("See the service", `services/${id}`),
    ]),
    [...new Set([...notes, ...made.notes, rollout.note])].map(
      (text) => text && notice("warn", text),
    ),
    card("A month's cost", estimatePanel(api, id)),
  );
}

/** @type {(api: Api, name: string, opens: boolean) => Promise<Rest.Service>} */
async function serviceNamed(api, name, opens) {
  const found = await api.first("services", { name });
  return found ?? api.post("services", { name, public: opens });
}

/**
 * @type {(api: Api, site: File | SiteFile[], root: string | undefined,
 *   onProgress: (stage: string, fraction: number) => void) => Promise<{
 *   content: Partial<Rest.ReleaseSpec>, sent: { files: number, bytes: number }, notes: string[] }>}
 */
async function upload(api, site, root, onProgress) {
  if (site instanceof File) {
    const sent = await uploadArchive(api, site, onProgress);
    return { content: { archive: sent.sha256, root }, sent, notes: [] };
  }
  const { files, notes } = await served(site, root);
  const sent = await uploadFolder(api, files, onProgress);
  return { content: { manifest: sent.sha256 }, sent, notes };
}

/** @type {(api: Api, serviceId: string) => Promise<Rest.Rollout>} */
async function settled(api, serviceId) {
  for (;;) {
    const rollout = await api.get(`services/${serviceId}/rollout`, { wait: POLL_S });
    if (rollout.state !== "rolling") return rollout;
  }
}

/** @type {Cell<Rest.Service>} */
function readersOf(service) {
  if (service.public && service.url) return siteLink(service.url, "Open the site");
  return "Readers need a client key, which the service's page gives out.";
}
