/** The fields that keep a page's requests from going round the worker. */

import { COOKIES, FRAME, GUARD, SAVE, WORKER } from "../names.ts";

type Policy = Map<string, string[]>;

const LOCAL = "data: blob: mediastream:";
const INLINE = "'unsafe-inline' 'unsafe-eval'";
/** All that a sandbox can allow, except downloads, which only the guard could divert. */
const NO_DOWNLOADS =
  "sandbox allow-forms allow-modals allow-popups allow-popups-to-escape-sandbox " +
  "allow-same-origin allow-scripts allow-top-navigation";

/** Firefox checks each answer of the worker again, as if it came from the worker's own address. */
const own = (...paths: string[]) => [...paths, WORKER].map((path) => location.origin + path);

export const GUARD_NONCE = crypto.randomUUID();

function parse(text: string): Policy {
  const directives = text.split(";").map((directive) => directive.trim().split(/\s+/));
  // Of two directives with one name, the first counts.
  return new Map(directives.reverse().map(([name = "", ...rest]) => [name.toLowerCase(), rest]));
}

/** Adds sources to the first of these directives that the policy has, which is the one in force. */
function allow(policy: Policy, directives: string[], sources: string[]): void {
  const name = directives.find((each) => policy.has(each));
  const old = policy.get(name ?? "") ?? [];
  if (name) policy.set(name, [...old.filter((source) => source !== "'none'"), ...sources]);
}

/** One of the site's own policies, with room for the guard. A report would go round the worker. */
function admitGuard(policy: Policy): string {
  const isStrict = [...policy.values()].flat().includes("'strict-dynamic'");
  const guard = [...own(GUARD), ...(isStrict ? [`'nonce-${GUARD_NONCE}'`] : [])];
  allow(policy, ["script-src-elem", "script-src", "default-src"], guard);
  allow(policy, ["connect-src", "default-src"], own(COOKIES));
  policy.delete("report-uri");
  policy.delete("report-to");
  return [...policy].map(([name, sources]) => [name, ...sources].join(" ")).join("; ");
}

function ownPolicy(allowed: string[], kind: Kind): string {
  const { origin } = location;
  const others = allowed.join(" ");
  // A document with no origin has no worker, so it may load nothing from the site.
  if (kind === "sandboxed") return `default-src ${INLINE} ${LOCAL} ${others}`;
  return [
    `default-src 'self' ${INLINE} ${LOCAL} ${others}`,
    // 'self' would also allow a WebSocket to the gateway.
    `connect-src ${origin} ${LOCAL} ${others}`,
    `frame-src ${own(FRAME, SAVE).join(" ")} ${others}`,
    `object-src ${others || "'none'"}`,
    // A worker from a data: address has no origin, and so no service worker.
    ...(kind === "unguarded" ? ["worker-src 'none'", NO_DOWNLOADS] : ["worker-src 'self' blob:"]),
  ].join("; ");
}

/** `unguarded` is a document that can run scripts and cannot be given the guard, such as an SVG. */
export type Kind = "plain" | "unguarded" | "sandboxed";

export function applyPolicy(headers: Headers, allowed: string[], kind: Kind): void {
  const policies = (headers.get("content-security-policy")?.split(",") ?? []).map(parse);
  const hasNoOrigin = (policy: Policy) =>
    policy.get("sandbox")?.includes("allow-same-origin") === false;
  const added = ownPolicy(allowed, policies.some(hasNoOrigin) ? "sandboxed" : kind);
  const wish = headers.get("referrer-policy")?.split(",").at(-1)?.trim() ?? "";

  headers.set("content-security-policy", [...policies.map(admitGuard), added].join(", "));
  headers.delete("content-security-policy-report-only");
  // The worker needs a referrer to know the site's own forms, and a full one would name a page.
  const tellsNobody = ["no-referrer", "same-origin"].includes(wish);
  headers.set("referrer-policy", tellsNobody ? "same-origin" : "strict-origin");
  headers.set("x-dns-prefetch-control", "off");
}
