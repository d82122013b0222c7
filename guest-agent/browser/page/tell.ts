import type { Message } from "../names.ts";

/** This is taken before the guard hides it from the site. */
const { serviceWorker } = navigator;

export function tell(message: Message): void {
  serviceWorker.controller?.postMessage(message);
}
