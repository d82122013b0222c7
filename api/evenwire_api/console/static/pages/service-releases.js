// A published site's releases, and going back to one.

import { ExpectedError } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes, count, counted, moment } from "../lib/format.js";
import { deletion, download } from "../parts/buttons.js";
import { destination, release as publish } from "../parts/deploys.js";
import { action, ask } from "../parts/forms.js";
import { badge, code, link, note, row } from "../parts/layout.js";
import { numeric, pagedTable } from "../parts/tables.js";

const SHORT_HASH = 12;

/** @type {(release: Rest.Release) => string} */
const hashOf = (release) => release.manifest.slice(0, SHORT_HASH);
/** @type {(release: Rest.Release) => string} */
const nameOf = (release) => `the release of ${moment(release.created_at)}, ${hashOf(release)}`;

/** @type {(api: Api, service: Rest.Service, releases: Rest.Release[], refresh: Callback) => Child} */
export function releasesPanel(api, service, releases, refresh) {
  /** @type {Columns<Rest.Release>} */
  const columns = {
    Published: (release) => moment(release.created_at),
    Content: (release) => code(hashOf(release)),
    Files: numeric((release) => count(release.files)),
    Size: numeric((release) => bytes(release.total_bytes)),
    State: (release) =>
      release.live ? badge("live", "good") : restoring(api, service, release, refresh),
    More: (release) =>
      row(
        download(api, "List files", `releases/${release.id}/manifest`, `${hashOf(release)}.jsonl`),
        !release.live && deletion(api, `releases/${release.id}`, nameOf(release), refresh),
      ),
  };
  return [
    h("p", link("Publish a new release", "publish", { name: service.name })),
    pagedTable("Releases", columns, releases.toReversed()),
    note("Going back to a release restores both its content and its schedules."),
  ];
}

/** @type {(api: Api, service: Rest.Service, release: Rest.Release, refresh: Callback) => Child} */
function restoring(api, service, release, refresh) {
  const isPrevious = release.schedule_set_id === service.previous_schedule_set_id;
  const label = isPrevious ? "Roll back" : "Restore";
  /** @type {Act} */
  async function run(outcome) {
    const files = counted(release.files, "file");
    const question = h("p", `Put ${service.name} back to ${nameOf(release)}, with its ${files}?`);
    const where = await destination(api, service, release.schedule_set_id);
    if (!(await ask([question, where], label))) return;
    try {
      await publish(api, service, { release_id: release.id }, "Restoring", outcome);
    } catch (error) {
      if (!isPrevious) throw error;
      await rollBackWithoutJob(api, service, error);
    }
    refresh();
  }
  return action({ label, run });
}

/**
 * A rollback is for emergencies. If its job is refused or cancelled, the user may take the route
 * that needs no worker.
 * @type {(api: Api, service: Rest.Service, error: unknown) => Promise<void>}
 */
async function rollBackWithoutJob(api, { id, version }, error) {
  if (!(error instanceof ExpectedError) || error.code === "stale_version") throw error;
  const question = `${error.message} A rollback can do without a job, but History will not list it.`;
  if (!(await ask(question, "Roll back at once"))) throw error;
  await api.post(`services/${id}/rollback`, { version });
}
