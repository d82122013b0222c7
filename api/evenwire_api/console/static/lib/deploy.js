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

/** What the check said of each set that this page has rolled out. */
export const notesBySet = new Map();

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

/**
 * Unless `finish`, the schedules also fit all content that the server may still be serving. If the
 * check objects to them, they go out only if `insist(cause)` says so.
 */
export async function rollOut(api, service, clustering, follow, { finish = false, insist }) {
  const set = await schedule(api, service, clustering, follow, finish);
  if (set.id === service.schedule_set_id) return;
  const { mismatch, notes } = await check(api, service, set.id, follow);
  if (mismatch && !(await insist(mismatch.message))) throw mismatch;
  // The version makes the later of two deploys that ran side by side fail, and not win.
  await api.patch(`services/${service.id}`, { version: service.version, schedule_set_id: set.id });
  notesBySet.set(set.id, notes);
}

/** The server's comparison of a set with the one in force and with the running guest. */
export async function check(api, service, setId, follow) {
  const job = await api.post(`schedule-sets/${setId}/check`, { service_id: service.id });
  try {
    await follow(job);
  } catch (error) {
    if (error.code === "mismatch") return { mismatch: error, notes: [] };
    throw error;
  }
  return { notes: (await api.get(`jobs/${job.id}`)).notes };
}

async function schedule(api, service, clustering, follow, finish) {
  const { set: active, clustering: current } = await inForce(api, service);
  const spec = {
    clustering_id: clustering.id,
    cell_size: service.cell_size,
    profile_id: null,
    ...(active && Object.fromEntries(INHERITED.map((name) => [name, active[name]]))),
  };
  if (active && !finish && has(active, spec)) return active;
  const otherContent =
    active?.also_fits_clustering_id || clustering.corpus_digest !== current?.corpus_digest;
  if (active && !finish && otherContent) spec.also_fits_schedule_set_id = active.id;
  else spec.also_fits_clustering_id = null;
  const stored = await api.all("schedule-sets", { clustering_id: clustering.id });
  return (
    [active, ...stored].find((each) => each && has(each, spec)) ??
    follow(await api.post("schedule-sets", spec))
  );
}

function has(resource, fields) {
  return Object.entries(fields).every(([name, value]) => resource[name] === value);
}
