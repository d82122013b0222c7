/** Watches the elements that would make the browser ask for something without the worker. */

import { FRAME } from "../names.ts";

/** The policy blocks a frame at any other address of the site, since it may be a sandboxed one. */
export function frameAddress(url: URL): string {
  return `${location.origin}${FRAME}?${new URLSearchParams({ to: url.href })}`;
}

/** A frame with no origin has no worker, so all that it loads would go to the gateway. */
function guardFrame(frame: HTMLIFrameElement): void {
  if (frame.matches("[sandbox]:not([sandbox~=allow-same-origin i])")) {
    frame.removeAttribute("srcdoc");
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

const withoutHints = (rel: string) => String(rel).replace(/preconnect|dns-prefetch/gi, "");

/**
 * No policy stops these hints, and a browser acts on one before an observer hears of it. Chromium's
 * Connection-Allowlist would, but it also blocks every link to another site.
 */
function guardHints(): void {
  const { prototype } = HTMLLinkElement;
  const { setAttribute } = prototype;
  prototype.setAttribute = function (name, value) {
    setAttribute.call(this, name, /^rel$/i.test(name) ? withoutHints(value) : value);
  };
  Object.defineProperty(prototype, "rel", {
    set(this: HTMLLinkElement, rel: string) {
      this.setAttribute("rel", rel);
    },
  });
}

export function guardElements(): void {
  guardHints();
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
