// Small operations on arrays.

/** @type {<T>(items: T[], measure: (item: T) => number) => number} */
export const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);
/**
 * Adds up a column that is known only by its name. A row that lacks it counts as 0.
 * @type {(rows: Record<string, unknown>[], name: string) => number}
 */
export const sumOf = (rows, name) => sum(rows, (row) => Number(row[name] ?? 0));
/** @type {typeof sum} */
export const most = (items, measure) =>
  items.reduce((top, item) => Math.max(top, measure(item)), 0);
/** @type {<T, K extends keyof T>(items: T[], field: K) => Map<T[K], T>} */
export const indexBy = (items, field) => new Map(items.map((item) => [item[field], item]));

const collator = new Intl.Collator("en", { numeric: true });

/**
 * Sorts a copy so that host-9 comes before host-10.
 * @type {<T>(items: T[], textOf: (item: T) => string) => T[]}
 */
export function inOrder(items, textOf) {
  return items.toSorted((a, b) => collator.compare(textOf(a), textOf(b)));
}
