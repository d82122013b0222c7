"""A scripted HTTP server behind gpace serve, which keeps every byte that it is sent."""

import re
from dataclasses import dataclass, field

from evenwire_host.shaping.hypace import memory_file
from tests.tunnel.rig import database, schedule

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


def response(*fields, status=200):
    return "\r\n".join([f"HTTP/1.1 {status} -", *fields, "Content-Length: 0", "", ""]).encode()


def fields_of(message):
    return message.partition(b"\r\n\r\n")[0].decode().split("\r\n")[1:]


@dataclass
class Upstream:
    """`answer` is the response, or a function of the socket and the request that gives it."""

    rig: object
    answer: object = OK
    requests: list = field(default_factory=list)
    connections: int = 0

    def start(self, serve_tcp, cells=20, **settings):
        self.address = serve_tcp(self.handle)
        self.port = int(self.address.rpartition(":")[2])
        self.service = self.rig.service(database([schedule(cells)]), self.address, **settings)
        return self

    def handle(self, sock):
        self.connections += 1
        stream = sock.makefile("rb")
        while line := stream.readline():
            request = line
            while line.strip():
                request += (line := stream.readline())
            length = re.search(rb"\nContent-Length: (\d+)", request)
            self.requests.append(request + stream.read(int(length[1]) if length else 0))
            answer = self.answer
            sock.sendall(answer(sock, self.requests[-1]) if callable(answer) else answer)

    def ask(self, request):
        """Hands the bytes to gpace serve as they are, as any client with a key can."""
        with memory_file(request) as fd:
            trace = self.rig.control.command("sample", self.service.name, fd=fd)
        return bytes.fromhex(trace["head"]) if trace["outcome"] == "ok" else trace["outcome"]

    def get(self, target="/", *fields, host="wiki.localhost:8000"):
        lines = [f"GET {target} HTTP/1.1", f"Host: {host}", *fields, "", ""]
        return self.ask("\r\n".join(lines).encode())
