"""A TCP proxy that shows what a gateway, or any other server, is sent."""

import re
import socket
import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

import httpx

from tests.support.ports import free_port

_HEAD = re.compile(rb"[A-Z]+ (\S+) HTTP/1\.1\r\n.*?\r\n\r\n", re.DOTALL)
_CLIENT_FILE = re.compile(r"/\.evenwire/(cells|worker\.js|client-\w+\.wasm)")


@dataclass
class _Flow:
    sent: bytes = b""
    received: int = 0


class Recorder(socketserver.ThreadingTCPServer):
    """Each has a port of its own, so to a browser it is an origin that it has never seen.

    The recorder itself answers for the targets in `replaced`.
    """

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, url):
        super().__init__(("127.0.0.1", free_port()), None)
        self._port = urlsplit(url).port
        self.url = f"http://{urlsplit(url).hostname}:{self.server_address[1]}"
        self.flows, self.replaced, self.is_down = [], {}, False
        self._sockets = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.cut()
        super().__exit__(*error)

    def get(self, target):
        address, host = "http://{}:{}".format(*self.server_address), urlsplit(self.url).netloc
        return httpx.get(address + target, headers={"Host": host}, trust_env=False)

    def cut(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    @property
    def heads(self):
        return [head for flow in self.flows for head in _HEAD.finditer(flow.sent)]

    @property
    def targets(self):
        return [head[1].decode() for head in self.heads]

    @property
    def escaped(self):
        """The targets other than the client's own, which are the same for every page."""
        return [target for target in self.targets if not _CLIENT_FILE.fullmatch(target)]

    def received(self, quiet=1.0):
        """The bytes that the browser has been sent, once none has come for `quiet` seconds."""
        total = None
        while total != (total := sum(flow.received for flow in self.flows)):
            time.sleep(quiet)
        return total

    def finish_request(self, near, _address):
        if self.is_down:
            return
        self.flows.append(flow := _Flow())
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as far:
            self._sockets += [near, far]
            for each in (near, far):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._bring_back, args=(far, near, flow), daemon=True).start()
            while data := near.recv(1 << 16):
                flow.sent += data
                head = _HEAD.match(data)
                if head and (answer := self.replaced.get(head[1].decode())):
                    near.sendall(answer)
                else:
                    far.sendall(data)
            far.shutdown(socket.SHUT_RDWR)

    @staticmethod
    def _bring_back(far, near, flow):
        with suppress(OSError):
            while data := far.recv(1 << 16):
                flow.received += len(data)
                near.sendall(data)
            near.shutdown(socket.SHUT_RDWR)
