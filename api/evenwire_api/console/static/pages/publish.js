// Takes a folder or an archive to a site that readers can open.

import { ExpectedError, hasCode } from "../lib/api.js";
import { LARGEST_FILE, uploadFile, uploadFolder } from "../lib/blobs.js";
import { fill, h } from "../lib/dom.js";
import { chosenSite, served } from "../lib/folders.js";
import { bytes, counted } from "../lib/format.js";
import { prose } from "../lib/wording.js";
import { alarms, changes } from "../parts/changes.js";
import { contractFields } from "../parts/contract-fields.js";
import { inForce, release, SHAPING } from "../parts/deploys.js";
import { dropZone } from "../parts/drop.js";
import { estimatePanel } from "../parts/estimate.js";
import { action, ask, check, field } from "../parts/forms.js";
import { progressBar } from "../parts/jobs.js";
import { card, disclosure, heading, link, note, notice } from "../parts/layout.js";
import { siteLink } from "./service-readers.js";
import { serviceNameField } from "./services.js";

/** @typedef {Partial<Rest.ReleaseSpec>} Spec */
/** @typedef {{ name: string, spec: Spec, exclude: string[] }} Wish */
/** @typedef {{ wish(): Wish, opens(): boolean, manages: boolean }} Form */

const POLL_S = 30;
const NO_SERVICE = "No service has that name, and this token cannot make one. Ask the tenant to.";
const EDITED =
  "The name or the options have changed since this preview, so nothing was published. " +
  "Choose the site again.";
const CHOOSERS = {
  "Drop your site here, or choose its folder": { webkitdirectory: true },
  "Or choose an archive": { accept: ".zip,.tar,.gz,.tgz,.bz2,.xz" },
};

/** @type {Page} */
export async function publishPage({ api, query, role }) {
  const manages = role !== "deploy";
  const name = serviceNameField("Service's name", query.get("name"));
  const opens = h("input", { type: "checkbox" });
  const exclude = h("textarea", { rows: 2, placeholder: "One a line" });
  const options = contractFields("ReleaseSpec", {
    only: [...SHAPING.only, "instances", "root", "include", "manifests"],
    omit: manages ? [] : ["instances"],
    labels: { ...SHAPING.labels, root: "Served folder" },
  });
  const form = h(
    "form.stack",
    { onsubmit: (event) => event.preventDefault() },
    name,
    manages && check("Open it to the public, within the service's daily budget", opens),
    disclosure(
      "More options",
      options,
      field("Exclude", exclude, "Patterns, such as *.map, for what to leave out of a folder."),
    ),
  );
  const wish = () => ({
    ...name.read(),
    spec: options.changes(),
    exclude: exclude.value.split("\n").flatMap((line) => line.trim() || []),
  });
  /** @type {(from: HTMLInputElement | DataTransfer, outcome: Element) => Promise<void>} */
  async function take(from, outcome) {
    const site = await chosenSite(from);
    if (options.querySelector(":invalid")) options.closest("details")?.setAttribute("open", "");
    if (!form.reportValidity())
      throw new ExpectedError({ detail: "Correct the marked field, and choose the site again." });
    await preview(api, site, { wish, opens: () => opens.checked, manages }, outcome);
  }
  const help = note(
    "It takes a static site's folder, or a zip or tar of it, with no file over ",
    `${bytes(LARGEST_FILE)}. Hidden files, backups, keys and tokens are left out. `,
    "You see what would change before anything is published.",
  );
  return [
    heading("Publish a site", "The cloud stores it, hides its pages, and serves it."),
    h("div.stack", form, dropZone(CHOOSERS, help, take)),
  ];
}

