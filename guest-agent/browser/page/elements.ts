/** Watches the elements that would make the browser ask for something without the worker. */

import { FRAME } from "../names.ts";

/** The policy blocks a frame at any other address of the site, since it may be a sandboxed one. */
export function frameAddress(url: URL): string {
  return `${location.origin}${FRAME}?${new URLSearchParams({ to: url.href })}`;
}

/** A frame with no origin has no worker, so all that it loads would go to the gateway. */
function guardFrame(frame: HTMLIFrameElement): void {
  if (frame.matches("[sandbox]:not([sandbox~=allow-same-origin i])")) {
    if (!frame.hasAttribute("srcdoc")) return;
    frame.removeAttribute("srcdoc");
    // Putting the frame in again ends the load that has begun.
    frame.replaceWith(frame);
    return;
  }
  const url = URL.parse(frame.src);
  if (url?.origin === location.origin && url.pathname !== FRAME && url.protocol !== "blob:")
    frame.src = frameAddress(url);
}

function guard(element: Element): void {
  // The worker tells the site's own forms from forged ones by their referrer.
  if (element.matches("meta[name=referrer i]:not([content=strict-origin])"))
    element.setAttribute("content", "strict-origin");
  else if (element.matches("iframe, frame")) guardFrame(element as HTMLIFrameElement);
}

/** Whatever a script gives this attribute or its property passes through `filter` first. */
function filterAttribute(prototype: Element, name: string, filter: (value: string) => string) {
  const { setAttribute } = prototype;
  prototype.setAttribute = function (given, value) {
    setAttribute.call(this, given, given.toLowerCase() === name ? filter(String(value)) : value);
  };
  Object.defineProperty(prototype, name, {
    set(this: Element, value: string) {
      this.setAttribute(name, value);
    },
  });
}

/**
 * A browser connects to a hint's or a frame's host at once, before any policy or observer can stop
 * it. Chromium's Connection-Allowlist would, but it also blocks every link to another site.
 */
function guardConnections(allowed: string[]): void {
  const patterns = allowed.map((origin) => origin.replace(/[.[\]]/g, "\\$&").replace("*", ".+"));
  const mayFrame = (url: URL | null) =>
    !url?.host || [location.origin, ...patterns].some((each) => url.origin.match(`^${each}$`));
  filterAttribute(HTMLLinkElement.prototype, "rel", (rel) =>
    rel.replace(/preconnect|dns-prefetch/gi, ""),
  );
  filterAttribute(HTMLIFrameElement.prototype, "src", (src) =>
    mayFrame(URL.parse(src, document.baseURI)) ? src : "about:blank",
  );
}

export function guardElements(allowed: string[]): void {
  guardConnections(allowed);
  const observer = new MutationObserver((records) => {
    for (const { type, target, addedNodes } of records) {
      if (type === "attributes") guard(target as Element);
      for (const node of addedNodes) {
        if (!(node instanceof Element)) continue;
        guard(node);
        node.querySelectorAll("meta, iframe, frame").forEach(guard);
      }
    }
  });
  observer.observe(document, {
    subtree: true,
    childList: true,
    attributeFilter: ["src", "srcdoc"],
  });
}
