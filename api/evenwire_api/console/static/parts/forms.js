// Forms, and the buttons that change things.

import { fill, h } from "../lib/dom.js";
import { named } from "./layout.js";
import { failure } from "./states.js";

let helpTexts = 0;

/** @type {(label: string, control: Child, help?: Child) => Child} */
export function field(label, control, help) {
  return described(h("label.field", h("span", label), control), control, help);
}

/** @type {typeof field} */
export function check(label, control, help) {
  return described(h("label.check", control, label), control, help);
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
 * `name` tells the button from its like in other rows, for someone who cannot see the row.
 * @type {(button: { label: string, name?: string, tone?: string,
 *   confirm?: string | (() => Child | Promise<Child>),
 *   run: (outcome: HTMLElement) => Promise<unknown> },
 *   ...fields: Child[]) => Child}
 */
export function action({ label, name, tone = "plain", confirm, run }, ...fields) {
  const button = h(`button.${tone}`, { "aria-label": name }, named(label));
  const outcome = h("div.outcome.stack", { "aria-live": "polite" });
  let edited = false;
  /** @type {(event: Event) => Promise<void>} */
  async function onsubmit(event) {
    event.preventDefault();
    if (event.target !== form || button.ariaDisabled === "true") return;
    // `ariaDisabled` keeps the keyboard's focus on the button, which `disabled` would lose.
    button.ariaDisabled = "true";
    try {
      const question = typeof confirm === "function" ? await confirm() : confirm;
      if (question && !(await ask(question, label))) return;
      await run(fill(outcome));
      edited = false;
    } catch (error) {
      fill(outcome, failure(error));
    } finally {
      button.ariaDisabled = "false";
    }
  }
  const oninput = () => {
    edited = true;
  };
  const form = h("form.action", { onsubmit, oninput }, h("div.row", fields, button), outcome);
  form.addEventListener("invalid", reveal, { capture: true });
  const inUse = () => edited || button.ariaDisabled === "true" || outcome.hasChildNodes();
  return Object.assign(form, { inUse });
}

/**
 * Resolves to whether the user pressed the button that has `label`.
 * @type {(question: Child, label: string) => Promise<boolean>}
 */
export function ask(question, label) {
  /** @type {(value: string) => Attributes} */
  const answer = (value) => ({ onclick: () => dialog.close(value) });
  const dialog = h(
    "dialog",
    { "aria-label": label, "aria-describedby": "question" },
    h(
      "div.stack",
      { id: "question" },
      typeof question === "string" ? h("p", named(question)) : question,
    ),
    h(
      "div.row.answers",
      h("button", { autofocus: true, ...answer("no") }, "Cancel"),
      h("button.danger", answer("yes"), named(label)),
    ),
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

/**
 * Makes a double click, or an Enter that is held down, act once. An action can end between the two
 * clicks, and another button can come under the pointer, so no form can see to this by itself.
 */
export function ignoreRepeats() {
  /** @type {(event: Event, isRepeat: boolean, where: string) => void} */
  function ignore(event, isRepeat, where) {
    const { target } = event;
    if (!isRepeat || !(target instanceof Element) || !target.closest(where)) return;
    event.preventDefault();
    event.stopPropagation();
  }
  const buttons = "button:not(.pager *)";
  const first = { capture: true };
  addEventListener("click", (event) => ignore(event, event.detail > 1, buttons), first);
  addEventListener(
    "keydown",
    (event) => ignore(event, event.repeat && event.key === "Enter", `${buttons}, input`),
    first,
  );
}

/** @type {(labelled: Element, control: Child, help?: Child) => Child} */
function described(labelled, control, help) {
  if (!help || !(control instanceof Element)) return labelled;
  const id = `help-${++helpTexts}`;
  control.setAttribute("aria-describedby", id);
  return h("div.described", labelled, h("small.note", { id }, help));
}

/**
 * The browser can point at a mistake only in a field that is showing.
 * @type {(event: Event) => void}
 */
function reveal({ target }) {
  if (target instanceof Element) target.closest("details")?.setAttribute("open", "");
}
