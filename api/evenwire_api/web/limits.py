"""How large a request may be, and how often one may come."""

import asyncio
import re
import time
from collections import defaultdict
from contextlib import AbstractAsyncContextManager, nullcontext
from math import ceil

from starlette.exceptions import HTTPException
from starlette.types import Message, Receive

from evenwire_control.access.tokens import Caller, Role
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.store.specs import LARGEST_FILE, PACK_BYTES

MIB = 1 << 20
UPLOAD_BYTES = 2048 * MIB
HOST_BYTES = 64 * MIB
GATEWAY_BYTES = 8 * MIB
JSON_BYTES = 1 * MIB
HOST_REQUESTS_PER_MINUTE = 60_000
AT_ONCE = 2

_UPLOADS = ("/v1/corpora", "/v1/profiles/upload", "/v1/audits/upload")
_BATCHES = "/v1/blobs"
_ONE_FILE = re.compile(r"/v1/blobs/[^/]+")
_MAY_UPLOAD = (Role.OPERATOR, Role.TENANT, Role.DEPLOY)


class RateLimited(ControlError):
    def __init__(self, per_minute: int, wait_s: int) -> None:
        detail = f"Over the limit of {per_minute:,} requests a minute. Wait {wait_s} s."
        super().__init__(Code.RATE_LIMITED, detail)
        self.wait_s = wait_s


class RateLimiter:
    """A token bucket for each tenant, host and gateway token, which holds a minute's requests."""

    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def admit(self, caller: Caller) -> None:
        holder = caller.id if caller.role is Role.GATEWAY else caller.tenant_id or caller.host_id
        if holder is None:
            return
        per_minute = caller.requests_per_minute or HOST_REQUESTS_PER_MINUTE
        now = time.monotonic()
        left, then = self._buckets.get(holder, (per_minute, now))
        left = min(per_minute, left + (now - then) * per_minute / 60)
        if left < 1:
            raise RateLimited(per_minute, ceil((1 - left) * 60 / per_minute))
        self._buckets[holder] = (left - 1, now)


class TenantQueues:
    """Queues a tenant's changes, and its uploads, beyond `AT_ONCE` of each.

    They wait here, where they hold no database connection and no disk that others need.
    """

    def __init__(self) -> None:
        self._queues: dict[tuple[str, bool], asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(AT_ONCE)
        )

    def of(
        self, caller: Caller | None, method: str, path: str
    ) -> AbstractAsyncContextManager[None]:
        if caller is None or caller.tenant_id is None or method == "GET":
            return nullcontext()
        return self._queues[caller.tenant_id, _upload_limit(method, path) is not None]


def largest_body(caller: Caller, method: str, path: str) -> int:
    if caller.role is Role.HOST:
        return HOST_BYTES
    if caller.role is Role.GATEWAY:
        return GATEWAY_BYTES
    limit = _upload_limit(method, path) if caller.role in _MAY_UPLOAD else None
    return limit or JSON_BYTES


def _upload_limit(method: str, path: str) -> int | None:
    if method == "POST" and path in _UPLOADS:
        return UPLOAD_BYTES
    if method == "POST" and path == _BATCHES:
        return PACK_BYTES
    return LARGEST_FILE if method == "PUT" and _ONE_FILE.fullmatch(path) else None


def bounded(receive: Receive, declared: str | None, limit: int) -> Receive:
    """Refuse a body past `limit`: at once if its length is declared, or else as it arrives."""
    detail = f"The body is over this route's limit of {limit // MIB:,} MiB."
    if declared is not None and int(declared) > limit:
        raise ControlError(Code.TOO_LARGE, detail)
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            # FastAPI turns any other error from here into a 400.
            raise HTTPException(413, detail)
        return message

    return counting
