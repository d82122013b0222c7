// Shows the page that the address names, to whoever is signed in.

import { Api, hasCode } from "./lib/api.js";
import { fill } from "./lib/dom.js";
import { replaceInPlace } from "./lib/place.js";
import * as sessions from "./lib/session.js";
import { signInPage } from "./pages/sign-in.js";
import { ignoreRepeats } from "./parts/forms.js";
import { brand, header } from "./parts/header.js";
import { heading, href, link, switcher } from "./parts/layout.js";
import { forgetStaleness, nextTurn, staleness } from "./parts/live.js";
import { empty, failure } from "./parts/states.js";
import { findRoute, sectionsFor } from "./routes.js";

const [banner, main] = document.body.querySelectorAll("header, main");
let visit = new AbortController();
/** @type {Header | null} */
let bar = null;

/** Shows the open page afresh, and keeps its user's place in it. */
const refresh = () => show({ inPlace: true });

/** @type {(how?: { inPlace?: boolean, whySignedOut?: Error }) => Promise<void>} */
async function show({ inPlace, whySignedOut } = {}) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const session = sessions.current();
  const { path, query } = address();
  const sections = sectionsFor(session?.role ?? "");
  if (path === "" && sections.length > 0) return location.replace(href(sections[0].home));

  const route = findRoute(sections, path);
  drawHeader(session, sections);
  bar?.mark(route?.section);
  main.ariaBusy = "true";
  const content = session
    ? await page(session, route, query, signal).catch((error) => failed(error, signal))
    : signInPage(whySignedOut, signal, () => show());
  if (signal.aborted) return;

  const all = [staleness, route && tabs(route.section, path, session?.role ?? ""), content];
  const focusedId = document.activeElement?.id;
  forgetStaleness();
  if (inPlace) await replaceInPlace(main, all, { wanted: () => !signal.aborted });
  else fill(main, all);
  if (signal.aborted) return;
  main.ariaBusy = "false";
  document.title = session ? `${main.querySelector("h1")?.textContent} · Evenwire` : "Evenwire";
  if (!inPlace || document.activeElement === document.body) focusOn(focusedId);
}

function address() {
  const [, path, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s) ?? [];
  return { path, query: new URLSearchParams(query) };
}

/** @type {(session: Session | null, sections: Section[]) => void} */
function drawHeader(session, sections) {
  if (session && bar) return;
  bar = session && header(session, sections, { refresh, actFor, signOut: () => signOut() });
  fill(banner, bar?.content ?? brand);
}

/** @type {(section: Section, path: string, role: string) => Child} */
function tabs(section, path, role) {
  const all = Object.entries(section.tabs ?? {}).filter(([, to]) => section.barred?.[to] !== role);
  const [kind] = path.split("/");
  const options = all.map(([text, to]) => ({ text, to: href(to), chosen: to === kind }));
  return options.some((option) => option.chosen) && switcher(section.name, options);
}

/** @type {(id?: string) => void} */
function focusOn(id) {
  const kept = id && document.getElementById(id);
  const target = kept || main.querySelector("[autofocus]") || main.querySelector("h1");
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/**
 * @type {(session: Session, route: Route | undefined, query: URLSearchParams,
 *   signal: AbortSignal) => Promise<Child>}
 */
async function page(session, route, query, signal) {
  const { token, role } = session;
  const api = new Api({ token, signal, onUnauthenticated: signOut });
  const tenantId = await tenantInForce(api, session);
  if (!route) {
    const next = `A ${role} token may not open it, or the address is wrong. `;
    return [
      heading("No such page"),
      empty("There is nothing here.", next, link("Start again", "")),
    ];
  }
  const context = { api, id: route.id, query, role, tenantId, refresh };
  if (role !== "operator" || !route.section.ofTenant) return route.page(context);
  if (tenantId) return route.page({ ...context, api: api.actingFor(tenantId) });
  const next = [
    "Choose one at the top of the page, or make one under ",
    link("Tenants", "tenants"),
  ];
  return [
    heading("Choose a tenant", "These pages show one tenant's resources, and act in its name."),
    empty("You are acting for no tenant.", next, "."),
  ];
}

/**
 * Has the header name the tenant, and returns its ID. One that was deleted is no longer in force.
 * @type {(api: Api, session: Session) => Promise<string | null>}
 */
async function tenantInForce(api, { role, tenantId, tenantName }) {
  const own = tenantId && tenantName ? [{ id: tenantId, name: tenantName }] : [];
  if (role !== "operator") {
    bar?.name(own, tenantId);
    return tenantId;
  }
  const tenants = await api.all("tenants");
  api.throwIfLeft();
  // Another may have been chosen while the list was on its way.
  const inForce = tenants.find(({ id }) => id === sessions.current()?.tenantId)?.id ?? null;
  bar?.name(tenants, inForce);
  return inForce;
}

/** @type {(tenantId: string | null) => void} */
function actFor(tenantId) {
  sessions.remember({ tenantId });
  const section = findRoute(sectionsFor("operator"), address().path)?.section;
  if (!section?.ofTenant) return;
  // The open page is the previous tenant's, so it goes at once, and its address with it.
  history.replaceState(null, "", href(section.home));
  fill(main);
  show();
}

/** @type {(error: unknown, signal: AbortSignal) => Child} */
function failed(error, signal) {
  if (hasCode(error, "unreachable") || hasCode(error, "unavailable"))
    nextTurn().then(() => (signal.aborted ? undefined : refresh()));
  return [heading("This page did not load"), failure(error, refresh)];
}

/** @type {(error?: Error) => void} */
function signOut(error) {
  sessions.forget();
  // Signing out drops the address, as the next token may have another role. Expiry keeps it.
  if (!error) history.replaceState(null, "", location.pathname);
  show({ whySignedOut: error });
}

addEventListener("hashchange", () => show().then(() => scrollTo(0, 0)));
// A file that misses the drop zone would otherwise replace the console.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());
ignoreRepeats();
show();
