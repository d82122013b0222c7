/**
 * The terms, the shell and the bundles of open pages, kept across a stop of the worker. A page that
 * asked for a lazy image after that would otherwise send a request that shows which page it is.
 */

import { FOLDER, lockOf } from "../names.ts";
import { bundleCache, bytesIn, ownCache, write } from "./storage.ts";

declare const self: ServiceWorkerGlobalScope;

const TERMS = `${FOLDER}terms`;
const SHELL = `${FOLDER}shell`;
const BUNDLE = `${FOLDER}bundle`;
/** A page that swaps others in by script gathers bundles for as long as it is open. */
const MOST_BUNDLES = 64;
/** A page is not yet among the worker's clients when its bundle arrives. */
const GRACE_MS = 30_000;

type Bytes = Uint8Array<ArrayBuffer>;

export interface Shelved {
  terms?: Uint8Array;
  /** The oldest is first. */
  bundles: Uint8Array[];
}

/** Removes the bundles of pages that are no longer open. */
async function prune(closed?: string): Promise<void> {
  const cache = await bundleCache();
  const clients = await self.clients.matchAll({ type: "all", includeUncontrolled: true });
  const keys = await cache.keys(BUNDLE, { ignoreSearch: true });
  for (const [at, key] of keys.entries()) {
    const query = new URL(key.url).searchParams;
    const page = query.get("page");
    const isOpen =
      clients.some(({ id }) => id === page) || Date.now() - Number(query.get("time")) < GRACE_MS;
    if (!isOpen || page === closed || at < keys.length - MOST_BUNDLES) await cache.delete(key);
  }
}

export function keepTerms(terms: Bytes): void {
  write(async () => (await ownCache()).put(TERMS, new Response(terms)));
}

/** `page` is the ID of the client that the bundle is for. The shell has none. */
export function keepBundle(bundle: Bytes, page?: string): void {
  const query = new URLSearchParams({ page: page ?? "", time: String(Date.now()) });
  const key = page === undefined ? SHELL : `${BUNDLE}?${query}&${crypto.randomUUID()}`;
  write(async () => (await bundleCache()).put(key, new Response(bundle)));
  write(prune);
}

const watched = new Set<string>();

/** Removes the page's bundles as soon as it has gone. */
export function watchPage(page: string): void {
  if (watched.has(page)) return;
  watched.add(page);
  navigator.locks.request(lockOf(page), () => {
    watched.delete(page);
    write(() => prune(page));
  });
}

export async function takeDown(): Promise<Shelved> {
  await write(prune);
  const cache = await bundleCache();
  const [terms, ...bundles] = await Promise.all([
    bytesIn(await ownCache(), TERMS),
    ...(await cache.keys()).map((key) => bytesIn(cache, key)),
  ]);
  return { terms, bundles: bundles.filter((each) => each !== undefined) };
}
