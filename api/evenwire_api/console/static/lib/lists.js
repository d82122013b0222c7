// Small operations on arrays.

export const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);
export const most = (items, valueOf) =>
  items.reduce((top, item) => Math.max(top, valueOf(item)), 0);
export const indexBy = (items, field) => new Map(items.map((item) => [item[field], item]));

const collator = new Intl.Collator("en", { numeric: true });

/** Sorts a copy so that host-9 comes before host-10. */
export function inOrder(items, textOf) {
  return items.toSorted((a, b) => collator.compare(textOf(a), textOf(b)));
}
