// Forms, and the buttons that change things.

import { fill, h } from "../lib/dom.js";
import { failure } from "./states.js";

/** @type {(label: string, control: Child) => Child} */
export function field(label, control) {
  return h("label.field", h("span", label), control);
}

/** @type {(options: Choice[], chosen?: unknown, attributes?: Attributes) => HTMLSelectElement} */
export function select(options, chosen, attributes = {}) {
  /** @type {(choice: Choice) => Child} */
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("select", attributes, options.map(option));
}

/**
 * A button, with any fields before it, that calls `run(outcome)` once at a time. `outcome` is an
 * element for progress or a result; a failure goes there too. `confirm` is a question to ask first.
 * @type {(button: { label: string, tone?: string, confirm?: string, run: (outcome: HTMLElement) => Promise<unknown> }, ...fields: Child[])
 *   => Child}
 */
export function action({ label, tone = "plain", confirm, run }, ...fields) {
  const button = h(`button.${tone}`, label);
  const outcome = h("div.outcome.stack", { "aria-live": "polite" });
  /** @type {(event: Event) => Promise<void>} */
  async function onsubmit(event) {
    event.preventDefault();
    if (button.ariaDisabled === "true" || (confirm && !(await ask(confirm, label)))) return;
    // `ariaDisabled` keeps the keyboard's focus on the button, which `disabled` would lose.
    button.ariaDisabled = "true";
    fill(outcome);
    try {
      await run(outcome);
    } catch (error) {
      fill(outcome, failure(error));
    }
    button.ariaDisabled = "false";
  }
  return h("form.action", { onsubmit }, h("div.row", fields, button), outcome);
}

/**
 * Resolves to whether the user pressed the button that has `label`.
 * @type {(question: string, label: string) => Promise<boolean>}
 */
export function ask(question, label) {
  /** @type {(value: string) => Attributes} */
  const answer = (value) => ({ onclick: () => dialog.close(value) });
  const dialog = h(
    "dialog",
    { "aria-label": label },
    h("p", question),
    h("div.row", h("button", answer("no"), "Cancel"), h("button.danger", answer("yes"), label)),
  );
  document.querySelector("main")?.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}
