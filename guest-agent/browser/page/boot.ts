/** The script of the fixed page. It installs the worker, and then asks for the real page again. */

import { type Message, SESSION_MARK, WORKER } from "../names.ts";

const LOOP_KEY = "evenwire-boots";
const LOOP_MS = 20_000;
const MOST_BOOTS = 8;

function activated(worker: ServiceWorker): Promise<ServiceWorker> {
  return new Promise((resolve, reject) => {
    worker.onstatechange = () => {
      if (worker.state === "activated") resolve(worker);
      if (worker.state === "redundant") reject(new Error("The client could not be installed."));
    };
  });
}

async function install(): Promise<ServiceWorker> {
  // With any other updateViaCache, each navigation would ask the gateway for the script again.
  const options = { scope: "/", updateViaCache: "all" } as const;
  const { active, waiting, installing } = await navigator.serviceWorker.register(WORKER, options);
  return active ?? activated((waiting ?? installing) as ServiceWorker);
}

/** A browser that is set to bypass workers would load this page for ever. */
function refuseLoop(): void {
  const earlier: number[] = JSON.parse(sessionStorage.getItem(LOOP_KEY) ?? "[]");
  const boots = [...earlier.filter((time) => Date.now() - time < LOOP_MS), Date.now()];
  sessionStorage.setItem(LOOP_KEY, JSON.stringify(boots));
  if (boots.length > MOST_BOOTS) throw new Error("This browser does not use the site's client.");
}

/** Tells the worker that this address has crossed the network, and gets its padded form. */
function announce(worker: ServiceWorker): Promise<string> {
  const { port1, port2 } = new MessageChannel();
  const sessionContinues = document.cookie.includes(`${SESSION_MARK}=1`);
  const [timing] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  const protocol = timing?.nextHopProtocol;
  const message: Message = { kind: "arrived", url: location.href, protocol, sessionContinues };
  // biome-ignore lint/suspicious/noDocumentCookie: only this interface is in every browser.
  document.cookie = `${SESSION_MARK}=1; path=/; samesite=strict`;
  worker.postMessage(message, [port2]);
  return new Promise((resolve) => {
    port1.onmessage = ({ data }) => resolve(data);
  });
}

async function boot(status: HTMLElement): Promise<void> {
  status.textContent = "Connecting privately…";
  if (!navigator.serviceWorker) throw new Error("Service workers are not available.");
  if (typeof WebAssembly === "undefined") throw new Error("WebAssembly is not available.");
  refuseLoop();
  const address = await announce(await install());
  if (address === location.href) location.reload();
  else location.replace(address);
}

const status = document.getElementById("cause") as HTMLElement;
boot(status).catch((error: Error) => {
  document.title = "This browser cannot show this site";
  status.textContent = error.message;
  document.getElementById("unsupported")?.removeAttribute("hidden");
});
