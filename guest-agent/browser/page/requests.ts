/** Two kinds of a script's request that a browser would not show to the worker. */

/** Firefox sends a `keepalive` request straight to the network. */
function dropKeepAlive(): void {
  const original = fetch;
  window.fetch = async (...given) => {
    const request = new Request(...given);
    return original(request.keepalive ? new Request(request, { keepalive: false }) : request);
  };
}

/** Chromium does the same with a synchronous one, which nothing else can stand in for. */
function refuseSynchronous(): void {
  const { open } = XMLHttpRequest.prototype;
  XMLHttpRequest.prototype.open = function (...given: unknown[]) {
    const isLocal = /^(blob|data):/i.test(String(given[1]));
    if (given.length > 2 && !given[2] && !isLocal)
      throw new DOMException("A synchronous request would leave the tunnel.", "InvalidAccessError");
    Reflect.apply(open, this, given);
  };
}

export function guardRequests(): void {
  dropKeepAlive();
  refuseSynchronous();
}
