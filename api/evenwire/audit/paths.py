"""Paths to a site that have an observer on them. Each has a new local address."""

import configparser
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evenwire.demo.processes import Processes
from evenwire.errors import EvenwireError
from evenwire.observer import Observer, Packet, StreamObserver
from evenwire_host.core.programs import find_program

QUIET_S = 0.05
"""An exchange has ended after this silence, which outlasts a last acknowledgement or a resend."""


@dataclass(frozen=True)
class Watched:
    address: str
    observer: Observer | StreamObserver
    handshake: list[Packet]

    @property
    def url(self) -> str:
        return f"http://{self.address}"


@contextmanager
def through_tunnel(config: Path, endpoint: str, *options: str) -> Iterator[Watched]:
    """A `gpace connect` of its own, which holds no shell yet."""
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        observer = processes.enter_context(Observer(endpoint))
        command = [find_program("gpace"), "connect", "--config", str(config.absolute())]
        command += ["--endpoint", observer.endpoint, "--listen", "127.0.0.1:0", *options]
        address = processes.start("gpace connect", command).ready_line().split()[-1]
        yield Watched(address, observer, observer.take(QUIET_S))


@contextmanager
def straight_to(server: str) -> Iterator[Watched]:
    with StreamObserver(server) as observer:
        yield Watched(observer.endpoint, observer, [])


def config_endpoint(config: Path) -> str:
    settings = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#")
    try:
        settings.read_string("[client]\n" + config.read_text("utf-8-sig"))
        return settings.get("client", "endpoint")
    except (configparser.Error, UnicodeDecodeError):
        # The parser's own message is withheld, because it quotes a line that could be the key.
        raise EvenwireError(f"{config} is not a client config with an endpoint.") from None
