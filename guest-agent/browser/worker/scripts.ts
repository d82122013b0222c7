/** The jar as pages' scripts see it. page/cookies.ts is the other half. */

import { unpadded } from "../address.ts";
import type { Jar } from "./jar.ts";
import { bytesOf, textOf } from "./module.ts";

declare const self: ServiceWorkerGlobalScope;

/** A page that is busy, or has no guard, does not reply. */
const PATIENCE_MS = 250;

export function scriptCookies(jar: Jar, url: URL | string): string {
  return new TextDecoder().decode(bytesOf(jar.read(unpadded(url), "strict", false)));
}

export function addScriptCookie(jar: Jar, url: string, line: string): Promise<unknown> {
  return jar.add(textOf(new TextEncoder().encode(line)), unpadded(url), "strict", false);
}

/** Tells every open page its cookies, and waits for the page `asker`, which may read them next. */
export async function shareCookies(jar: Jar, asker = ""): Promise<void> {
  const replies = (await self.clients.matchAll()).map((page) => {
    const { port1, port2 } = new MessageChannel();
    page.postMessage(scriptCookies(jar, page.url), [port2]);
    if (page.id !== asker) return undefined;
    return new Promise((replied) => {
      port1.onmessage = replied;
      setTimeout(replied, PATIENCE_MS);
    });
  });
  await Promise.all(replies);
}
