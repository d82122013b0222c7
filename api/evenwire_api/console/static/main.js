// Shows the page that the address names, to whoever is signed in.

import { Api } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import * as sessions from "./lib/session.js";
import { signInPage } from "./pages/sign-in.js";
import { tenantChooser } from "./pages/tenants.js";
import { header } from "./parts/header.js";
import { heading, href, link } from "./parts/layout.js";
import { empty, failure } from "./parts/states.js";
import { findRoute, sectionsFor } from "./routes.js";

const [banner, main] = document.body.querySelectorAll("header, main");
let visit = new AbortController();

/** @type {(whySignedOut?: Error) => Promise<void>} */
async function show(whySignedOut) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const session = sessions.current();
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s) ?? [];
  const sections = sectionsFor(session?.role ?? "");
  if (path === "" && sections.length > 0) return location.replace(href(sections[0].home));

  const route = session && findRoute(sections, path);
  const focusedId = document.activeElement?.id;
  const actions = { refresh: () => show(), signOut: () => signOut() };
  fill(banner, header(session, sections, route?.section, actions));
  main.ariaBusy = "true";
  const content = session
    ? await page(session, route, new URLSearchParams(query), signal).catch(failed)
    : signInPage(whySignedOut, signal, () => show());
  if (signal.aborted) return;

  fill(main, content).ariaBusy = "false";
  const title = main.querySelector("h1");
  document.title = session ? `${title?.textContent} · Evenwire` : "Evenwire";
  const kept = focusedId && document.getElementById(focusedId);
  const focus = kept || main.querySelector("[autofocus]") || title;
  if (focus instanceof HTMLElement) focus.focus({ preventScroll: true });
}

/**
 * @type {(session: Session, route: Route | null | undefined, query: URLSearchParams,
 *   signal: AbortSignal) => Promise<Child>}
 */
async function page({ token, role, tenantId }, route, query, signal) {
  if (!route) {
    const next = `A ${role} token may not open it, or the address is wrong. `;
    return [
      heading("No such page"),
      empty("There is nothing here.", next, link("Start again", "")),
    ];
  }
  const api = new Api({ token, signal, onUnauthenticated: signOut });
  const context = { api, id: route.id, query, role, tenantId, refresh: () => show() };
  if (role !== "operator" || !route.section.ofTenant) return route.page(context);
  const chooser = await tenantChooser(context);
  if (!chooser.chosen) return chooser.content;
  const acting = { ...context, api: api.actingFor(tenantId) };
  return [chooser.content, await route.page(acting).catch(failed)];
}

/** @type {(error: unknown) => Child} */
function failed(error) {
  return [heading("This page did not load"), failure(error, () => show())];
}

/** @type {(error?: Error) => void} */
function signOut(error) {
  sessions.forget();
  // Signing out drops the address, as the next token may have another role. Expiry keeps it.
  if (!error) history.replaceState(null, "", location.pathname);
  show(error);
}

addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));
// A file that misses the drop zone would otherwise replace the console.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
show();
