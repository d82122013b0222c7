// A tenant's corpora, and the place to drop in a new one.

import { ExpectedError } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { bytes, count, moment } from "../lib/format.js";
import { dropZone } from "../parts/drop.js";
import { field } from "../parts/forms.js";
import { follow, progressBar, unfinishedJobs } from "../parts/jobs.js";
import { card, code, disclosure, go, heading, link, note, row } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { numeric, pagedTable } from "../parts/tables.js";

const LONGEST_LABEL = 200;

/** @type {(corpus: Rest.Corpus) => string} */
export const corpusName = (corpus) => corpus.name || corpus.id;

/** @type {Page} */
export async function corporaPage({ api, query }) {
  const [corpora, jobs] = await Promise.all([api.all("corpora"), unfinishedJobs(api)]);
  const forService = { service: query.get("service") };
  /** @type {Columns<Rest.Corpus>} */
  const columns = {
    Name: (corpus) => link(corpusName(corpus), `corpora/${corpus.id}`, forService),
    Kind: (corpus) => corpus.kind,
    Objects: numeric((corpus) => count(corpus.objects)),
    Size: numeric((corpus) => bytes(corpus.total_bytes)),
    Uploaded: (corpus) => moment(corpus.created_at),
  };
  return [
    heading("Corpora", "The names and sizes of what you serve. Clusters are made from these."),
    sizeListZone((file, root, outcome) => upload(api, file, root, outcome, forService)),
    jobs,
    card(
      "Uploaded",
      corpora.length > 0
        ? pagedTable("Corpora", columns, corpora.toReversed())
        : empty("No corpus yet.", "Drop a size list above to see what hiding it would cost."),
    ),
  ];
}

/**
 * @type {(api: Api, file: File, root: string | null, outcome: Element, forService: Fields)
 *   => Promise<void>}
 */
async function upload(api, file, root, outcome, forService) {
  if (file.size === 0)
    throw new ExpectedError({ code: "bad_corpus", detail: `${file.name} is empty.` });
  const bar = progressBar(`Uploading ${file.name}`);
  fill(outcome, bar);
  const name = [...file.name.replace(/\p{Cc}/gu, " ")].slice(0, LONGEST_LABEL).join("");
  const job = await api.send("POST", "corpora", { name, root }, file, (done) =>
    bar.update("", done),
  );
  const corpusId = await follow(api, job, `Reading ${file.name}`, outcome);
  const plan = await api.post("plans", { corpus_id: corpusId });
  go(`corpora/${corpusId}`, { ...forService, job: plan.id });
}

/** @type {(send: (file: File, root: string | null, outcome: Element) => Promise<void>) => Child} */
function sizeListZone(send) {
  const root = h("input", { maxlength: LONGEST_LABEL, placeholder: "public/" });
  const help = note(
    ["A CSV headed ", code("name,size"), " or ", code("name,segment,size"), ", plain or gzipped. "],
    [code("evenwire scan"), " writes one from a folder."],
  );
  return h(
    "div.stack",
    dropZone({ "Drop a size list here, or choose one": {} }, help, ({ files }, outcome) =>
      send([...(files ?? [])][0], root.value || null, outcome),
    ),
    disclosure(
      "The list holds more than the served folder",
      row(field("Served folder (root)", root)),
    ),
  );
}
