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
import { bestAccuracy, verdict } from "./audits.js";

const ATTACKS = { direct: "Direct", replayed: "Shaped", recorded: "Recorded" };

const OVERRUNS = {
  Object: (each) => each.name,
  "Too large": numeric((each) => count(each.too_large)),
  "Too slow": numeric((each) => count(each.too_slow)),
  Fetches: numeric((each) => count(each.fetches)),
};

export async function auditPage({ api, id }) {
  const path = `audits/${id}`;
  const [{ spec, result, created_at }, traces] = await Promise.all([
    api.get(path),
    api.all(`${path}/traces`),
  ]);
  const kinds = Object.keys(ATTACKS).filter((kind) => result[kind]);
  const shaped = result[kinds.at(-1)];
  const subject = spec.crawl
    ? link("a service", `services/${spec.crawl.service_id}`)
    : "recordings";
  const set = link("this schedule set", `schedule-sets/${result.schedule_set_id}`);
  return [
    heading("Audit", `${moment(created_at)}, of `, subject, " under ", set),
    conclusion(shaped, result.direct),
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
    card("What classifiers learn", columns(kinds.map((kind) => scores(kind, result[kind])))),
    findings(result),
  ];
}

function conclusion(shaped, direct) {
  const rates = [
    `The best classifier names ${percent(bestAccuracy(shaped))} of fetches`,
    direct && `, against ${percent(bestAccuracy(direct))} without shaping`,
    `. Chance is ${percent(shaped.chance)}.`,
  ];
  if (!shaped.leaks) return notice("good", h("strong", "No leak found. "), rates);
  const next = " Roll out a new size list, and check that overruns fail and do not extend.";
  return notice("bad", h("strong", "The traffic leaks. "), rates, next);
}

function browser(traces, kinds, leaking) {
  const clusters = Map.groupBy(traces, (trace) => trace.cluster);
  const name = (cluster) => `Cluster ${cluster}${leaking.includes(cluster) ? ", which leaks" : ""}`;
  const numbers = [...clusters.keys()];
  const first = numbers.find((cluster) => leaking.includes(cluster)) ?? numbers[0];
  const view = h("div.stack");
  const show = () => fill(view, sideBySide(clusters.get(Number(choice.value)), kinds));
  const choice = select(
    numbers.map((each) => [each, name(each)]),
    first,
    { onchange: show },
  );
  return [row(field("Objects of", choice)), show()];
}

function sideBySide(traces, kinds) {
  const names = [...new Set(traces.map((trace) => trace.name))];
  const colourOf = (name) => `series-${names.indexOf(name)}`;
  const ofKind = Map.groupBy(traces, (trace) => trace.attack);
  const side = (kind) => {
    const own = ofKind.get(kind).map((trace) => ({ ...trace, colour: colourOf(trace.name) }));
    const different = new Set(own.map((trace) => String(trace.points))).size;
    const seen = different === 1 ? "one and the same trace" : `${different} different traces`;
    const title = `${ATTACKS[kind]}: ${counted(own.length, "object")}, ${seen}`;
    return h("div.stack", h("h3", title), tracesChart(title, own, most(traces, totalBytes)));
  };
  const total = (kind) => (name) =>
    exactBytes(totalBytes(ofKind.get(kind).find((trace) => trace.name === name)));
  const totals = {
    Object: (name) => [h("span.swatch", { class: colourOf(name) }), name],
    ...Object.fromEntries(kinds.map((kind) => [ATTACKS[kind], numeric(total(kind))])),
  };
  return [columns(kinds.map(side)), table("Bytes from the host", totals, names)];
}

function scores(kind, attack) {
  const p = attack.p_value.toPrecision(2);
  return h(
    "div.stack",
    h("h3", ATTACKS[kind], " ", verdict(attack)),
    accuracyChart(attack),
    note(`${counted(attack.held_out, "fetch", "fetches")} held out; p = ${Number(p)}.`),
  );
}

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
