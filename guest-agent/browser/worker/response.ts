/** Makes the site's answer into the response that the browser gets. */

import { type Briefing, GUARD, saveAddress } from "../names.ts";
import type { Answer } from "./client.ts";
import { bytesOf, textOf } from "./module.ts";
import { applyPolicy, GUARD_NONCE } from "./policy.ts";
import type { Errand } from "./request.ts";

type Body = Answer["body"];

const NO_BODY = [204, 205, 304];
/** A script before the doctype would put the page in quirks mode. */
const PROLOGUE = /^(\xef\xbb\xbf)?((\s|<!--((?!-->).)*-->|<\?[^>]*>)*?<!doctype[^>]*>)?/is;
const PROLOGUE_BYTES = 16_384;
const STATED_ENCODING = /<meta\s[^>]*charset\s*=\s*["']?([\w-]+)/i;
const ENCODING_BYTES = 1024;

/** The page with the guard before all of its own scripts, or null if it is in UTF-16. */
function withGuard(page: Uint8Array<ArrayBuffer>, type: string, briefing: Briefing): Blob | null {
  const start = textOf(page.subarray(0, PROLOGUE_BYTES));
  if (/^(\xfe\xff|\xff\xfe)/.test(start) || /utf-16/i.test(type)) return null;
  const at = start.match(PROLOGUE)?.[0].length ?? 0;
  const data = encodeURIComponent(JSON.stringify(briefing));
  const tag = `<script src="${GUARD}" nonce="${GUARD_NONCE}" data-briefing="${data}"></script>`;
  return new Blob([page.subarray(0, at), bytesOf(tag), page.subarray(at)]);
}

/** A browser looks for a page's own word on its encoding only near the start, where the guard goes. */
function keepEncoding(headers: Headers, type: string, page: Uint8Array): void {
  const stated = STATED_ENCODING.exec(textOf(page.subarray(0, ENCODING_BYTES)))?.[1];
  if (stated && !/charset|utf-16/i.test(type + stated))
    headers.set("content-type", `${type}; charset=${stated}`);
}

/** A browser does not decode what a worker gives it. A server seldom encodes without being asked. */
function decoded(body: Body, headers: Headers): Body {
  const coding = headers.get("content-encoding")?.toLowerCase();
  if (coding !== "gzip" && coding !== "deflate") return body;
  headers.delete("content-encoding");
  headers.delete("content-length");
  return body.pipeThrough(new DecompressionStream(coding));
}

function nextAddress({ origin, href }: URL, { savedAs }: Errand): string {
  return savedAs !== undefined && origin === location.origin ? saveAddress(href, savedAs) : href;
}

function markSaved(headers: Headers, { url, savedAs }: Errand): void {
  if (savedAs === undefined || /filename/i.test(headers.get("content-disposition") ?? "")) return;
  const name = encodeURIComponent(savedAs) || url.pathname.split("/").at(-1) || "download";
  headers.set("content-disposition", `attachment; filename*=UTF-8''${name.replaceAll("'", "%27")}`);
}

async function documentOf(body: Body, headers: Headers, briefing: Briefing) {
  const { allowed } = briefing;
  // With no type, a browser could take the answer for a page, which would then have no guard.
  if (!headers.has("content-type")) headers.set("x-content-type-options", "nosniff");
  const type = headers.get("content-type") ?? "";
  // Chromium's own viewer would be blocked as an object.
  if (/^application\/pdf/i.test(type)) return body;
  if (!/^text\/html/i.test(type)) {
    applyPolicy(headers, allowed, /^[^;]*[/+]xml\s*(;|$)/i.test(type) ? "unguarded" : "plain");
    return body;
  }
  const page = new Uint8Array(await new Response(body).arrayBuffer());
  keepEncoding(headers, type, page);
  const guarded = withGuard(page, type, briefing);
  headers.delete("content-length");
  applyPolicy(headers, allowed, guarded ? "plain" : "unguarded");
  return guarded ?? page;
}

export async function responseOf(errand: Errand, answer: Answer, briefing: Briefing) {
  const { status } = answer;
  const headers = new Headers(answer.fields);
  for (const name of ["set-cookie", "transfer-encoding", "clear-site-data"]) headers.delete(name);
  const target = headers.has("location") && URL.parse(headers.get("location") ?? "", errand.url);
  if (target) headers.set("location", nextAddress(target, errand));
  const reply = (body: BodyInit | null) => new Response(body, { status, headers });

  if (NO_BODY.includes(status) || errand.request.method === "HEAD") {
    await answer.body.cancel();
    return reply(null);
  }
  const body = decoded(answer.body, headers);
  if (status < 300) markSaved(headers, errand);
  const isSaved = /^attachment/i.test(headers.get("content-disposition") ?? "");
  if (errand.request.mode === "navigate" && !isSaved)
    return reply(await documentOf(body, headers, briefing));
  // A page's own worker is bound by the policy that comes with its script.
  if (errand.request.destination.endsWith("worker"))
    applyPolicy(headers, briefing.allowed, "plain");
  return reply(body);
}
