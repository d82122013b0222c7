"""What every request passes through.

A caller is known before routing, so a stranger's body is never read, and no route can forget to
ask. A log line has the operation's name but never the URL, which may hold an object's name.
"""

import logging
import time

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from evenwire_api.web import limits, problems
from evenwire_api.web.authentication import Authenticator
from evenwire_api.web.metrics import Metrics
from evenwire_control.core.errors import Code

_SAFE_HEADERS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]

log = logging.getLogger(__name__)


class Entrance:
    def __init__(self, app: ASGIApp, authenticator: Authenticator, metrics: Metrics) -> None:
        self._app = app
        self._authenticator = authenticator
        self._metrics = metrics
        self._rates = limits.RateLimiter()
        self._queues = limits.TenantQueues()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, answered = time.perf_counter(), False

        async def observing(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                message["headers"] = [*message["headers"], *_SAFE_HEADERS]
                self._observe(scope, message["status"], time.perf_counter() - began)
            await send(message)

        try:
            receive = await self._admit(scope, receive)
            async with self._queues.of(scope.get("caller"), scope["method"], scope["path"]):
                await self._app(scope, receive, observing)
        except ClientDisconnect:
            log.info("A client left during its request.")
        except Exception as error:
            answer = _answer(error)
            # Once a response has begun, no error can be sent, and the connection is closed instead.
            if not answered:
                await answer(scope, receive, observing)

    async def _admit(self, scope: Scope, receive: Receive) -> Receive:
        if not scope["path"].startswith("/v1"):
            return receive
        headers = Headers(scope=scope)
        caller = scope["caller"] = await self._authenticator.caller(
            headers.get("authorization", "")
        )
        self._rates.admit(caller)
        limit = limits.largest_body(caller, scope["method"], scope["path"])
        return limits.bounded(receive, headers.get("content-length"), limit)

    def _observe(self, scope: Scope, status: int, seconds: float) -> None:
        operation = getattr(scope.get("route"), "name", "none")
        self._metrics.requests.labels(operation, status).inc()
        self._metrics.latency.labels(operation).observe(seconds)
        quiet = (scope["method"] == "GET" or operation == "sync_gateway") and status < 400
        if log.isEnabledFor(level := logging.DEBUG if quiet else logging.INFO):
            caller = scope["caller"].id if "caller" in scope else None
            fields = {"operation": operation, "status": status, "caller": caller}
            log.log(level, "request", extra={"fields": fields | {"ms": round(seconds * 1000, 1)}})


def _answer(error: Exception) -> Response:
    if isinstance(error, limits.RateLimited):
        return problems.problem(error.code, error.detail, {"Retry-After": str(error.wait_s)})
    if answer := problems.explain(error):
        return answer
    log.error("A request hit a bug.", exc_info=error)
    return problems.problem(Code.INTERNAL, "The request hit a bug. The operator's log has it.")
