/** The site's cookies. They travel inside cells, so the browser's own jar never sees them. */

import { Cookie, CookieJar } from "tough-cookie";
import { FOLDER, SESSION_MARK } from "../names.ts";
import { cookieCache, write } from "./storage.ts";

declare const self: ServiceWorkerGlobalScope;

/** The strictest SameSite value whose cookies a request may carry. */
export type Context = "strict" | "lax" | "none";

const KEY = `${FOLDER}jar`;
/** The limits that browsers have. */
const MOST_COOKIES = 180;
const MOST_BYTES = 4096;

/** A worker is not told when the browser quits, so it looks for the session's mark. */
async function continuesSession(): Promise<boolean | undefined> {
  const isMarked = async () => Boolean(await self.cookieStore?.get(SESSION_MARK));
  if (await isMarked()) return true;
  await self.cookieStore?.set(SESSION_MARK, "1");
  if (await isMarked()) return false;
  // Firefox's workers see no cookies, but a page that is open cannot have outlived the browser.
  return (await self.clients.matchAll({ includeUncontrolled: true })).length > 0 || undefined;
}

export class Jar {
  private readonly jar = new CookieJar(undefined, { looseMode: true, rejectPublicSuffixes: false });
  /** Cookies of a session that may have ended. None is sent until `settle` says that it has not. */
  doubtful: Cookie[] = [];

  static async open(): Promise<Jar> {
    const held = await (await cookieCache()).match(KEY);
    const cookies: object[] = (await held?.json()) ?? [];
    const jar = new Jar();
    for (const cookie of cookies.map((each) => Cookie.fromJSON(each)))
      if (cookie?.isPersistent()) await jar.jar.store.putCookie(cookie);
      else if (cookie) jar.doubtful.push(cookie);
    const continues = await continuesSession();
    if (continues !== undefined) await jar.settle(continues);
    return jar;
  }

  async settle(sessionContinues: boolean): Promise<void> {
    const cookies = this.doubtful.splice(0);
    if (sessionContinues) for (const cookie of cookies) await this.jar.store.putCookie(cookie);
    else if (cookies.length) this.#save();
  }

  /** A script (`http` is false) cannot read or replace an HttpOnly cookie this way. */
  read(url: URL, sameSiteContext: Context, http: boolean): string {
    return this.jar.getCookieStringSync(url.href, { sameSiteContext, http });
  }

  add(line: string, url: URL, sameSiteContext: Context, http: boolean): Promise<unknown> {
    const cookie = Cookie.parse(line, { loose: true });
    if (!cookie || cookie.key.length + cookie.value.length > MOST_BYTES) return Promise.resolve();
    if (cookie.sameSite === "none" && !cookie.secure) return Promise.resolve();
    // A script may name the domain that the site has outside Evenwire.
    cookie.domain = null;
    cookie.sameSite ??= "lax";
    // The library would count Max-Age from each use, and browsers count it from now.
    if (cookie.maxAge !== null) cookie.expires = cookie.expiryDate(new Date()) ?? null;
    cookie.maxAge = null;
    this.jar.setCookieSync(cookie, url.href, { sameSiteContext, http, ignoreError: true });
    return this.#save();
  }

  clear(): Promise<unknown> {
    this.jar.removeAllCookiesSync();
    return this.#save();
  }

  #save(): Promise<unknown> {
    return write(async () => {
      const { store } = this.jar;
      const used = (cookie: Cookie) => Number(cookie.lastAccessed);
      const all = (await store.getAllCookies()).sort((a, b) => used(b) - used(a));
      const kept = all.filter((cookie) => cookie.TTL() > 0).slice(0, MOST_COOKIES);
      for (const { domain, path, key } of all.filter((cookie) => !kept.includes(cookie)))
        await store.removeCookie(domain, path, key);
      await (await cookieCache()).put(KEY, Response.json(kept));
    });
  }
}
