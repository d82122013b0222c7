"""Lanes: clients that fetch single files and play titles, one visit at a time, while watched."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from evenwire.audit.paths import QUIET_S, through_tunnel
from evenwire.audit.site import Visit
from evenwire.errors import EvenwireError, UsageError
from evenwire.observer import Observer, StreamObserver
from evenwire_clustering.audit.recordings import Recording
from evenwire_clustering.core.names import target_of

TOO_LARGE, TOO_SLOW = "too-large", "too-slow"

_PORTS = {"http": 80, "https": 443}
_TIMEOUT_S = 300.0
# A session has ended when it has been silent for this many periods.
_QUIET_PERIODS = 1.5


@dataclass(frozen=True)
class Routes:
    direct: httpx.URL
    config: Path
    endpoint: str
    video_clock: bool
    headers: Mapping[str, str]
    """What a reader needs to be let in, such as a cookie."""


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
        verdicts = [(name, self._fetch(name, visit.has_keys)) for name in visit.requests]
        quiet = QUIET_S + _QUIET_PERIODS * visit.period_s if shaped else 0.0
        return Seen(Recording.from_packets(visit.name, self.observer.take(quiet)), verdicts)

    def _fetch(self, name: str, has_keys: bool) -> str | None:
        path, ranged, byte_range = name.partition("#bytes=")
        headers = {"Range": f"bytes={byte_range}"} if ranged else {}
        extensions = {"sni_hostname": self.server_name}
        try:
            with self.http.stream(
                "GET", target_of(path, has_keys=has_keys), headers=headers, extensions=extensions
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
            f"({cause or response.reason_phrase}). Is that what the site serves?"
        )


def direct_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise UsageError(f"--direct is not a URL: {error}") from error
    if url.scheme not in _PORTS or not url.host:
        raise UsageError("--direct must start with http:// or https://, and name a host.")
    return url


@contextmanager
def direct_lane(routes: Routes) -> Iterator[Lane]:
    """The relay passes TLS through, so the certificate is checked against the URL's own host."""
    url = routes.direct
    host = routes.headers.get("host", url.netloc.decode())
    with StreamObserver(f"[{url.host}]:{url.port or _PORTS[url.scheme]}") as observer:
        http = _client(f"{url.scheme}://{observer.endpoint}{url.path}", host, routes.headers)
        yield Lane(http, observer, url.host, f"directly from {url.host}")


@contextmanager
def shaped_lane(routes: Routes) -> Iterator[Lane]:
    options = [] if routes.video_clock else ["--no-video-clock"]
    with through_tunnel(routes.config, routes.endpoint, *options) as path:
        http = _client(path.url, path.address, routes.headers)
        yield Lane(http, path.observer, routes.direct.host, "through the tunnel")


def _client(base_url: str, host: str, headers: Mapping[str, str]) -> httpx.Client:
    """A connection for each request, so that no visit pays for another's TLS handshake.

    Do not close it. It keeps no connection, and a thread whose socket is closed under it may wait
    out the whole timeout. A fetch ends when the far end of its lane does.
    """
    return httpx.Client(
        base_url=base_url,
        headers={**headers, "host": host},
        limits=httpx.Limits(max_keepalive_connections=0),
        verify=ssl.create_default_context(),
        timeout=_TIMEOUT_S,
        trust_env=False,
    )
