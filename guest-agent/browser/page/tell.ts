import type { Message } from "../names.ts";

/** This is taken before the guard hides it from the site. */
const { serviceWorker } = navigator;

export function tell(message: Message): void {
  serviceWorker.controller?.postMessage(message);
}

/** The worker says only one thing: what `document.cookie` now is. It waits for the reply. */
export function listen(hear: (cookies: string) => void): void {
  serviceWorker.onmessage = ({ data, ports }) => {
    hear(data);
    ports[0]?.postMessage(null);
  };
}
