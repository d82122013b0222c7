// One audit: what an observer sees with and without shaping, side by side.

import { accuracyChart } from "../charts/accuracy.js";
import { totalBytes, tracesChart } from "../charts/traces.js";
import { fill, h } from "../lib/dom.js";
import { count, counted, exactBytes, moment, percent } from "../lib/format.js";
import { most } from "../lib/lists.js";
import { field, select } from "../parts/forms.js";
import { card, code, columns, heading, link, note, notice, row } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { numeric, pagedTable, table } from "../parts/tables.js";
import { bestAccuracy, shapedAttack, verdict } from "./audits.js";

/** @type {Record<string, string>} */
const ATTACKS = { direct: "Direct", replayed: "Shaped", recorded: "Recorded" };

const KINDS = /** @type {const} */ (["direct", "replayed", "recorded"]);

/** @type {Columns<Rest.Overrun>} */
const OVERRUNS = {
  Object: (each) => each.name,
  "Too large": numeric((each) => count(each.too_large)),
  "Too slow": numeric((each) => count(each.too_slow)),
  Fetches: numeric((each) => count(each.fetches)),
};

/** @type {Page} */
export async function auditPage({ api, id }) {
  const path = /** @type {const} */ (`audits/${id}`);
  const [{ spec, result, created_at }, traces] = await Promise.all([
    api.get(path),
    api.all(`${path}/traces`),
  ]);
  const kinds = KINDS.filter((kind) => result[kind]);
  const shaped = shapedAttack(result);
  const subject = spec.crawl
    ? link("a service", `services/${spec.crawl.service_id}`)
    : "recordings";
  const set = link("this schedule set", `schedule-sets/${result.schedule_set_id}`);
  return [
    heading("Audit", `${moment(created_at)}, of `, subject, " under ", set),
    conclusion(shaped, result),
    card(
      "What an observer sees",
      traces.length > 0
        ? browser(traces, kinds, shaped.leaking_clusters)
        : empty("This audit was stored with no traces.", link("Run another", "audits"), "."),
      result.replayed &&
        note(
          "The shaped traces are worked out from the schedules, so they test the set and not the ",
          ["host's timing. ", code("evenwire audit"), " records the wire itself."],
        ),
    ),
    card(
      "What classifiers learn",
      columns(KINDS.map((kind) => result[kind] && scores(kind, result[kind]))),
    ),
    findings(result),
  ];
}

/** @type {(shaped: Rest.Attack, result: Rest.AuditResult) => Child} */
function conclusion(shaped, { direct, failures }) {
  const rates = [
    `The best classifier names ${percent(bestAccuracy(shaped))} of fetches`,
    direct && `, against ${percent(bestAccuracy(direct))} without shaping`,
    `. Chance is ${percent(shaped.chance)}.`,
  ];
  if (!shaped.leaks && failures?.length)
    return notice("bad", h("strong", "The sample failed. "), failures.join(" "));
  if (!shaped.leaks) return notice("good", h("strong", "No leak found. "), rates);
  const next = " Roll out a new size list, and check that overruns fail and do not extend.";
  return notice("bad", h("strong", "The traffic leaks. "), rates, next);
}

/** @type {(traces: Rest.AuditTrace[], kinds: string[], leaking: number[]) => Child} */
function browser(traces, kinds, leaking) {
  const clusters = Map.groupBy(traces, (trace) => trace.cluster);
  /** @type {Format} */
  const name = (cluster) => `Cluster ${cluster}${leaking.includes(cluster) ? ", which leaks" : ""}`;
  const numbers = [...clusters.keys()];
  const first = numbers.find((cluster) => leaking.includes(cluster)) ?? numbers[0];
  const view = h("div.stack");
  const show = () => fill(view, sideBySide(clusters.get(Number(choice.value)) ?? [], kinds));
  const choice = select(
    numbers.map((each) => [each, name(each)]),
    first,
    { onchange: show },
  );
  return [row(field("Objects of", choice)), show()];
}

/** @type {(traces: Rest.AuditTrace[], kinds: string[]) => Child} */
function sideBySide(traces, kinds) {
  const names = [...new Set(traces.map((trace) => trace.name))];
  /** @type {(name: string) => string} */
  const colourOf = (name) => `series-${names.indexOf(name)}`;
  /** @type {(kind: string) => Rest.AuditTrace[]} */
  const ofKind = (kind) => traces.filter((trace) => trace.attack === kind);
  /** @type {Cell<string>} */
  const side = (kind) => {
    const own = ofKind(kind).map((trace) => ({ ...trace, colour: colourOf(trace.name) }));
    const different = new Set(own.map((trace) => String(trace.points))).size;
    const seen = different === 1 ? "one and the same trace" : `${different} different traces`;
    const title = `${ATTACKS[kind]}: ${counted(own.length, "object")}, ${seen}`;
    return h("div.stack", h("h3", title), tracesChart(title, own, most(traces, totalBytes)));
  };
  /** @type {(kind: string) => Cell<string>} */
  const total = (kind) => (name) =>
    exactBytes(totalBytes(ofKind(kind).find((trace) => trace.name === name)));
  /** @type {Columns<string>} */
  const totals = {
    Object: (name) => [h("span.swatch", { class: colourOf(name) }), name],
    ...Object.fromEntries(kinds.map((kind) => [ATTACKS[kind], numeric(total(kind))])),
  };
  return [columns(kinds.map(side)), table("Bytes from the host", totals, names)];
}

/** @type {(kind: string, attack: Rest.Attack) => Child} */
function scores(kind, attack) {
  const p = attack.p_value.toPrecision(2);
  return h(
    "div.stack",
    h("h3", ATTACKS[kind], " ", verdict(attack)),
    accuracyChart(attack),
    note(`${counted(attack.held_out, "fetch", "fetches")} held out; p = ${Number(p)}.`),
  );
}

/** @type {(result: Rest.AuditResult) => Child} */
function findings({ overruns, unserved }) {
  return [
    overruns.length > 0 &&
      card(
        "Overruns",
        note("These did not fit their schedules. Upload a new size list, or profile again."),
        pagedTable("Overruns", OVERRUNS, overruns, 10),
      ),
    unserved.length > 0 &&
      card(
        "Not served",
        note("The guest did not answer these. Publish them, or take them off the size list."),
        pagedTable("Not served", { Object: (name) => name }, unserved, 10),
      ),
  ];
}
