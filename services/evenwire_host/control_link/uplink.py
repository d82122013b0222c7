"""The agent's calls to the control plane, one method for each route."""

import ipaddress
import json
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import httpx

from evenwire_host.core import storage, watchdog
from evenwire_host.core.errors import HostError
from evenwire_host.core.options import Options
from evenwire_host.core.protocol import (
    CrawlOrder,
    CrawlResult,
    Credential,
    DesiredState,
    Facts,
    HostStatus,
    KeyChanges,
    UsageRecord,
)

# The watch stream carries heartbeats, so a read that takes this long means a dead connection.
_TIMEOUT = httpx.Timeout(45.0, connect=5.0)
# A heartbeat that takes longer than this is stale, and would delay the next one.
_HEARTBEAT_TIMEOUT_S = 5.0
# The longest that a call can stall: the look-up, the connection, the write and a read can each time
# out.
_LONGEST_STALL_S = 180.0


class UplinkError(HostError):
    """A call to the control plane failed."""


class UnavailableError(UplinkError):
    """The control plane is out of reach, or busy. The same call may work later."""


class RejectedError(UplinkError):
    """The control plane refused a call."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(f"The control plane refused this host: {detail}")
        self.status = status


class Uplink:
    """Safe to share between threads. It keeps the host's credential in the state folder."""

    def __init__(self, options: Options) -> None:
        self._options = options
        self._path = options.state / "credential.json"
        self._credential: Credential | None = storage.read_json(self._path)
        self._named_at: dict[tuple[str, int], float] = {}
        """When a stream last said that this revision of a service's keys was the newest."""
        url = _checked_url(options)
        self._http = httpx.Client(
            base_url=url.join(f"{url.path.rstrip('/')}/v1/agent/"),
            verify=_trust(options.ca_file),
            timeout=_TIMEOUT,
            trust_env=not _is_loopback(url.host),
        )

    @property
    def host_id(self) -> str | None:
        return self._credential["host_id"] if self._credential else None

    def credential_age_s(self) -> float:
        return time.time() - self._path.stat().st_mtime

    def enrol(self, facts: Facts) -> None:
        body = {"name": self._options.name, "facts": facts}
        self._adopt(self.call("POST", "enrol", json=body, token=self._options.join_token))

    def rotate(self) -> None:
        self._adopt(self.call("POST", "credentials"))

    def put_facts(self, facts: Facts) -> None:
        self.call("PUT", "facts", json=facts)

    def watch(self, generation: int) -> Iterator[DesiredState]:
        """Yield the current desired state, then each new one, until the connection ends."""
        named: set[tuple[str, int]] = set()
        with self.open("GET", "watch", params={"generation": generation}) as response:
            for line in _lines(response):
                event = json.loads(line)
                if event["type"] == "state":
                    newest = {(s["id"], s["keys_revision"]) for s in event["state"]["services"]}
                    for outdated in named - newest:
                        del self._named_at[outdated]
                    named = newest
                self._named_at.update(dict.fromkeys(named, time.monotonic()))
                if event["type"] == "state":
                    yield event["state"]

    def download_schedules(self, checksum: str, write: Callable[[bytes], None]) -> None:
        for chunk in self.stream("GET", f"schedules/{checksum}"):
            write(chunk)

    def key_changes(self, service_id: str, since: int) -> KeyChanges:
        path = f"services/{service_id}/keys"
        return cast(KeyChanges, self.call("GET", path, params={"since": since}))

    def tell_keys(self, service_id: str, revision: int, key_ids: list[str]) -> None:
        named_at = self._named_at.get((service_id, revision))
        silent_s = None if named_at is None else time.monotonic() - named_at
        body = {"revision": revision, "key_ids": key_ids, "silent_s": silent_s}
        self.call("PUT", f"services/{service_id}/keys", json=body)

    def heartbeat(self) -> None:
        self.call("POST", "heartbeat", timeout=_HEARTBEAT_TIMEOUT_S)

    def put_status(self, status: HostStatus) -> None:
        self.call("PUT", "status", json=status)

    def report_usage(self, records: list[UsageRecord], complete_before: str | None) -> None:
        self.call("POST", "usage", json={"records": records, "complete_before": complete_before})

    def crawl_order(self, crawl_id: str) -> CrawlOrder:
        return cast(CrawlOrder, self.call("GET", f"crawls/{crawl_id}"))

    def put_crawl(self, crawl_id: str, result: CrawlResult) -> None:
        self.call("PUT", f"crawls/{crawl_id}", json=result)

    def _adopt(self, credential: Credential) -> None:
        # The first use of a new credential revokes the old one, so save it before using it.
        storage.write_json(self._path, credential)
        self._credential = credential

    def call(self, method: str, path: str, **arguments: Any) -> Any:
        with self.open(method, path, **arguments) as response:
            body = response.read()
            return json.loads(body) if body else None

    def stream(self, method: str, path: str, **arguments: Any) -> Iterator[bytes]:
        """Yield an answer's body as it comes."""
        with ExitStack() as on_exit:
            with watchdog.waiting(_LONGEST_STALL_S):
                response = on_exit.enter_context(self._exchange(method, path, **arguments))
            # No wait spans a yield, because the caller may drop this generator at any time.
            chunks = response.iter_bytes()
            while True:
                with watchdog.waiting(_LONGEST_STALL_S):
                    chunk = next(chunks, None)
                if chunk is None:
                    return
                yield chunk

    @contextmanager
    def open(self, method: str, path: str, **arguments: Any) -> Iterator[httpx.Response]:
        with (
            watchdog.waiting(_LONGEST_STALL_S),
            self._exchange(method, path, **arguments) as response,
        ):
            yield response

    @contextmanager
    def _exchange(
        self, method: str, path: str, token: str | None = None, **arguments: Any
    ) -> Iterator[httpx.Response]:
        credential = self._credential
        bearer = token or (credential["token"] if credential else "")
        headers = {"Authorization": f"Bearer {bearer}"}
        url = self._options.url
        try:
            with self._http.stream(method, path, headers=headers, **arguments) as response:
                if response.status_code == 401 and credential is not self._credential:
                    raise UnavailableError("The credential was rotated during a call.")
                _check(response)
                yield response
        except httpx.LocalProtocolError:
            # httpx's own message would quote the header, which holds the token.
            raise UplinkError("The token holds characters that no token has.") from None
        except httpx.HTTPError as error:
            raise UnavailableError(f"Cannot reach the control plane at {url}: {error}") from error
        except json.JSONDecodeError as error:
            raise UnavailableError(f"{url} does not answer like a control plane.") from error