/** @type {(api: Api, site: File | SiteFile[], form: Form, outcome: Element) => Promise<void>} */
async function preview(api, site, form, outcome) {
  const wish = form.wish();
  const found = await api.first("services", { name: wish.name });
  if (!found && !form.manages) throw new ExpectedError({ detail: NO_SERVICE });
  const bar = progressBar("Sending the site");
  fill(outcome, bar);
  const { spec, sent, notes } = await upload(api, site, wish, bar.update);
  const service = found ?? (await api.post("services", { name: wish.name }));
  const trial = await dryRun(api, service, spec, outcome);
  const before = await inForce(api, service);
  const confirm = alarms(trial, before).join(" ");
  /** @type {Act} */
  async function run(progress) {
    if (JSON.stringify(form.wish()) !== JSON.stringify(wish))
      throw new ExpectedError({ detail: EDITED });
    fill(outcome, await publish(api, service, spec, form.opens(), progress));
  }
  const month = {
    instances: spec.instances ?? service.instances,
    visit_bytes: trial.visit_bytes,
    visit_bytes_in: trial.visit_bytes_in,
    stored_bytes: sent.total,
  };
  fill(
    outcome,
    card(
      "What would change",
      note(`Uploaded ${counted(sent.files, "file")}, of ${bytes(sent.bytes)}.`),
      notes.map((text) => notice("warn", text)),
      trial.changed ? changes(trial, before) : notice("plain", "This release is live already."),
      service.public && notice("plain", "The service is public already, so anyone can read this."),
      action({ label: "Publish", tone: "primary", confirm, run }),
    ),
    card("A month's cost", estimatePanel(api, month)),
  );
}

/**
 * If the server has no browser, the user may do without, and `spec` then says so.
 * @type {(api: Api, service: Rest.Service, spec: Spec, outcome: Element) => Promise<Rest.Deploy>}
 */
async function dryRun(api, service, spec, outcome) {
  const attempt = () => release(api, service, { ...spec, dry_run: true }, "Reading", outcome);
  try {
    return await attempt();
  } catch (error) {
    if (!(hasCode(error, "no_browser") && (await ask(error.message, "Go on without")))) throw error;
    spec.require_browser = false;
    return attempt();
  }
}

/**
 * @type {(api: Api, service: Rest.Service, spec: Spec, opens: boolean, progress: Element)
 *   => Promise<Child>}
 */
async function publish(api, service, spec, opens, progress) {
  const open = () => api.patch(`services/${service.id}`, { public: true });
  if (opens && !service.public && !service.schedule_set_id) service = await open();
  const made = await release(api, service, spec, "Publishing", progress);
  let rollout = await settled(api, service.id, progress);
  // A service that had content opens only now, so that the public never sees what it had.
  if (opens && !service.public && ["complete", "unplaced"].includes(rollout.state)) {
    service = await open();
    // Links to the public address are now the site's own, which its schedules must know.
    await release(api, service, { ...spec, afresh: false }, "Opening", progress);
    rollout = await settled(api, service.id, progress);
  }
  return [
    rollout.state === "complete"
      ? notice("good", made.changed ? "Published. " : "Nothing has changed. ", readersOf(service))
      : notice("warn", "Published, but not in force. ", prose(rollout.error ?? "")),
    [...new Set([...made.notes, rollout.note])].map((text) => text && notice("warn", prose(text))),
    h("p", link("See the service", `services/${service.id}`)),
  ];
}

/**
 * An archive's `total` is not known until the server has unpacked it, so its own size stands in.
 * @type {(api: Api, site: File | SiteFile[], wish: Wish,
 *   onProgress: (stage: string, fraction: number) => void) => Promise<{
 *   spec: Spec, sent: { files: number, bytes: number, total: number }, notes: string[] }>}
 */
async function upload(api, site, { spec, exclude }, onProgress) {
  if (site instanceof File) {
    if (exclude.length > 0)
      throw new ExpectedError({ detail: "Files can be excluded only from a folder." });
    const sent = await uploadFile(api, site, onProgress);
    return { spec: { ...spec, archive: sent.sha256 }, sent, notes: [] };
  }
  const { root, include, ...rest } = spec;
  const { files, notes } = await served(site, root ?? "", include ?? [], exclude);
  const sent = await uploadFolder(api, files, onProgress);
  return { spec: { ...rest, manifest: sent.sha256 }, sent, notes };
}

/** @type {(api: Api, serviceId: string, progress: Element) => Promise<Rest.Rollout>} */
async function settled(api, serviceId, progress) {
  fill(progress, progressBar("Rolling out"));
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
