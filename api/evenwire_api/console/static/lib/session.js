// Who is signed in. It lasts as long as the tab, and is never in a cookie or a URL.

const KEY = "evenwire";

/** `{ token, role, tenantId }`, or null. An operator's `tenantId` is the tenant that it acts for. */
export function current() {
  return JSON.parse(sessionStorage.getItem(KEY));
}

export function remember(changes) {
  sessionStorage.setItem(KEY, JSON.stringify({ ...current(), ...changes }));
}

export function forget() {
  sessionStorage.removeItem(KEY);
}
