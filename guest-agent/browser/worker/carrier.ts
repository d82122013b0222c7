/** Carries one request through the tunnel, with the site's cookies. */

import { type Message, WORKER } from "../names.ts";
import { type Answer, Client } from "./client.ts";
import { Failure, failureOf, notice } from "./failure.ts";
import { Jar } from "./jar.ts";
import { cookieContext, type Errand, messageOf } from "./request.ts";
import { responseOf } from "./response.ts";
import { scriptCookies, shareCookies } from "./scripts.ts";
import { type Hello, Socket } from "./socket.ts";

declare const self: ServiceWorkerGlobalScope;

export const socket = new Socket();
let client: Promise<Client> | undefined;
let jar: Promise<Jar> | undefined;

/** The browser looks for a new script only once a day, and then in its cache. */
async function followVersion(hello: Hello): Promise<void> {
  if (hello.client === VERSION) return;
  await (await fetch(WORKER, { cache: "reload" })).blob();
  await self.registration.update();
}

export async function theClient(): Promise<Client> {
  const current = client;
  const running = await current?.catch(() => undefined);
  if (client === current && (!running || running.isBroken))
    client = Client.start(socket, followVersion);
  return client as Promise<Client>;
}

export function theJar(): Promise<Jar> {
  jar ??= Jar.open();
  return jar;
}

async function takeCookies(errand: Errand, { fields }: Answer, jar: Jar, page: string) {
  const { request, url } = errand;
  if (request.credentials === "omit") return;
  // A page that a reader has been sent to may set any cookie, whoever sent them.
  const context = request.destination === "document" ? "strict" : cookieContext(request);
  const changes = fields.map(([name, value]) => {
    if (name === "clear-site-data" && /"(cookies|\*)"/.test(value)) return jar.clear();
    return name === "set-cookie" ? jar.add(value, url, context, true) : undefined;
  });
  if (changes.some(Boolean)) await Promise.all([...changes, shareCookies(jar, page)]);
}

async function exchange(errand: Errand, page: string): Promise<Response> {
  const [client, jar] = await Promise.all([theClient(), theJar()]);
  const message = await messageOf(errand, jar);
  const answer = await client.ask({ message, page, isHead: errand.request.method === "HEAD" });
  const code = answer.fields.find(([name]) => name === "x-evenwire-error")?.[1];
  if (code) {
    const failure = failureOf(answer.status, code, await new Response(answer.body).text());
    throw (code === "unreachable" && client.refusal) || failure;
  }
  await takeCookies(errand, answer, jar, page);
  const cookies = scriptCookies(jar, errand.url);
  return responseOf(errand, answer, { page, cookies, allowed: client.allowedOrigins() });
}

/** It never fails, because a browser may take a failed request to the network. */
export async function carry(errand: Errand, page: string): Promise<Response> {
  try {
    return await exchange(errand, page);
  } catch (error) {
    const failure =
      error instanceof Failure
        ? error
        : new Failure(502, "client-failed", `The client failed. Reload the page. (${error})`);
    // This version may be too old for the host, so one that is waiting need wait no longer.
    if (failure.code === "unreachable")
      self.registration.waiting?.postMessage({ kind: "take-over" } satisfies Message);
    return notice(failure, errand.request.mode === "navigate");
  }
}
