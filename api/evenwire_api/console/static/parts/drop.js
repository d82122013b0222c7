// A place to drop files, or to choose them.

import { fill, h } from "../lib/dom.js";
import { failure } from "./states.js";

/**
 * `choosers` maps the label of each file input to its attributes. `take` gets the input that was
 * used, or what was dropped, one at a time. Its progress and any failure go in `outcome`.
 * @type {(choosers: Record<string, Attributes>, help: Child,
 *   take: (from: HTMLInputElement | DataTransfer, outcome: Element) => Promise<void>) => Child}
 */
export function dropZone(choosers, help, take) {
  const outcome = h("div.outcome.stack", { "aria-live": "polite" });
  let busy = false;
  /** @type {(from: HTMLInputElement | DataTransfer | null) => Promise<void>} */
  async function receive(from) {
    zone.classList.remove("over");
    if (!from?.files?.length || busy) return;
    busy = true;
    await take(from, outcome).catch((error) => fill(outcome, failure(error)));
    // Choosing the same file again, once it is corrected, must count as a change.
    if (from instanceof HTMLInputElement) from.value = "";
    busy = false;
  }
  const labels = Object.entries(choosers).map(([label, attributes]) => {
    /** @type {HTMLInputElement} */
    const input = h("input", { type: "file", ...attributes, onchange: () => receive(input) });
    return h("label", h("strong", label), input);
  });
  /** @type {HTMLElement} */
  const zone = h(
    "div.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      ondrop: (event) => receive(event.dataTransfer),
    },
    labels,
    help,
  );
  return [zone, outcome];
}
