// Drains a host, only ever after showing what that would do.

import { fill, h } from "../lib/dom.js";
import { count, counted, NONE } from "../lib/format.js";
import { action } from "../parts/forms.js";
import { badge, code, note, notice } from "../parts/layout.js";
import { failure } from "../parts/states.js";
import { paged, table } from "../parts/tables.js";

/** @typedef {{ instance_id: string, state: string, to_host?: string | null, error?: string | null }} Step */

const POLL_MS = 1000;
/** @type {Record<string, Tone>} */
const TONES = { stuck: "bad", failed: "bad", moved: "good" };

/** @type {Columns<Step & { name: string }>} */
const COLUMNS = {
  Instance: (step) => step.name,
  State: (step) => badge(step.state, TONES[step.state]),
  To: (step) => step.to_host ?? NONE,
};
/** @type {Columns<Step>} */
const WHY = { Why: (step) => h("span.prose", step.error ?? NONE) };

/**
 * @type {(context: Pick<Context, "api" | "refresh">, host: Rest.Host, nameOf: Namer,
 *   onMoved: Callback) => Child}
 */
export function drainPanel({ api, refresh }, host, nameOf, onMoved) {
  const path = /** @type {const} */ (`hosts/${host.id}/drain`);
  const standing = h("div.stack", { "aria-live": "polite" });
  const preview = h("div.stack", { "aria-live": "polite" });
  // Changing an option clears the preview, which was made with the old options.
  const force = h("input", { type: "checkbox", onchange: () => fill(preview) });
  const discard = h("input", { type: "checkbox", onchange: () => fill(preview) });
  async function run() {
    const spec = { force: force.checked, discard_disks: discard.checked };
    const drain = await api.post(path, { ...spec, dry_run: true });
    const start = () => api.post(path, spec).then(refresh);
    fill(
      preview,
      forecast(drain),
      await losses(drain, nameOf),
      steps("Preview", drain, nameOf),
      action({ label: `Drain ${host.name}`, tone: "danger", run: start }),
    );
  }
  /** @type {(drain: Rest.Drain, moving: boolean) => void} */
  function show(drain, moving) {
    fill(standing, progress(drain, moving, host), steps("Drain", drain, nameOf));
    onMoved();
  }
  if (host.cordoned)
    watch(api, path, show).catch((error) => fill(standing, failure(error, refresh)));
  return [
    standing,
    note(
      "A drain cordons the host and starts its guests elsewhere first. A guest with a disk is stopped while that is copied.",
    ),
    action(
      { label: "Preview drain", run },
      h("label.check", force, "Move guests even if their clients cannot follow"),
      h("label.check", discard, "Instead of copying guests' disks, delete those disks"),
    ),
    preview,
  ];
}

/** @type {Cell<Rest.Drain>} */
function forecast({ moves, stuck }) {
  const moving = `Nothing has changed yet. ${counted(moves.length, "instance")} would move`;
  if (stuck.length === 0) return notice("plain", `${moving}, and none would be stuck.`);
  return notice("warn", `${moving}, and ${stuck.length} would be stuck.`);
}

/** @type {(drain: Rest.Drain, nameOf: Namer) => Promise<Child>} */
async function losses({ disks }, nameOf) {
  /** @type {(mb: number | null) => string} */
  const size = (mb) => (mb === null ? "size unknown" : `${count(mb)} MB`);
  /** @type {(disk: Rest.Disk) => Promise<string>} */
  const named = async (disk) => `${await nameOf(disk.instance_id)} (${size(disk.disk_mb)})`;
  const lost = await Promise.all(disks.filter((disk) => disk.discarded).map(named));
  const copied = await Promise.all(disks.filter((disk) => disk.copied).map(named));
  return [
    lost.length > 0 && notice("bad", `These disks would be deleted: ${lost.join(", ")}.`),
    copied.length > 0 &&
      notice("warn", `These guests would stop while their disks are copied: ${copied.join(", ")}.`),
  ];
}

/**
 * Calls `onChange` with a drain's state, and again at each change until nothing is moving.
 * @type {(api: Api, path: `hosts/${string}/drain`, onChange: (drain: Rest.Drain, moving: boolean)
 *   => void) => Promise<void>}
 */
async function watch(api, path, onChange) {
  for (let shown = ""; ; await api.pause(POLL_MS)) {
    const drain = await api.get(path);
    const moving = drain.moves.some((move) => move.state !== "failed");
    if (JSON.stringify(drain) !== shown) onChange(drain, moving);
    if (!moving) return;
    shown = JSON.stringify(drain);
  }
}

/** @type {(drain: Rest.Drain, moving: boolean, host: Rest.Host) => Child} */
function progress(drain, moving, host) {
  if (moving) return notice("plain", "Draining. Each old guest ends once its readers have moved…");
  if (!drain.done)
    return notice("warn", "Some instances are still here. Preview a drain to move them.");
  const removal = code(`evenwire hosts delete ${host.name}`);
  return notice("good", "Nothing is left on it. Switch it off, or remove it with ", removal, ".");
}

/** @type {(label: string, drain: Rest.Drain, nameOf: Namer) => Child} */
function steps(label, { moves, stuck }, nameOf) {
  const all = [...stuck.map((each) => ({ ...each, state: "stuck", error: each.reason })), ...moves];
  /** @param {Step} step */
  const named = async (step) => ({ ...step, name: await nameOf(step.instance_id) });
  const columns = all.some((step) => step.error) ? { ...COLUMNS, ...WHY } : COLUMNS;
  /** @param {Step[]} page */
  const show = async (page) => table(label, columns, await Promise.all(page.map(named)));
  return all.length > 0 && paged(all, show, 10);
}
