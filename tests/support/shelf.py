"""Releases for a host agent's parts to fetch, in place of a control plane."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path

from evenwire_host.control_link.releases import Site
from evenwire_host.core.workload import release_tag
from evenwire_host.guests.sites.building import Order


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Shelf:
    """`sent` lists the small files that it has given, and `starts` the large ones' offsets."""

    def __init__(self, folder: Path) -> None:
        self.blobs: dict[str, bytes] = {}
        self.sent: list[bytes] = []
        self.starts: list[int] = []
        self._folder = folder

    def order(self, files: Mapping[str, bytes], database: bytes, origins=()) -> Order:
        self.blobs |= {sha256(content): content for content in files.values()}
        lines = ({"path": p, "sha256": sha256(c), "size": len(c)} for p, c in sorted(files.items()))
        manifest = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
        self.blobs[name := sha256(manifest)] = manifest
        release = {"id": name, "manifest": name, "files": len(files), "total_bytes": 0}
        (path := self._folder / sha256(database)).write_bytes(database)
        tag = release_tag({"release": release, "schedules": path.name, "origins": origins})
        return Order(tag, release, origins, path)

    def stream(self, method, path, json=None, params=None) -> Iterator[bytes]:
        _, release, kind, *name = path.split("/")
        if kind == "manifest":
            yield self.blobs[release]
        elif name:
            self.starts.append(params["start"])
            content = self.blobs[name[0]]
            yield from (
                content[at:][: 1 << 20] for at in range(self.starts[-1], len(content), 1 << 20)
            )
        else:
            for each in reversed(json["sha256"]):
                self.sent.append(self.blobs[each])
                yield f"{each} {len(self.blobs[each])}\n".encode() + self.blobs[each]


def settle(site: Site, order: Order | None, used=(), now: float = 0.0) -> None:
    """Take steps until the site has nothing more to do, or has failed."""
    site.order = order
    site.step(lambda _: used, now)
    while site.due_in(now) <= 0:
        site.step(lambda _: used, now)
