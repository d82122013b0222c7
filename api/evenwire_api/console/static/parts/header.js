// The bar at the top of every page.

import { h } from "../lib/dom.js";
import { badge, href } from "./layout.js";

const brand = h("span.brand", h("img", { src: "icon.svg", alt: "" }), "Evenwire");

/**
 * @type {(session: Session | null, sections: Section[], current: Section | undefined,
 *   actions: Record<"refresh" | "signOut", Callback>) => Child}
 */
export function header(session, sections, current, { refresh, signOut }) {
  if (!session) return brand;
  /** @type {(section: Section) => Child} */
  const tab = (section) =>
    h(
      "a",
      { href: href(section.home), "aria-current": section === current && "page" },
      section.name,
    );
  return [
    brand,
    h("nav", { "aria-label": "Sections" }, sections.map(tab)),
    h(
      "div.row",
      badge(session.role),
      h("button.quiet", { id: "refresh", onclick: refresh }, "Refresh"),
      h("button.quiet", { onclick: signOut }, "Sign out"),
    ),
  ];
}
