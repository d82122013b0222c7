// Who is signed in. It lasts as long as the tab, and is never in a cookie or a URL.

const KEY = "evenwire";

/** @type {() => Session | null} */
export function current() {
  return JSON.parse(sessionStorage.getItem(KEY) ?? "null");
}

/** @type {(changes: Partial<Session>) => void} */
export function remember(changes) {
  sessionStorage.setItem(KEY, JSON.stringify({ ...current(), ...changes }));
}

export function forget() {
  sessionStorage.removeItem(KEY);
}
