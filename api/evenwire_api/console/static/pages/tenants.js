// Lets an operator choose the tenant to act for, above each of a tenant's pages.

import { inOrder } from "../lib/lists.js";
import { remember } from "../lib/session.js";
import { action, field, select } from "../parts/forms.js";
import { code, heading, href } from "../parts/layout.js";
import { empty } from "../parts/states.js";

/** @type {(context: Context) => Promise<{ chosen?: boolean, content: Child }>} */
export async function tenantChooser({ api, tenantId, refresh }) {
  const tenants = inOrder(await api.all("tenants"), (tenant) => tenant.name);
  if (tenants.length === 0) {
    const next = ["Make one with ", code("evenwire tenants create NAME"), "."];
    return { content: [heading("Choose a tenant"), empty("There are no tenants yet.", next)] };
  }
  const chosen = tenants.some((tenant) => tenant.id === tenantId);
  const choice = select(
    tenants.map(({ id, name }) => [id, name]),
    tenantId,
  );
  async function run() {
    remember({ tenantId: choice.value });
    // The open page may show a resource of the previous tenant, so a switch goes to Services.
    if (chosen) history.replaceState(null, "", href("services"));
    refresh();
  }
  const form = action({ label: chosen ? "Switch" : "Open", run }, field("Acting for", choice));
  const about = "These pages show one tenant's resources, and changes are made in its name.";
  return { chosen, content: chosen ? form : [heading("Choose a tenant", about), form] };
}
