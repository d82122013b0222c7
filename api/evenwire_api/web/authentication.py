"""From a bearer token to its caller, usually without a query."""

import re
import time

from anyio import CapacityLimiter, to_thread

from evenwire_api.web.hub import Hub
from evenwire_api.web.keystone import Keystone
from evenwire_control.access import tokens
from evenwire_control.access.tokens import Caller
from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.plane import ControlPlane

# A revocation empties the cache of every process at once. This bounds the delay if it was Keystone
# that revoked the token.
_REMEMBER_S = 30
_MOST_REMEMBERED = 50_000
_LOOKUP_THREADS = 4
_BEARER = re.compile(r"bearer +([A-Za-z0-9._~+/=%-]{1,2048})", re.IGNORECASE | re.ASCII)


class Authenticator:
    def __init__(self, plane: ControlPlane, hub: Hub) -> None:
        self._plane = plane
        url = plane.config.keystone_url
        self._keystone = Keystone(plane, url) if url else None
        self._remembered: dict[str, tuple[Caller, float]] = {}
        # Unknown tokens come before any rate limit, so they must not take the requests' threads.
        self._lookups = CapacityLimiter(_LOOKUP_THREADS)
        hub.listen(tokens.TOPIC, self._forget)

    async def caller(self, authorization: str) -> Caller:
        bearer = _BEARER.fullmatch(authorization)
        if bearer is None:
            raise ControlError(Code.UNAUTHENTICATED, "Send a token: Authorization: Bearer TOKEN.")
        caller = await self._recall(bearer[1])
        if caller is None:
            raise ControlError(Code.UNAUTHENTICATED, "The token is unknown, or has been revoked.")
        if caller.expires_at is not None and caller.expires_at <= clock.now():
            raise ControlError(Code.UNAUTHENTICATED, "The token has expired. Get a new one.")
        return caller

    async def _recall(self, secret: str) -> Caller | None:
        # A revocation replaces the cache. Taking it before the lookup means that an answer which
        # the revocation has outdated is stored in the old cache, where nobody reads it.
        remembered, digest = self._remembered, tokens.digest(secret)
        caller, until = remembered.get(digest, (None, 0.0))
        if until > time.monotonic():
            return caller
        caller = await self._identify(secret)
        if len(remembered) >= _MOST_REMEMBERED:
            self._forget()
        if caller is not None:
            remembered[digest] = (caller, time.monotonic() + _REMEMBER_S)
        return caller

    async def _identify(self, secret: str) -> Caller | None:
        if secret.startswith(tokens.PREFIX):
            database = self._plane.database
            return await to_thread.run_sync(
                tokens.identify, database, secret, limiter=self._lookups
            )
        return await self._keystone.identify(secret) if self._keystone else None

    def _forget(self) -> None:
        self._remembered = {}
