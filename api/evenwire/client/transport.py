"""Requests to the API: authentication, safe retries, errors and paging."""

import random
import re
import ssl
import time
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime
from pathlib import Path
from typing import IO, Any, TypeVar
from urllib.parse import quote

import httpx

from evenwire.client.base import Model
from evenwire.errors import ApiError, EvenwireError, UnreachableError

M = TypeVar("M", bound=Model)
Fields = Mapping[str, object]
Content = Callable[[], Iterable[bytes]]
"""Gives a request's body from its start, once for each try."""

_PAGE_ITEMS = 1000
_BLOCK_BYTES = 1 << 18
# The timeout must outlast a long poll, which the API answers within a minute.
_TIMEOUT = httpx.Timeout(120.0, connect=10.0)
_GATEWAY_ERRORS = (502, 503, 504)
_NEVER_PROXIED = dict.fromkeys(("all://127.0.0.1", "all://localhost", "all://[::1]"))
_HEADER_WORD = re.compile(r"[!-~]+")


def path_of(*parts: str) -> str:
    """Join path segments, escaped so that no ID can reach another route."""
    if not all(part.strip(".") for part in parts):
        raise EvenwireError("An ID is empty, or only dots.")
    return "/".join(quote(part, safe="") for part in parts)


def nested(fields: Fields, name: str, inner: Collection[str]) -> Fields:
    """Move the fields that `inner` names into an object of their own, under `name`."""
    outer = {key: value for key, value in fields.items() if key not in inner}
    return {**outer, name: {key: value for key, value in fields.items() if key in inner}}


def content_of(file: IO[bytes], on_progress: Callable[[int], None] | None) -> Content:
    """Stream a seekable file. `on_progress` gets the bytes sent so far."""
    start = file.tell()

    def blocks() -> Iterator[bytes]:
        file.seek(start)
        while block := file.read(_BLOCK_BYTES):
            yield block
            if on_progress:
                on_progress(file.tell() - start)

    return blocks


class Transport:
    def __init__(
        self, url: str, token: str, tenant_id: str | None, ca_file: Path | None, retry_s: float
    ) -> None:
        if not _HEADER_WORD.fullmatch(token):
            raise EvenwireError("The token is empty, or holds characters that no token has.")
        self._url = url
        self._retry_s = retry_s
        self._has_answered = False
        self.http = httpx.Client(
            base_url=_base_url(url),
            headers={"Authorization": f"Bearer {token}"},
            verify=_trust(ca_file),
            timeout=_TIMEOUT,
            mounts=_NEVER_PROXIED,
        )
        if tenant_id:
            self.act_for(tenant_id)

    def act_for(self, tenant_id: str) -> None:
        self.http.headers["Evenwire-Tenant"] = path_of(tenant_id)

    def call(self, model: type[M], method: str, path: str, **request: Any) -> M:
        return model.model_validate(self._json(method, path, **request))

    def pages(self, model: type[M], path: str, query: Fields | None = None) -> Iterator[M]:
        query = {**(query or {}), "limit": _PAGE_ITEMS}
        while True:
            page = self._json("GET", path, query=query)
            yield from map(model.model_validate, page["items"])
            if page["next_cursor"] is None:
                return
            query["cursor"] = page["next_cursor"]

    def download(self, file: IO[bytes], path: str, query: Fields | None = None) -> None:
        response = self.send("GET", path, query=query, stream=True)
        try:
            file.writelines(response.iter_bytes())
        except httpx.HTTPError as error:
            raise UnreachableError(f"The download from {self._url} broke off: {error}") from error
        finally:
            response.close()

    def _json(self, method: str, path: str, **request: Any) -> Any:
        response = self.send(method, path, **request)
        try:
            return response.json()
        except ValueError as error:
            raise EvenwireError(f"{self._url} does not answer like Evenwire's API.") from error

    def send(
        self,
        method: str,
        path: str,
        *,
        query: Fields | None = None,
        body: Fields | None = None,
        content: Content | None = None,
        stream: bool = False,
    ) -> httpx.Response:
        """Try until there is an answer. One Idempotency-Key makes every try one request."""
        headers = {"Idempotency-Key": str(uuid.uuid4())} if method == "POST" else {}
        if content:
            headers["Content-Type"] = "application/octet-stream"
        params = {k: _plain(v) for k, v in (query or {}).items() if v is not None}
        json = None if body is None else {k: _plain(v) for k, v in body.items()}
        patience = _Patience(self._retry_s)
        while True:
            data = content() if content else None
            request = self.http.build_request(
                method, path, params=params, json=json, content=data, headers=headers
            )
            if response := self._try(request, stream, patience):
                return response

    def _try(
        self, request: httpx.Request, stream: bool, patience: "_Patience"
    ) -> httpx.Response | None:
        try:
            response = self.http.send(request, stream=stream)
            if not response.is_success:
                response.read()
        except httpx.HTTPError as error:
            # Retry only a server that has answered before. Otherwise the URL is probably wrong.
            if self._has_answered and patience.pause():
                return None
            raise UnreachableError(f"Cannot reach the API at {self._url}: {error}") from error
        self._has_answered = True
        if response.is_success:
            return response
        retry_after = response.headers.get("Retry-After", "")
        passing = retry_after.isdecimal() or response.status_code in _GATEWAY_ERRORS
        if passing and patience.pause(int(retry_after) if retry_after.isdecimal() else 0):
            return None
        raise _api_error(response)


class Routes:
    def __init__(self, transport: Transport) -> None:
        self._api = transport


class _Patience:
    """Growing pauses between tries, for a limited time after the first failure."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._deadline: float | None = None
        self._next = 0.2

    def pause(self, at_least: float = 0.0) -> bool:
        """Sleep before another try, or return False if there is no time for one."""
        self._deadline = self._deadline or time.monotonic() + self._seconds
        pause = at_least + random.uniform(self._next / 2, self._next)
        if time.monotonic() + pause > self._deadline:
            return False
        self._next = min(2 * self._next, 3.0)
        time.sleep(pause)
        return True


def _api_error(response: httpx.Response) -> ApiError:
    if "problem+json" in response.headers.get("Content-Type", ""):
        problem = response.json()
        return ApiError(response.status_code, problem["code"], problem["detail"])
    detail = f"{response.url.netloc.decode()} answered {response.status_code}. Check the URL."
    return ApiError(response.status_code, "unexpected_answer", detail)


def _plain(value: object) -> Any:
    return value.isoformat() if isinstance(value, datetime) else value


def _base_url(url: str) -> httpx.URL:
    try:
        parsed = httpx.URL(f"{url.rstrip('/')}/v1/")
    except httpx.InvalidURL as error:
        raise EvenwireError(f"{url!r} is not a URL: {error}") from error
    if parsed.scheme not in ("http", "https") or not parsed.host:
        raise EvenwireError(f"{url!r} is not a URL like https://control.example.com:8470.")
    return parsed


def _trust(ca_file: Path | None) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise EvenwireError(f"Cannot read CA certificates from {ca_file}: {error}") from error
