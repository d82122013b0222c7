"""The web server behind a guest, for tests that write their own handler."""

from http.server import ThreadingHTTPServer


class WebServer(ThreadingHTTPServer):
    # With the default of 5, a burst of requests waits a second to connect, and overruns.
    request_queue_size = 256
