// A published site's releases, and going back to one.

import { bytes, count, moment } from "../lib/format.js";
import { action } from "../parts/forms.js";
import { follow } from "../parts/jobs.js";
import { badge, code, link, note, row } from "../parts/layout.js";
import { numeric, pagedTable } from "../parts/tables.js";
import { siteLink } from "./service-readers.js";

const SHORT_HASH = 12;

/** @type {(api: Api, service: Rest.Service, releases: Rest.Release[], refresh: Callback) => Child} */
export function releasesPanel(api, service, releases, refresh) {
  /** @type {Columns<Rest.Release>} */
  const columns = {
    Published: (release) => moment(release.created_at),
    Content: (release) => code(release.manifest.slice(0, SHORT_HASH)),
    Files: numeric((release) => count(release.files)),
    Size: numeric((release) => bytes(release.total_bytes)),
    State: (release) =>
      release.live ? badge("live", "good") : restoring(api, service, release, refresh),
  };
  return [
    row(
      service.public && service.url && siteLink(service.url, "Open the site"),
      link("Publish a new release", "publish", { name: service.name }),
    ),
    pagedTable("Releases", columns, releases.toReversed()),
    note("Going back to a release restores both its content and its schedules."),
  ];
}

/** @type {(api: Api, service: Rest.Service, release: Rest.Release, refresh: Callback) => Child} */
function restoring(api, { id, name, version, previous_schedule_set_id }, release, refresh) {
  const confirm = `Put the release of ${moment(release.created_at)} back in force for ${name}?`;
  if (release.schedule_set_id === previous_schedule_set_id) {
    // A rollback is for emergencies, so it takes the route that needs no worker.
    const run = () => api.post(`services/${id}/rollback`, { version }).then(refresh);
    return action({ label: "Roll back", confirm, run });
  }
  /** @type {Act} */
  async function run(outcome) {
    const job = await api.post("releases", { service_id: id, release_id: release.id, version });
    await follow(api, job, "Restoring", outcome);
    refresh();
  }
  return action({ label: "Restore", confirm, run });
}
