"""Asks gpace serve for bundles by a recipe, and reads them as the docs describe them."""

import secrets
import struct
from dataclasses import dataclass, field
from io import BytesIO

import brotli

from tests.tunnel.upstream import Upstream, fields_of


@dataclass
class Part:
    target: str
    head: bytes
    body: bytes
    packed_size: int

    @property
    def status(self):
        return int(self.head.split()[1])

    @property
    def fields(self):
        return fields_of(self.head)


@dataclass
class Bundle:
    size: int
    status: int
    digest: int
    origins: list
    chain: list
    resources: dict
    dropped: list

    @property
    def page(self):
        return self.chain[-1]


def _unpack(packed, size):
    return packed if len(packed) == size else brotli.decompress(packed)


def _text(stream):
    return b"".join(iter(lambda: stream.read(1), b"\0"))


def read_bundle(data):
    stream = BytesIO(data)
    magic, status, dropped, packed, size, digest = struct.unpack("<8sHHIIQ", stream.read(28))
    assert magic == b"EVWBNDL1", data
    index = BytesIO(_unpack(stream.read(packed), size))
    origin_count, part_count, chain_count = struct.unpack("<3H", index.read(6))
    origins = [_text(index).decode() for _ in range(origin_count)]
    parts = []
    for _ in range(part_count):
        target, head = _text(index).decode(), _text(index)
        packed, size = struct.unpack("<II", index.read(8))
        parts.append(Part(target, head, _unpack(stream.read(packed), size), packed))
    resources = {part.target: part for part in parts[chain_count:]}
    left_out = sorted(_text(index).decode() for _ in range(dropped))
    assert len(resources) == part_count - chain_count
    assert stream.read() == index.read() == b""
    return Bundle(len(data), status, digest, origins, parts[:chain_count], resources, left_out)


def answer(body=b"", media="text/html", *fields, status=200):
    body = body.encode() if isinstance(body, str) else body
    lines = [f"HTTP/1.1 {status} -", f"Content-Type: {media}", f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, *fields, "", ""]).encode() + body


def redirect(status, location, *fields):
    return answer("Moved", "text/html", f"Location: {location}", *fields, status=status)


def request(target="/", *fields, view="page", body=None, token=None):
    lines = [f"{'GET' if body is None else 'POST'} {target} HTTP/1.1", "Host: localhost:8000"]
    lines += [f"Evenwire: {view} {token or secrets.token_hex(16)}"] if view else []
    lines += [] if body is None else [f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, *fields, "", body or ""]).encode()


@dataclass
class Pages(Upstream):
    """Serves `routes`, each a response or a function of the request. The rest is a 404."""

    routes: dict = field(default_factory=dict)

    def __post_init__(self):
        self.answer = self._route

    def _route(self, _, asked):
        found = self.routes.get(asked.split()[1].decode(), answer("<img src=no>", status=404))
        return found(asked) if callable(found) else found

    @property
    def targets(self):
        return [asked.split()[1].decode() for asked in self.requests]

    def asked_for(self, target):
        (found,) = (asked for asked in self.requests if asked.split()[1] == target.encode())
        return found

    def raw(self, asked, recipe="scan\n", room=60_000):
        trace = self.rig.control.crawl(
            self.service.name, asked, sample=True, recipe=recipe, room=room
        )
        return bytes.fromhex(trace["head"]) if trace["outcome"] == "ok" else trace["outcome"]

    def bundle(self, asked=None, recipe="scan\n", room=60_000):
        return read_bundle(self.raw(asked or request(), recipe, room))
