// Makes elements. A string child is always a text node, so no name can become markup.

const SVG = "http://www.w3.org/2000/svg";

/**
 * `h("a.quiet", { href }, "text")`. The attributes may be left out; `on…` ones are listeners.
 * @type {Maker<HTMLElementTagNameMap>}
 */
export const h = maker((tag) => document.createElement(tag));

/** @type {Maker<SVGElementTagNameMap>} */
export const svg = maker((tag) => document.createElementNS(SVG, tag));

/**
 * Replaces an element's children. Arrays are flattened; false, null and undefined are dropped.
 * @type {<E extends Element>(element: E, ...children: Child[]) => E}
 */
export function fill(element, ...children) {
  element.replaceChildren(...nodesOf(children));
  return element;
}

/**
 * Has the browser save a blob as a file.
 * @type {(blob: Blob, filename: string) => void}
 */
export function save(blob, filename) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

/** @type {(create: (tag: string) => Element) => any} */
function maker(create) {
  return (/** @type {string} */ selector, /** @type {any[]} */ ...rest) => {
    const [tag, ...classes] = selector.split(".");
    const element = create(tag);
    const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
    for (const [name, value] of Object.entries(attributes)) {
      if (!isPresent(value)) continue;
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else element.setAttribute(name, value === true ? "" : value);
    }
    if (classes.length) element.classList.add(...classes);
    return fill(element, rest);
  };
}

/** @type {(child: Child) => (Node | string)[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (!isPresent(child)) return [];
  return [child instanceof Node ? child : String(child)];
}

/** @type {(value: unknown) => boolean} */
function isPresent(value) {
  return value !== null && value !== undefined && value !== false;
}
