/** What a navigation must remember when the fixed page has come between it and its answer. */

import { isPadded, padded, unpadded } from "../address.ts";
import type { Arrival } from "../names.ts";
import type { Entry } from "./request.ts";

/** The targets that the fixed page has reported as having crossed the network unpadded. */
const exposed = new Map<string, Entry>();
/** Navigations as they first came, because their repeats no longer show who sent the reader. */
const interrupted: Request[] = [];

const targetOf = (url: URL) => url.pathname + url.search;

/** Returns the padded address. The home page's address names it anyway, so it needs no entry. */
export function noteArrival(arrival: Arrival): string {
  const url = new URL(arrival.url);
  const plain = unpadded(url);
  // A proxy in front of the gateway may speak HTTP/2, which shows the length of a Huffman code.
  const isExact = arrival.protocol === "http/1.1" && plain.href === url.href;
  if (!isPadded(url) && targetOf(url) !== "/")
    exposed.set(targetOf(plain), isExact ? "exact-entry" : "entry");
  return padded(url).href;
}

export function takeEntry(plain: URL): Entry | undefined {
  const entry = exposed.get(targetOf(plain));
  exposed.delete(targetOf(plain));
  return entry;
}

/** The fixed page can see the session's mark. It reports that, and asks for the page again. */
export function askAboutSession(request: Request): Response {
  interrupted.push(request);
  const headers = { "content-type": "text/html", "cache-control": "no-store" };
  return new Response(BOOT_PAGE, { headers });
}

export function asFirstAsked(request: Request): Request {
  const at = interrupted.findIndex((it) => it.url === request.url && it.method === request.method);
  return at < 0 ? request : (interrupted.splice(at, 1)[0] as Request);
}
