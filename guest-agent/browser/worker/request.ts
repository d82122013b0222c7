/** Writes a browser's request as HTTP/1, with the fields that the browser would have added later. */

import { unpadded } from "../address.ts";
import type { Context, Jar } from "./jar.ts";
import { bytesOf } from "./module.ts";

/** No service takes more. The module refuses such a request by its head alone. */
const MOST_BODY_BYTES = 1 << 20;

/** reader/reader.c explains these. */
export type Entry = "entry" | "exact-entry";

export interface Errand {
  request: Request;
  /** What the site is asked for, with no padding. */
  url: URL;
  /** The page that asks, if the browser says which. */
  pageUrl?: string;
  /** The URL has crossed the network as it is, so the answer's size must not add to that. */
  entry?: Entry;
  /** The name under which the answer is saved, which may be empty. */
  savedAs?: string;
}

/**
 * Only a navigation can come from another site. One with no referrer may have been typed, but
 * another site can also withhold its referrer, so that is not trusted either.
 */
function siteOf({ mode, referrer }: Request): "same-origin" | "cross-site" | "none" {
  if (mode !== "navigate" || URL.parse(referrer)?.origin === location.origin) return "same-origin";
  return referrer ? "cross-site" : "none";
}

function isSafe({ method }: Request): boolean {
  return method === "GET" || method === "HEAD";
}

export function cookieContext(request: Request): Context {
  if (siteOf(request) === "same-origin") return "strict";
  return request.destination === "document" && isSafe(request) ? "lax" : "none";
}

/** The guest knows the reader's own origin by the request's Host, and takes its scheme for http. */
function asGuestSees(address: string): string {
  const url = unpadded(address);
  const own = url.origin === location.origin;
  return `${own ? `http://${url.host}` : url.origin}${url.pathname}${url.search}`;
}

function languages(): string {
  const weight = (at: number) => (at ? `;q=${Math.max(10 - at, 1) / 10}` : "");
  return navigator.languages.map((language, at) => language + weight(at)).join(",");
}

function fieldsOf(errand: Errand, jar: Jar): Map<string, string> {
  const { request, url, pageUrl } = errand;
  const site = siteOf(request);
  const referrer = request.referrer && asGuestSees(pageUrl ?? request.referrer);
  const cookies = request.credentials === "omit" ? "" : jar.read(url, cookieContext(request), true);
  const origin = site === "same-origin" ? `http://${url.host}` : URL.parse(referrer)?.origin;
  const fields = new Map([
    ["host", url.host],
    ["user-agent", navigator.userAgent],
    ["accept-language", languages()],
    ...request.headers,
    ["sec-fetch-dest", (errand.savedAs === undefined && request.destination) || "empty"],
    ["sec-fetch-mode", request.mode],
    ["sec-fetch-site", site === "none" && !isSafe(request) ? "cross-site" : site],
    ["origin", isSafe(request) ? "" : (origin ?? "null")],
    ["referer", referrer],
    ["cookie", cookies],
    ["evenwire", errand.entry ?? ""],
  ]);
  // A page view has little room, and client hints only repeat User-Agent.
  return new Map([...fields].filter(([name, value]) => value && !name.startsWith("sec-ch-")));
}

export async function messageOf(errand: Errand, jar: Jar): Promise<Uint8Array> {
  const { request, url } = errand;
  const body = isSafe(request) ? new Blob() : await request.blob();
  const fields = fieldsOf(errand, jar);
  if (!isSafe(request)) fields.set("content-length", String(body.size));
  const lines = [...fields].map(([name, value]) => `${name}: ${value}\r\n`).join("");
  const head = bytesOf(`${request.method} ${url.pathname}${url.search} HTTP/1.1\r\n${lines}\r\n`);
  if (!body.size || body.size > MOST_BODY_BYTES) return head;
  return new Uint8Array(await new Blob([head, body]).arrayBuffer());
}