def _chunks(response: httpx.Response) -> Iterator[bytes]:
    for chunk in response.iter_bytes():
        watchdog.progressed()
        yield chunk


def _lines(response: httpx.Response) -> Iterator[bytes]:
    """Whole lines only: a connection that breaks may leave half of one."""
    pending = b""
    for chunk in _chunks(response):
        *lines, pending = (pending + chunk).split(b"\n")
        yield from filter(None, lines)


def _check(response: httpx.Response) -> None:
    if response.is_success:
        return
    response.read()
    detail = f"{response.status_code} {response.reason_phrase}."
    if "problem+json" in response.headers.get("content-type", ""):
        detail = response.json()["detail"]
    if response.status_code == 429 or response.is_server_error:
        raise UnavailableError(f"The control plane is not available: {detail}")
    raise RejectedError(response.status_code, detail)


def _checked_url(options: Options) -> httpx.URL:
    try:
        url = httpx.URL(options.url)
    except httpx.InvalidURL as error:
        raise HostError(f"{options.url!r} is not a URL: {error}") from error
    if url.scheme not in ("http", "https") or not url.host:
        raise HostError(f"{options.url!r} is not a URL like https://control.example.com:8470.")
    if url.scheme == "http" and not (options.allow_http or _is_loopback(url.host)):
        raise HostError(
            f"Client keys would cross the network to {url.host} in the clear. "
            "Use an https URL, or --allow-http on a network that is already encrypted."
        )
    return url


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _trust(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise HostError(f"Cannot read CA certificates from {ca_file}: {error}") from error
