/**
 * Joins `document.cookie` to the worker's jar. The browser's own jar would send a script's cookies
 * to the gateway and never to the site. Requests to the worker are synchronous, as the property is.
 */

import { COOKIES, PROOF_FIELD } from "../names.ts";
import { tell } from "./tell.ts";

/** Taken now, because sites often wrap these. */
const Request = XMLHttpRequest;
const { open, send } = Request.prototype;

/** Null if the worker cannot be asked, as when the page is being left. */
function ask(query: Record<string, string>): string | null {
  const request = new Request();
  try {
    open.call(request, "POST", location.origin + COOKIES, false);
    send.call(request, new URLSearchParams(query));
  } catch {
    return null;
  }
  return request.getResponseHeader(PROOF_FIELD) ? request.responseText : null;
}

export function guardCookies(): void {
  let reachesWorker = false;
  let cookies = "";
  let isFresh = false;

  function consult(query: Record<string, string>): boolean {
    // The first request says nothing, in case this browser sends it to the network.
    reachesWorker ||= ask({}) !== null;
    const answer = reachesWorker ? ask({ url: location.href, ...query }) : null;
    cookies = answer ?? cookies;
    isFresh = true;
    queueMicrotask(() => {
      isFresh = false;
    });
    return answer !== null;
  }

  Object.defineProperty(document, "cookie", {
    configurable: true,
    get() {
      if (!isFresh) consult({});
      return cookies;
    },
    set(value) {
      const line = String(value);
      if (!consult({ line })) tell({ kind: "cookie", url: location.href, line });
    },
  });
}
