/** The jar as pages' scripts see it. page/cookies.ts is the other half. */

import { unpadded } from "../address.ts";
import type { CookieWrite } from "../names.ts";
import type { Jar } from "./jar.ts";
import { bytesOf, textOf } from "./module.ts";

declare const self: ServiceWorkerGlobalScope;

/** A page that is busy, or has no guard, does not reply. */
const PATIENCE_MS = 250;

export function scriptCookies(jar: Jar, url: URL | string): string {
  return new TextDecoder().decode(bytesOf(jar.read(unpadded(url), "strict", false)));
}

/** Each page's last write. Every write comes twice. */
const lastWrites = new Map<string, number>();

export async function takeWrite(jar: Jar, { page, number, url, line }: CookieWrite): Promise<void> {
  if (number <= (lastWrites.get(page) ?? 0)) return;
  lastWrites.set(page, number);
  const saved = jar.add(textOf(new TextEncoder().encode(line)), unpadded(url), "strict", false);
  await Promise.all([saved, shareCookies(jar)]);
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
