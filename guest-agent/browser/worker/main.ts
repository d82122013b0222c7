/** The service worker. Every request for the site comes here, and none goes on to the network. */

import { isPadded, padded, unpadded } from "../address.ts";
import { COOKIES, type CookieWrite, FRAME, GUARD, type Message, SAVE } from "../names.ts";
import { asFirstAsked, askAboutSession, noteArrival, takeEntry } from "./arrivals.ts";
import { carry, socket, theClient, theJar } from "./carrier.ts";
import { code } from "./module.ts";
import { scriptCookies, takeWrite } from "./scripts.ts";
import { watchPage } from "./shelf.ts";
import { forgetOtherVersions, written } from "./storage.ts";

declare const self: ServiceWorkerGlobalScope;

declare const URLPattern: new (parts: object) => object;

interface InstallEvent extends ExtendableEvent {
  addRoutes?(rule: object): Promise<void>;
}

async function storeCookie({ search }: URL): Promise<Response> {
  const jar = await theJar();
  const write: CookieWrite = JSON.parse(decodeURIComponent(search.slice(1)));
  takeWrite(jar, write);
  return Response.json(scriptCookies(jar, write.url));
}

/** Where the guard has diverted a frame or a download to. */
function destination(url: URL): URL | undefined {
  const to = URL.parse(url.searchParams.get("to") ?? "");
  return to?.origin === location.origin ? to : undefined;
}

async function navigate(event: FetchEvent, url: URL): Promise<Response> {
  const { request } = event;
  const page = event.resultingClientId;
  const to = destination(url);
  if (to && url.pathname === FRAME) return Response.redirect(to);
  if (to && url.pathname === SAVE)
    return carry({ request, url: unpadded(to), savedAs: url.searchParams.get("name") ?? "" }, page);
  if (request.destination === "document") {
    socket.open();
    theClient();
    if (!isPadded(url)) return Response.redirect(padded(url), 307);
    if (request.method === "GET" && (await theJar()).doubtful.length)
      return askAboutSession(request);
  }
  const plain = unpadded(url);
  return carry({ request: asFirstAsked(request), url: plain, entry: takeEntry(plain) }, page);
}

async function route(event: FetchEvent, url: URL): Promise<Response> {
  const { request, clientId } = event;
  if (request.mode === "navigate") return navigate(event, url);
  if (url.pathname === GUARD)
    return new Response(PAGE_SCRIPT, { headers: { "content-type": "text/javascript" } });
  if (url.pathname === COOKIES) return storeCookie(url);
  const pageUrl = (await self.clients.get(clientId))?.url;
  return carry({ request, url: unpadded(url), pageUrl }, clientId);
}

async function hear(message: Message, { ports }: ExtendableMessageEvent): Promise<void> {
  if (message.kind === "arrived") {
    await (await theJar()).settle(message.sessionContinues);
    ports[0]?.postMessage(noteArrival(message));
  }
  if (message.kind === "open") watchPage(message.page);
  if (message.kind === "take-over") await self.skipWaiting();
  if (message.kind === "cookie") await takeWrite(await theJar(), message.write);
}

/**
 * A new version waits until the site's pages have closed. If it took over at once, Firefox would
 * send the requests of a page that was just loading to the network.
 */
self.oninstall = (event: InstallEvent) => {
  // Without this route, Chromium also sends a navigation to the network while it starts the worker.
  const route = event.addRoutes?.({
    condition: { urlPattern: new URLPattern({}) },
    source: "fetch-event",
  });
  const isFirst = !self.registration.active;
  if (isFirst) socket.open();
  event.waitUntil(Promise.all([route, ...(isFirst ? [theClient(), theJar()] : [code()])]));
};

self.onactivate = (event) => event.waitUntil(forgetOtherVersions());

self.onmessage = (event) => event.waitUntil(hear(event.data, event));

self.onfetch = (event) => {
  const url = new URL(event.request.url);
  // The policy has blocked every other origin but those that the tenant allows.
  if (url.origin !== location.origin) return;
  const response = route(event, url);
  event.respondWith(response);
  event.waitUntil(response.then(written));
};
