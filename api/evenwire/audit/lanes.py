"""Lanes: ways to a site that have an observer on them, and carry one visit at a time."""

import configparser
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx

from evenwire.audit.site import Visit
from evenwire.demo.processes import Processes
from evenwire.errors import EvenwireError, UsageError
from evenwire.observer import Observer, StreamObserver
from evenwire_clustering.audit.recordings import Recording
from evenwire_host.core.programs import find_program

TOO_LARGE, TOO_SLOW = "too-large", "too-slow"

_PORTS = {"http": 80, "https": 443}
_TIMEOUT_S = 300.0
# A fetch has ended after this silence, which outlasts a last acknowledgement or a resent cell.
_QUIET_S = 0.05
# A session has ended when it has been silent for this many periods.
_QUIET_PERIODS = 1.5


@dataclass(frozen=True)
class Routes:
    direct: httpx.URL
    config: Path
    endpoint: str
    video_clock: bool


@dataclass(frozen=True)
class Seen:
    recording: Recording
    verdicts: list[tuple[str, str | None]]
    """Each request's name, and the kind of overrun that it met, if any."""


@dataclass(frozen=True)
class Lane:
    http: httpx.Client
    observer: Observer | StreamObserver
    server_name: str
    label: str

    def record(self, visit: Visit) -> Seen:
        shaped = isinstance(self.observer, Observer)
        verdicts = [(name, self._fetch(name)) for name in visit.requests]
        quiet = _QUIET_S + _QUIET_PERIODS * visit.period_s if shaped else 0.0
        return Seen(Recording.from_packets(visit.name, self.observer.take(quiet)), verdicts)

    def _fetch(self, name: str) -> str | None:
        path, ranged, byte_range = name.partition("#bytes=")
        headers = {"Range": f"bytes={byte_range}"} if ranged else {}
        extensions = {"sni_hostname": self.server_name}
        try:
            with self.http.stream(
                "GET", f"/{quote(path)}", headers=headers, extensions=extensions
            ) as response:
                for _ in response.iter_raw():
                    pass
        except httpx.HTTPError as error:
            raise EvenwireError(f"Fetching {name!r} {self.label} failed: {error}") from error
        cause: str | None = response.headers.get("X-Evenwire-Error")
        if response.is_success or cause in (TOO_LARGE, TOO_SLOW):
            return cause
        raise EvenwireError(
            f"Fetching {name!r} {self.label} got {response.status_code} "
            f"({cause or response.reason_phrase}). Is the folder what the site serves?"
        )


def direct_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise UsageError(f"--direct is not a URL: {error}") from error
    if url.scheme not in _PORTS or not url.host:
        raise UsageError("--direct must start with http:// or https://, and name a host.")
    return url


def config_endpoint(config: Path) -> str:
    settings = configparser.ConfigParser(interpolation=None, inline_comment_prefixes="#")
    try:
        settings.read_string("[client]\n" + config.read_text("utf-8-sig"))
        return settings.get("client", "endpoint")
    except (configparser.Error, UnicodeDecodeError):
        # The parser's own message is withheld, because it quotes a line that could be the key.
        raise EvenwireError(f"{config} is not a client config with an endpoint.") from None


@contextmanager
def direct_lane(routes: Routes) -> Iterator[Lane]:
    """The relay passes TLS through, so the certificate is checked against the URL's own host."""
    url = routes.direct
    with (
        StreamObserver(f"[{url.host}]:{url.port or _PORTS[url.scheme]}") as observer,
        _client(f"{url.scheme}://{observer.endpoint}{url.path}", url.netloc.decode()) as http,
    ):
        yield Lane(http, observer, url.host, f"directly from {url.host}")


@contextmanager
def shaped_lane(routes: Routes) -> Iterator[Lane]:
    with tempfile.TemporaryDirectory() as folder, Processes(Path(folder)) as processes:
        observer = processes.enter_context(Observer(routes.endpoint))
        command = [find_program("gpace"), "connect", "--config", str(routes.config.absolute())]
        command += ["--endpoint", observer.endpoint, "--listen", "127.0.0.1:0"]
        command += [] if routes.video_clock else ["--no-video-clock"]
        address = processes.start("gpace connect", command).ready_line().split()[-1]
        http = processes.enter_context(_client(f"http://{address}", address))
        observer.take(_QUIET_S)  # The handshake is no part of a visit.
        yield Lane(http, observer, routes.direct.host, "through the tunnel")


def _client(base_url: str, host: str) -> httpx.Client:
    """A connection for each request, so that no visit pays for another's TLS handshake."""
    return httpx.Client(
        base_url=base_url,
        headers={"Host": host},
        limits=httpx.Limits(max_keepalive_connections=0),
        verify=ssl.create_default_context(),
        timeout=_TIMEOUT_S,
        trust_env=False,
    )
