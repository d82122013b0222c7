/** Keeps the address bar and copied links in the padded form, and downloads inside the tunnel. */

import { padded } from "../address.ts";
import { SAVE, saveAddress } from "../names.ts";
import { frameAddress } from "./elements.ts";

type Link = HTMLAnchorElement | HTMLAreaElement;

function isLink(target: unknown): target is Link {
  return target instanceof HTMLAnchorElement || target instanceof HTMLAreaElement;
}

function ownUrl(address: string | URL): URL | undefined {
  const url = URL.parse(address, document.baseURI);
  return url?.origin === location.origin && url.protocol === location.protocol ? url : undefined;
}

function linkOf(event: Event): Link | undefined {
  return event.composedPath().find((each): each is Link => isLink(each) && each.href !== "");
}

/** The browser reads a link when the event has been handled, so a change need last only till then. */
function briefly(link: Link, attributes: Record<string, string | null>): void {
  const put = (name: string, value: string | null) =>
    value === null ? link.removeAttribute(name) : link.setAttribute(name, value);
  for (const [name, value] of Object.entries(attributes)) {
    const before = link.getAttribute(name);
    put(name, value);
    setTimeout(() => link.getAttribute(name) === value && put(name, before));
  }
}

/** Chromium fetches a `download` link without the worker, so it becomes a navigation. */
function divertDownload(link: Link): void {
  if (link.hasAttribute("download") && ownUrl(link.href))
    briefly(link, { href: saveAddress(link.href, link.download), download: null, target: null });
}

function leadsIntoFrame({ target }: Link): boolean {
  if (/^(_self)?$/i.test(target)) return window !== top;
  return [document, frameElement?.ownerDocument ?? document].some((each) =>
    [...each.getElementsByName(target)].some((element) => element.matches("iframe, frame")),
  );
}

/** It runs after the site's own handlers, which see the link as the site wrote it. */
function follow(event: MouseEvent): void {
  const link = linkOf(event);
  const url = link && ownUrl(link.href);
  if (!link || !url || event.defaultPrevented || url.pathname === SAVE) return;
  const isNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
  const address = padded(url).href;
  const staysHere = address.split("#")[0] === padded(location.href).href.split("#")[0];

  if (isNewTab || !leadsIntoFrame(link)) briefly(link, { href: address });
  else if (!(staysHere && url.hash)) briefly(link, { href: frameAddress(url) });
}

/** A script may click a link that is in no document, and no listener would hear of that. */
function guardDetachedLinks(): void {
  for (const name of ["click", "dispatchEvent"] as const) {
    const original = HTMLElement.prototype[name];
    for (const { prototype } of [HTMLAnchorElement, HTMLAreaElement])
      prototype[name] = function (this: Link, ...rest: [Event?]) {
        if (name === "click" || rest[0]?.type === "click") divertDownload(this);
        return Reflect.apply(original, this, rest);
      };
  }
}

function guardHistory(): void {
  for (const name of ["pushState", "replaceState"] as const) {
    const original = History.prototype[name];
    History.prototype[name] = function (state, title, address) {
      const url = address == null ? undefined : ownUrl(address);
      original.call(this, state, title, url ? padded(url) : address);
    };
  }
}

export function guardLinks(): void {
  guardDetachedLinks();
  guardHistory();
  addEventListener("click", follow);
  const onClick = (event: MouseEvent) => {
    const link = linkOf(event);
    // With Alt, Chromium saves any link by itself.
    if (link && event.altKey && ownUrl(link.href)) {
      event.preventDefault();
      location.assign(saveAddress(link.href, link.download));
    } else if (link) divertDownload(link);
  };
  addEventListener("click", onClick, true);
  // These come before a reader copies a link or drags it away.
  const onTaking = (event: Event) => {
    const link = linkOf(event);
    const url = link && ownUrl(link.href);
    const isAnchor = link?.getAttribute("href")?.startsWith("#");
    if (url && !isAnchor) link.href = padded(url).href;
    if (url && event instanceof DragEvent)
      for (const type of ["text/uri-list", "text/plain"])
        event.dataTransfer?.setData(type, padded(url).href);
  };
  for (const type of ["contextmenu", "dragstart", "touchstart"])
    addEventListener(type, onTaking, { capture: true, passive: true });
}
