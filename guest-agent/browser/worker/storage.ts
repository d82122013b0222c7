/** What the worker keeps in the browser, because it may be stopped at any time. */

const OWN_PREFIX = "evenwire-client-";

/** For what only this version of the client can read. */
export const ownCache = () => caches.open(OWN_PREFIX + VERSION);
export const bundleCache = () => caches.open("evenwire-bundles");
export const cookieCache = () => caches.open("evenwire-cookies");

export async function forgetOtherVersions(): Promise<void> {
  for (const name of await caches.keys())
    if (name.startsWith(OWN_PREFIX) && name !== OWN_PREFIX + VERSION) await caches.delete(name);
}

export async function bytesIn(cache: Cache, key: RequestInfo): Promise<Uint8Array | undefined> {
  const held = await cache.match(key);
  return held && new Uint8Array(await held.arrayBuffer());
}

let writes: Promise<unknown> = Promise.resolve();

/** Writes happen in order. One that fails, as on a full disk, costs only what it would have kept. */
export function write(step: () => Promise<unknown>): Promise<unknown> {
  writes = writes.then(step).catch((error) => console.warn("Evenwire cannot store:", error));
  return writes;
}

export const written = () => writes;
