// Drains a host, only ever after showing what that would do.

import { fill, h } from "../lib/dom.js";
import { count, counted, NONE } from "../lib/format.js";
import { prose } from "../lib/wording.js";
import { action, check } from "../parts/forms.js";
import { badge, note, notice } from "../parts/layout.js";
import { live } from "../parts/live.js";
import { pagedTable } from "../parts/tables.js";

/** @typedef {{ name: string, state: string, to?: string | null, why?: string | null }} Step */

/** @type {Record<string, Tone>} */
const TONES = { stuck: "bad", moved: "good", left: "warn" };

/** @type {(api: Api, host: Rest.Host, onStarted: Callback) => Child} */
export function drainPanel(api, { id, name }, onStarted) {
  const path = /** @type {const} */ (`hosts/${id}/drain`);
  async function look() {
    const { cordoned, strays } = await api.get(`hosts/${id}`);
    return cordoned ? { drain: await api.get(path), strays: strays.length } : null;
  }
  const standing = live(api, look, (found) => found && progress(found.drain, found.strays));
  const preview = h("div.stack", { "aria-live": "polite" });
  // Changing an option clears the preview, which was made with the old options.
  const force = h("input", { type: "checkbox", onchange: () => fill(preview) });
  const discard = h("input", { type: "checkbox", onchange: () => fill(preview) });

  /** @type {(spec: Partial<Rest.DrainSpec>, drain: Rest.Drain, warning?: Child) => void} */
  function offer(spec, drain, warning) {
    async function run() {
      const now = await api.post(path, { ...spec, dry_run: true });
      if (JSON.stringify(losses(now)) !== JSON.stringify(losses(drain))) {
        const changed = "What this drain costs has changed, so it was not started. Look again.";
        return offer(spec, now, notice("bad", changed));
      }
      await api.post(path, spec);
      await Promise.all([standing.reload(), onStarted()]);
      fill(preview);
      standing.focus();
    }
    fill(
      preview,
      warning,
      forecast(drain),
      losses(drain).map(([tone, text]) => notice(tone, text)),
      steps("Preview", drain),
      action({ label: `Drain ${name}`, tone: "danger", run }),
    );
  }
  async function run() {
    const spec = { force: force.checked, discard_disks: discard.checked };
    const drain = await api.post(path, { ...spec, dry_run: true });
    if (spec.force === force.checked && spec.discard_disks === discard.checked) offer(spec, drain);
  }
  return [
    note(
      "A drain cordons the host and starts its guests elsewhere first. A guest with a disk is stopped while that is copied.",
    ),
    standing,
    action(
      { label: "Preview drain", run },
      check("Force: move guests even if their readers cannot follow", force),
      check("Instead of copying guests' disks, delete those disks", discard),
    ),
    preview,
  ];
}

/** @type {Cell<Rest.Drain>} */
function forecast({ moves, stuck }) {
  const moving = `Nothing has changed yet. ${counted(moves.length, "instance")} would move`;
  if (stuck.length === 0) return notice("plain", `${moving}, and none would be stuck.`);
  return notice("warn", `${moving}, and ${count(stuck.length)} would be stuck.`);
}

/** @type {(drain: Rest.Drain) => [Tone, string][]} */
function losses(drain) {
  /** @type {(wanted: (disk: Rest.Disk) => boolean) => string} */
  const disks = (wanted) =>
    drain.disks
      .filter(wanted)
      .map(({ instance_id: id, disk_mb: mb }) => {
        return `${drain.names[id]} (${mb === null ? "size unknown" : `${count(mb)} MB`})`;
      })
      .join(", ");
  /** @type {[Tone, string, string][]} */
  const all = [
    ["bad", "These services' readers would be cut off", readers(drain, true)],
    ["warn", "Force would cut off these services' readers", readers(drain, false)],
    ["bad", "These disks would be deleted", disks((disk) => disk.discarded)],
    ["warn", "These guests would stop while their disks are copied", disks((disk) => disk.copied)],
  ];
  return all.flatMap(([tone, what, whose]) => (whose ? [[tone, `${what}: ${whose}.`]] : []));
}

/** @type {(drain: Rest.Drain, cutOff: boolean) => string} */
function readers({ stranded, names }, cutOff) {
  return stranded
    .filter((each) => each.cut_off === cutOff)
    .map((each) => `${names[each.instance_id]} (${counted(each.keys, "client key")})`)
    .join(", ");
}

/** @type {(drain: Rest.Drain, strays: number) => Child} */
function progress(drain, strays) {
  const cutOff = readers(drain, true);
  return [
    h("div", { role: "status" }, verdict(drain, strays)),
    cutOff && notice("bad", `These services' readers need new client configs: ${cutOff}.`),
    steps("Drain", drain),
  ];
}

/** @type {typeof progress} */
function verdict({ done, moves, stuck, staying }, strays) {
  if (done && strays > 0)
    return notice("warn", `It has no instance, but still runs ${counted(strays, "stray guest")}.`);
  if (done) return notice("good", "Nothing is left on it. You can switch it off, or remove it.");
  if (moves.some(({ state }) => state !== "failed") || stuck.some((each) => each.handing_over_to))
    return notice("plain", "Draining. Each old guest ends once its readers have moved…");
  if (stuck.length > 0) {
    const some = counted(stuck.length, "instance");
    return notice("warn", `${some} could not move. Mend the cause, and drain again.`);
  }
  const held = counted(staying.length, "instance");
  return notice("plain", `It is cordoned, and not drained. It keeps the ${held} that it has.`);
}

/**
 * A row for each instance that a drain has touched, and only one.
 * @type {(label: string, drain: Rest.Drain) => Child}
 */
function steps(label, { moves, stuck, departed, names }) {
  /** @type {Map<string, Step>} */
  const rows = new Map();
  /** @type {(id: string, step: Omit<Step, "name">) => unknown} */
  const add = (id, step) => rows.has(id) || rows.set(id, { name: names[id], ...step });
  const gone = new Map(departed.map((each) => [each.instance_id, each]));
  for (const { instance_id, reason, handing_over_to: heir } of stuck) {
    const why = heir ? `${reason} Its replica on ${heir} takes over its readers.` : reason;
    add(instance_id, { state: "stuck", why });
  }
  for (const { instance_id, state, to_host, error } of moves) {
    const to = to_host ?? gone.get(instance_id)?.to_host;
    const unplaced = state === "planned" && !to && "It leaves, and no other host takes its place.";
    add(instance_id, { state, to, why: error || unplaced || null });
  }
  for (const { instance_id, to_host: to, served_from: hosts } of departed) {
    const why = to ? null : `Its service is served from ${hosts.join(", ") || "no host"}.`;
    add(instance_id, { state: to ? "moved" : "left", to, why });
  }
  const all = [...rows.values()];
  /** @type {Columns<Step>} */
  const columns = {
    Instance: (step) => step.name,
    State: (step) => badge(step.state, TONES[step.state]),
    To: (step) => step.to ?? NONE,
    ...(all.some((step) => step.why) && {
      Why: (step) => h("span.prose", prose(step.why ?? NONE)),
    }),
  };
  return all.length > 0 && pagedTable(label, columns, all, 10);
}
