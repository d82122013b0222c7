"""A small dynamic site, to which each test adds the pages that it needs."""

import base64
import json
import threading
import time
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from tests.support.web_server import WebServer
from tests.tunnel.bundles import answer

PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
COLOUR = "getComputedStyle(document.body).color"
# Longer than the reader's PAGE_QUIET, after which a page's own requests are let through.
_LOADING_S = 2.5


def page(title, body="", *fields):
    head = f'<!doctype html><title>{title}</title><link rel="stylesheet" href="/style.css">'
    return answer(head + body, "text/html; charset=utf-8", *fields)


@dataclass
class Asked:
    method: str
    target: str
    fields: Message
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.asked.append(asked := Asked(self.command, self.path, self.headers, body))
        found = self.server.routes.get(urlsplit(self.path).path, answer("Not here", status=404))
        self.wfile.write(found(asked) if callable(found) else found)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Playground(WebServer):
    """`routes` has, for each path, a whole response or a function of the request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.reset()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)

    def reset(self):
        links = "".join(f'<a id="to-{n}" href="/{n}">Page {n}</a> ' for n in range(8))
        self.asked = []
        self.routes = {f"/{n}": page(n, f'{links}<img src="/{n}.gif">') for n in range(8)}
        self.routes |= {f"/{n}.gif": answer(PIXEL, "image/gif") for n in range(8)}
        self.routes["/"] = page("Home", links)
        self.routes["/favicon.ico"] = answer(PIXEL, "image/gif")
        self.routes["/style.css"] = answer("body { color: rgb(1, 2, 3) }", "text/css")

    def last(self, path):
        return [asked for asked in self.asked if urlsplit(asked.target).path == path][-1]


def shows(tab, title):
    tab.wait(f"document.title === {json.dumps(str(title))} && document.readyState === 'complete'")


def let_loading_end():
    time.sleep(_LOADING_S)
