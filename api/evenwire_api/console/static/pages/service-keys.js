// A service's client keys.

import { fill, h, save } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { action, field } from "../parts/forms.js";
import { badge, code, notice } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { pagedList, table } from "../parts/tables.js";

/** @type {(api: Api, service: Rest.Service, onChanged: Callback) => Child} */
export function keysPanel(api, service, onChanged) {
  const path = /** @type {const} */ (`services/${service.id}/keys`);
  const changed = () => {
    onChanged();
    return list.reload();
  };
  /** @type {Cell<Rest.Key>} */
  const revocation = (key) =>
    action({
      label: "Revoke",
      confirm: `Revoke the key ${key.name || key.id}? Its tunnels end, and it cannot be put back.`,
      run: () => api.delete(`${path}/${key.id}`).then(changed),
    });
  /** @type {Columns<Rest.Key>} */
  const columns = {
    Name: (key) => key.name || "unnamed",
    "Key ID": (key) => code(key.id),
    Issued: (key) => moment(key.created_at),
    Expires: (key) => (key.expires_at ? moment(key.expires_at) : "never"),
    Access: (key) => (key.revoked_at ? badge("revoked") : revocation(key)),
  };
  /** @type {Show<Rest.Key>} */
  const show = (keys) =>
    keys.length > 0
      ? table("Client keys", columns, keys)
      : empty("No client can connect yet.", "Issue a key for each one.");
  const list = pagedList(api, path, show, 10);
  return [list, issuing(api, path, changed)];
}

/**
 * The config holds the secret, so it goes straight to a file and is never on the page.
 * @type {(api: Api, path: `services/${string}/keys`, changed: Callback) => Child}
 */
function issuing(api, path, changed) {
  const name = h("input", { maxlength: 200 });
  /** @type {Act} */
  async function run(outcome) {
    const { config } = await api.post(path, { name: name.value });
    const download = () => save(new Blob([config]), "client.conf");
    download();
    name.value = "";
    const command = code("gpace connect --config client.conf --listen 127.0.0.1:8000");
    fill(
      outcome,
      notice("good", "Keep the downloaded config private: it holds the key. Run ", command),
      h("div", h("button", { type: "button", onclick: download }, "Download it again")),
    );
    await changed();
  }
  return action({ label: "Issue key", run }, field("New client's name", name));
}
