/**
 * The guard, which the worker puts before every page's own scripts. It closes the ways round the
 * worker that no header can. It trusts the site: a script that wants to leave the tunnel can.
 */

import { type Briefing, lockOf } from "../names.ts";
import { guardCookies } from "./cookies.ts";
import { guardElements } from "./elements.ts";
import { guardLinks } from "./links.ts";
import { guardRequests } from "./requests.ts";
import { tell } from "./tell.ts";

/** A browser stops a worker after 30 idle seconds, and Firefox does so even in mid-exchange. */
const KEEP_ALIVE_MS = 10_000;

function withdrawInterfaces(): void {
  // Each of these reaches the network, or the browser's own cookies, without the worker.
  for (const name of [
    "RTCPeerConnection",
    "webkitRTCPeerConnection",
    "WebTransport",
    "cookieStore",
  ])
    Reflect.deleteProperty(window, name);
  // The site must not fetch a worker of its own, nor remove this one.
  Reflect.deleteProperty(Navigator.prototype, "serviceWorker");
}

const tag = document.currentScript as HTMLScriptElement;
const briefing: Briefing = JSON.parse(decodeURIComponent(tag.dataset.briefing ?? ""));
tag.remove();
withdrawInterfaces();
guardCookies(briefing);
guardElements(briefing.allowed);
guardLinks();
guardRequests();
navigator.locks.request(lockOf(briefing.page), () => {
  const sayOpen = () => tell({ kind: "open", page: briefing.page });
  sayOpen();
  setInterval(sayOpen, KEEP_ALIVE_MS);
  return new Promise((release) => addEventListener("pagehide", release));
});
// A page that the browser has kept in memory has lost its bundle, and has drawn no exchange.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
