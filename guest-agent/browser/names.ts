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

/** It marks an answer about cookies as the worker's, so that a page never sends one past it. */
export const PROOF_FIELD = "evenwire-worker";

export type Message =
  | { kind: "arrived"; url: string }
  | { kind: "open" }
  | { kind: "closed" }
  | { kind: "cookie"; url: string; line: string };
