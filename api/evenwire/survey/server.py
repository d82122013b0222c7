"""GET requests to the one server that is being crawled, within limits of rate, bytes and time."""

import re
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path

import httpx

from evenwire.errors import EvenwireError
from evenwire_clustering.core import limits
from evenwire_clustering.corpus.sites.answers import Answer, is_packable
from evenwire_clustering.errors import quoted

_PATIENCE_S = 60
_PAUSES_S = (0.5, 4.0)
_BUSY = (429, 502, 503, 504)
_LARGEST_READ_DOWNLOAD = 1 << 20
_MAX_HEADERS_BYTES = 1 << 16
_FIELD = re.compile(r"([\w!#$%&'*+.^`|~-]+):[ \t]*([ -~]*)", re.ASCII)
_BY_READER = re.compile(r"cookie|authorization|\*", re.IGNORECASE)
# Servers that tell robots from people must answer as they do for readers.
_BROWSER_FIELDS = {"User-Agent": "Mozilla/5.0 (compatible; Evenwire)", "Accept": "text/html,*/*"}


def read_headers(path: Path) -> dict[str, str]:
    """Read `Name: value` lines. Errors never quote them, because they hold secrets."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MAX_HEADERS_BYTES + 1)
    except OSError as error:
        raise EvenwireError(f"Cannot read the headers in {path}: {error.strerror}.") from error
    if len(text) > _MAX_HEADERS_BYTES:
        raise EvenwireError(f"{path} has over 64 KiB of headers. Check that it is the right file.")
    headers = httpx.Headers()
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        if not (field := _FIELD.fullmatch(line)):
            raise EvenwireError(f"Line {number} of {path} is not a header such as Cookie: a=b.")
        name, value = field.groups()
        separator = "; " if name.lower() == "cookie" else ", "
        headers[name] = separator.join(filter(None, [headers.get(name), value]))
    return dict(headers)


class Server:
    """It keeps no cookie that the server sets, so that no answer depends on earlier requests."""

    def __init__(
        self, client: httpx.Client, origin: str, headers: Mapping[str, str], rate: float
    ) -> None:
        self._client = client
        self._origin = origin
        self._headers = headers
        self._spacing_s = 1 / rate
        self._next_at = time.monotonic()
        self._deadline = self._next_at + limits.MAX_CRAWL_SECONDS
        self._bytes = 0

    def fetch(self, target: str) -> Answer:
        return self._fetch(target, self._headers)

    def fetch_as_stranger(self, target: str) -> Answer:
        """`Host` picks the site and not the reader, so it is still sent."""
        return self._fetch(target, {k: v for k, v in self._headers.items() if k == "host"})

    def _fetch(self, target: str, headers: Mapping[str, str]) -> Answer:
        """A server that is busy, or drops the connection, is asked again after a pause."""
        try:
            for pause_s in _PAUSES_S:
                with suppress(httpx.ReadError, httpx.RemoteProtocolError):
                    if (answer := self._get(target, headers)).status not in _BUSY:
                        return answer
                self._next_at += pause_s
            return self._get(target, headers)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise EvenwireError(
                f"Cannot fetch {quoted(self._origin + target, 200)}: {str(error) or 'no answer'}. "
                "Check that the server runs, or leave the target out with --exclude."
            ) from error

    def _get(self, target: str, headers: Mapping[str, str]) -> Answer:
        time.sleep(max(0, self._next_at - time.monotonic()))
        self._next_at = time.monotonic() + self._spacing_s
        with self._client.stream("GET", self._origin + target, headers=headers) as response:
            return self._answer(response)

    def _answer(self, response: httpx.Response) -> Answer:
        fields = response.headers
        media_type = fields.get("content-type", "").partition(";")[0].strip().lower()
        size, body = self._read(response, media_type)
        return Answer(
            response.status_code,
            media_type,
            size,
            lambda: body,
            location=fields.get("location", "") if response.has_redirect_location else "",
            private=_is_private(fields),
            robots=fields.get("x-robots-tag", ""),
        )

    def _read(self, response: httpx.Response, media_type: str) -> tuple[int, bytes]:
        """Return a body's size, and the body unless it is large. Streams of events never end."""
        stated = response.headers.get("content-length", "")
        most = limits.MAX_BODY_BYTES if is_packable(media_type) else _LARGEST_READ_DOWNLOAD
        if stated.isdecimal() and int(stated) > most:
            return int(stated), b""
        if media_type in ("text/event-stream", "multipart/x-mixed-replace"):
            return 0, b""
        size, chunks = 0, []
        for chunk in response.iter_bytes():
            size += len(chunk)
            self._spend(len(chunk))
            chunks += [chunk] if size <= limits.MAX_BODY_BYTES else []
        self._spend(0)
        return size, b"".join(chunks) if size <= limits.MAX_BODY_BYTES else b""

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > limits.MAX_CRAWL_BYTES or time.monotonic() > self._deadline:
            raise EvenwireError(
                "A crawl may read 64 GiB and take 12 hours, and this one has not ended. "
                "Leave part of the site out with --exclude, or raise --rate."
            )


def _is_private(fields: httpx.Headers) -> bool:
    """Applications often put `Vary: Cookie` on everything, even what they call public."""
    caching = fields.get("cache-control", "").lower()
    varies = bool(_BY_READER.search(fields.get("vary", ""))) and "public" not in caching
    return varies or "private" in caching or "no-store" in caching


@contextmanager
def open_server(origin: str, headers: Mapping[str, str], rate: float) -> Iterator[Server]:
    """No proxy is used, so the tenant's credentials reach only the server that they named."""
    with httpx.Client(
        headers=_BROWSER_FIELDS | {"Accept-Encoding": "identity"},
        cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        timeout=_PATIENCE_S,
        verify=ssl.create_default_context(),
        trust_env=False,
    ) as client:
        yield Server(client, origin, headers, rate)
