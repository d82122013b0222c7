/** Why a request got no answer from the site, and the page that says so. */

export class Failure extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** By the code with which a gateway closes the socket. */
export const REFUSALS: Record<number, Failure | undefined> = {
  4001: new Failure(403, "not-public", "This site is not open to the public."),
  4002: new Failure(
    503,
    "budget-spent",
    "This site has sent all that its owner allows in one day. It opens again at midnight UTC.",
  ),
  4003: new Failure(
    429,
    "address-limit",
    "Your network has asked this site for too much. Close other tabs, or try again later.",
  ),
  4004: new Failure(503, "no-host", "This site is not running at the moment. Try again later."),
};

/** The module's own words for these causes are for a program on UDP. */
const WORDS: Record<string, string | undefined> = {
  unreachable:
    "The site does not answer. Check that you are online, and reload the page. This network may " +
    "also be blocking WebSocket, which the site needs.",
  "no-room": "This is too large for the browser's memory.",
};

export function failureOf(status: number, code: string, text: string): Failure {
  return new Failure(status, code, WORDS[code] ?? text);
}

export function notice({ status, code, message }: Failure, isPage: boolean): Response {
  const text = message.replace(/[&<]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const page =
    '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">' +
    '<meta name="color-scheme" content="light dark"><link rel="icon" href="data:,">' +
    "<title>This page cannot be shown</title>" +
    '<main style="font: 1.1rem/1.5 system-ui; max-width: 36rem; margin: 20vh auto; padding: 1rem">' +
    `<p>${text}</p></main>`;
  const headers = {
    "content-type": `text/${isPage ? "html" : "plain"}; charset=utf-8`,
    "cache-control": "no-store",
    "x-evenwire-error": code,
  };
  return new Response(isPage ? page : message, { status, headers });
}
