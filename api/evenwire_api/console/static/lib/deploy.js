// The steps of a deploy, by the same rules as `evenwire deploy`. Each reuses what is already made.
// `follow(job)` shows a job until it has succeeded, and returns what it made.

const INHERITED = [
  "first_cell_us",
  "default_bytes",
  "header_bytes",
  "growth",
  "guest_rate",
  "profile_id",
];

/** A service's active schedule set and that set's clustering, if it has them. */
export async function inForce(api, service) {
  if (!service?.schedule_set_id) return {};
  const set = await api.get(`schedule-sets/${service.schedule_set_id}`);
  return { set, clustering: await api.get(`clusterings/${set.clustering_id}`) };
}

/** Keeps objects in the service's clusters where it can, since old and new can be intersected. */
export async function cluster(api, corpus, goal, service, follow) {
  const { clustering: current } = await inForce(api, service);
  const everyStored = await api.all("clusterings", { corpus_id: corpus.id });
  const stored = everyStored.filter((each) => has(each, goal));
  const continued = current && has(current, goal) ? current : null;
  if (continued?.corpus_digest === corpus.digest) return continued;
  const previous = { previous_id: continued?.id ?? null };
  return (
    stored.find((each) => each.id === continued?.previous_id) ??
    stored.find((each) => has(each, previous)) ??
    follow(await api.post("clusterings", { corpus_id: corpus.id, ...goal, ...previous }))
  );
}

/** Unless `finish`, the schedules also fit the content that the server may still be serving. */
export async function rollOut(api, service, clustering, follow, { finish = false } = {}) {
  const active = await inForce(api, service);
  const spec = {
    clustering_id: clustering.id,
    cell_size: service.cell_size,
    also_fits_clustering_id: finish ? null : stillPublished(active, clustering),
    profile_id: null,
    ...(active.set && Object.fromEntries(INHERITED.map((name) => [name, active.set[name]]))),
  };
  const stored = await api.all("schedule-sets", { clustering_id: clustering.id });
  const set =
    [active.set, ...stored].find((each) => each && has(each, spec)) ??
    (await follow(await api.post("schedule-sets", spec)));
  if (set.id === service.schedule_set_id) return;
  // The version makes the later of two deploys that ran side by side fail, and not win.
  await api.patch(`services/${service.id}`, { version: service.version, schedule_set_id: set.id });
}

function stillPublished({ set, clustering: current }, clustering) {
  if (!set) return null;
  const unchanged = clustering.corpus_digest === current.corpus_digest;
  return unchanged ? set.also_fits_clustering_id : current.id;
}

function has(resource, fields) {
  return Object.entries(fields).every(([name, value]) => resource[name] === value);
}
