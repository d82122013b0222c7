/** The addresses that belong to the client and not to the site, and what pages tell the worker. */

export const FOLDER = "/.evenwire/";

/** The gateway serves these two. */
export const WORKER = `${FOLDER}worker.js`;
export const CELLS = `${FOLDER}cells`;

/** The worker answers these by itself. */
export const GUARD = `${FOLDER}page.js`;
export const COOKIES = `${FOLDER}cookies`;
export const FRAME = `${FOLDER}frame`;
export const SAVE = `${FOLDER}save`;

/** The one cookie in the browser's own jar. It has no expiry, so it goes when the browser quits. */
export const SESSION_MARK = "evenwire";

/** The address at which the worker gives the answer for `to` as a file with this name. */
export function saveAddress(to: string, name: string): string {
  return `${location.origin}${SAVE}?${new URLSearchParams({ to, name })}`;
}

/** What the worker tells a page's guard, in its tag. */
export interface Briefing {
  /** The ID under which the page's bundle is stored. */
  page: string;
  cookies: string;
  /** The other origins that the page may load from. */
  allowed: string[];
}

/** A page holds this lock for as long as it exists, so the worker learns when it has gone. */
export const lockOf = (page: string) => `evenwire-${page}`;

/** A script's write to `document.cookie`. Each page numbers its own from 1. */
export interface CookieWrite {
  page: string;
  number: number;
  url: string;
  line: string;
}

/** What the fixed page tells the worker. `protocol` is the one by which `url` was asked for. */
export interface Arrival {
  url: string;
  protocol?: string;
  sessionContinues: boolean;
}

export type Message =
  | ({ kind: "arrived" } & Arrival)
  | { kind: "open"; page: string }
  | { kind: "take-over" }
  | { kind: "cookie"; write: CookieWrite };
