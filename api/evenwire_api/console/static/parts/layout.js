// The pieces that pages are laid out from.

import { queryString } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";

export const href = (path, query) => `#/${path}${queryString(query)}`;
export const link = (text, path, query) => h("a", { href: href(path, query) }, text);
export const note = (...text) => h("p.note", text);
export const code = (text) => h("code", text);
export const row = (...items) => h("div.row", items);
export const columns = (...items) => h("div.columns", items);

/** A tone is `good`, `warn`, `bad` or `plain`. The text carries the meaning without it. */
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const notice = (tone, ...text) => h(`div.notice.${tone}`, h("p", text));

export function go(path, query) {
  location.hash = href(path, query);
}

export function heading(title, ...about) {
  return h("hgroup", h("h1", { tabindex: -1 }, title), about.length > 0 && note(about));
}

export function card(title, ...content) {
  return h("section.card.stack", { "aria-label": title }, h("h2", title), content);
}

/** A few headline numbers, from an object of label and value. */
export function figures(values) {
  return definitions("dl.figures", values);
}

export function facts(values) {
  return definitions("dl.facts", values);
}

export function disclosure(summary, ...content) {
  return h("details", h("summary", summary), h("div.stack", content));
}

export function meter(label, used, capacity) {
  const bar = { value: used, max: capacity, high: 0.9 * capacity, "aria-label": label };
  return h("span.meter", h("meter", bar), `${count(used)} of ${count(capacity)}`);
}

/** Links that switch between the views of a page. Each option is `{ text, to, chosen }`. */
export function switcher(label, options) {
  const links = options.map(({ text, to, chosen }) => {
    const id = `${label} ${text}`.replaceAll(" ", "-");
    return h("a", { id, href: to, "aria-current": chosen && "true" }, text);
  });
  return h("div.switcher", { role: "group", "aria-label": label }, links);
}

function definitions(selector, values) {
  const shown = Object.entries(values).filter(([, value]) => value || value === 0);
  return h(
    selector,
    shown.map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );
}
