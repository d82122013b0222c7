// Search boxes and choices that narrow a list. The address holds them, so they outlive the page.

import { h } from "../lib/dom.js";
import { field, select } from "./forms.js";

/**
 * Each entry of `controls` is a search box's label, or a label with the choices of a select.
 * @type {<Name extends string>(query: URLSearchParams,
 *   controls: Record<Name, string | [string, string[]]>, onChange: Callback)
 *   => HTMLElement & { values: Record<Name, string> }}
 */
export function filters(query, controls, onChange) {
  /** @type {Record<string, string>} */
  const values = {};
  /** @type {(entry: [string, string | [string, string[]]]) => Child} */
  function control([name, wanted]) {
    const [label, choices] = typeof wanted === "string" ? [wanted] : wanted;
    const [usual, asked] = [choices?.[0] ?? "", query.get(name) ?? ""];
    values[name] = !choices || choices.includes(asked) ? asked : usual;
    function oninput() {
      values[name] = input.value;
      keepInAddress(name, input.value === usual ? null : input.value);
      onChange();
    }
    const options = choices?.map((choice) => [choice, choice]);
    /** @type {HTMLInputElement | HTMLSelectElement} */
    const input = options
      ? select(options, values[name], { oninput })
      : h("input", { type: "search", value: values[name], oninput });
    return field(label, input);
  }
  const element = h("div.row", Object.entries(controls).map(control));
  return Object.assign(element, { values });
}

/**
 * The items that have the search in one of their texts, whatever its case.
 * @type {<T>(items: T[], search: string, textsOf: (item: T) => (string | null | undefined)[]) => T[]}
 */
export function matching(items, search, textsOf) {
  const wanted = search.trim().toLowerCase();
  if (!wanted) return items;
  return items.filter((item) => textsOf(item).some((text) => text?.toLowerCase().includes(wanted)));
}

/** @type {(name: string, value: string | null) => void} */
export function keepInAddress(name, value) {
  const [, path, kept] = location.hash.match(/^([^?]*)\??(.*)$/s) ?? [];
  const query = new URLSearchParams(kept);
  if (value === null) query.delete(name);
  else query.set(name, value);
  history.replaceState(null, "", query.size > 0 ? `${path}?${query}` : path);
}
