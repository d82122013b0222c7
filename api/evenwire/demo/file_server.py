"""Python's HTTP server on a free loopback port, for a machine that has no nginx."""

import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: object) -> None:
        """Logs must hold no object's name."""


class _Server(ThreadingHTTPServer):
    # With the default of 5, a burst of requests waits a second to connect, and overruns.
    request_queue_size = 256


if __name__ == "__main__":
    server = _Server(("127.0.0.1", 0), partial(_Handler, directory=sys.argv[1]))
    print(f"127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
