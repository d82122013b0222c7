"""Clients of a shaped site, and what an observer counts of them."""

import itertools
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self
from urllib.parse import quote

import httpx

from evenwire.observer import Packet
from tests.support.servers import PATIENCE_S, wait_until

_HTTP = httpx.Client(trust_env=False, timeout=PATIENCE_S)


def names(site: Path) -> list[str]:
    return sorted(str(path.relative_to(site)) for path in site.rglob("*") if path.is_file())


def get(url: str, name: str, **options: object) -> httpx.Response:
    return _HTTP.get(f"{url}/{quote(name)}", **options)


def arrives(url: str, site: Path, name: str = "page-03.html", timeout: float = PATIENCE_S) -> bool:
    """Whether a file comes through byte for byte."""
    try:
        response = get(url, name, timeout=timeout)
    except httpx.TransportError:
        return False
    return response.status_code == 200 and response.content == (site / name).read_bytes()


def await_service(url: str, site: Path) -> None:
    wait_until(lambda: arrives(url, site, timeout=5), "the client to reconnect")


def cells(packets: Sequence[Packet], cell_size: int = 1232) -> tuple[int, int]:
    """The cells towards the host, and from it."""
    counts = Counter(packet.direction for packet in packets if packet.size == cell_size)
    return counts["in"], counts["out"]


class Load:
    """Clients that fetch `names` round and round. `accept` judges each body."""

    def __init__(
        self, url: str, names: Sequence[str], accept: Callable[[str, bytes], bool], clients: int = 4
    ) -> None:
        self.fetched: list[str] = []
        self.failures: list[tuple[str, object]] = []
        self._url, self._names, self._accept = url, itertools.cycle(names), accept
        self._round = len(names) + clients
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._fetch) for _ in range(clients)]

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def await_a_round(self) -> None:
        """Return once every name has been asked for again."""
        enough = len(self.fetched) + self._round
        wait_until(lambda: len(self.fetched) >= enough, "a round of fetches")

    def _fetch(self) -> None:
        while not self._stopping.is_set():
            name = next(self._names)
            try:
                response = get(self._url, name)
                if response.status_code != 200 or not self._accept(name, response.content):
                    self.failures.append((name, response.content[:200]))
            except httpx.TransportError as error:
                self.failures.append((name, error))
            self.fetched.append(name)


def load_on(url: str, site: Path) -> Load:
    return Load(url, names(site), lambda name, body: body == (site / name).read_bytes())
