"""Keystone tokens, which stand for the tenant that has their project's ID.

Anyone can send a token, so a check holds no thread, and only a few new tokens may wait for one.
They are not counted by address, because behind a proxy one stranger would then lock out everyone.
"""

import asyncio
import logging
import os
import socket
import ssl

import httpx
from pydantic import AwareDatetime, BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool

from evenwire_control.access import tokens
from evenwire_control.access.tokens import Caller
from evenwire_control.core.errors import Code, ControlError, SetupError
from evenwire_control.core.fields import Id
from evenwire_control.core.plane import ControlPlane
from evenwire_control.tenants import tenants

_ROLES_THAT_MAY_ACT = {"member", "admin"}
_TIMEOUT_S = 5
CHECKS_AT_ONCE = 16
NEW_TOKENS_AT_ONCE = 64
_MOST_REMEMBERED = 50_000

log = logging.getLogger(__name__)


class _Reference(BaseModel):
    id: Id


class _Role(BaseModel):
    name: str


class _Token(BaseModel):
    user: _Reference
    project: _Reference | None = None
    roles: list[_Role] = []
    expires_at: AwareDatetime


class _Answer(BaseModel):
    token: _Token


class Keystone:
    def __init__(self, plane: ControlPlane, url: str) -> None:
        self._plane = plane
        self._url = f"{url.rstrip('/').removesuffix('/v3')}/v3/auth/tokens?nocatalog"
        self._client = httpx.AsyncClient(timeout=_TIMEOUT_S, verify=_trust(plane))
        self._accepted: dict[str, None] = {}
        """Digests of tokens that Keystone has accepted before, oldest first."""
        self._slots = {known: asyncio.Semaphore(CHECKS_AT_ONCE // 2) for known in (True, False)}
        self._new_tokens = 0

    async def identify(self, secret: str) -> Caller | None:
        token = await self._check(secret)
        if token is None:
            return None
        if token.project is None or _ROLES_THAT_MAY_ACT.isdisjoint(one.name for one in token.roles):
            raise ControlError(
                Code.FORBIDDEN, "A Keystone token needs the member role on a project."
            )
        return await run_in_threadpool(self._caller, token.project.id, token)

    async def _check(self, secret: str) -> _Token | None:
        """A token that was good before has slots of its own, so strangers cannot lock it out."""
        digest = tokens.digest(secret)
        if digest in self._accepted:
            token = await self._validate(secret, self._slots[True])
        elif self._new_tokens >= NEW_TOKENS_AT_ONCE:
            raise ControlError(
                Code.RATE_LIMITED, "Too many new tokens are waiting for Keystone. Try again."
            )
        else:
            self._new_tokens += 1
            try:
                token = await self._validate(secret, self._slots[False])
            finally:
                self._new_tokens -= 1
        self._accepted.pop(digest, None)
        if token is not None:
            self._accepted[digest] = None
        if len(self._accepted) > _MOST_REMEMBERED:
            del self._accepted[next(iter(self._accepted))]
        return token

    def _caller(self, project_id: str, token: _Token) -> Caller:
        with self._plane.read() as scope:
            return tenants.keystone_caller(scope, project_id, token.user.id, token.expires_at)

    async def _validate(self, secret: str, slot: asyncio.Semaphore) -> _Token | None:
        """A token may validate itself, so the control plane needs no account in Keystone."""
        headers = {"X-Auth-Token": secret, "X-Subject-Token": secret}
        try:
            async with asyncio.timeout(2 * _TIMEOUT_S), slot:
                answer = await self._client.get(self._url, headers=headers)
            if answer.status_code in (400, 401, 403, 404):
                return None
            return _Answer.model_validate_json(answer.raise_for_status().content).token
        except (httpx.HTTPError, ValidationError, TimeoutError) as error:
            detail = f"Keystone could not check the token: {_cause(error)}."
            log.warning(detail)
            raise ControlError(Code.UNAVAILABLE, detail) from None


def _trust(plane: ControlPlane) -> ssl.SSLContext:
    ca_file = plane.config.keystone_ca_file
    try:
        return ssl.create_default_context(cafile=ca_file)
    except OSError as error:
        raise SetupError(
            f"EVENWIRE_KEYSTONE_CA_FILE: cannot read certificates from {ca_file}: {error.strerror}."
        ) from None


def _cause(error: BaseException) -> str:
    """Anyone may read this, so it has neither Keystone's address nor its answer."""
    if isinstance(error, httpx.TimeoutException | TimeoutError):
        return "it did not answer in time"
    if isinstance(error, httpx.HTTPStatusError):
        return f"it answered {error.response.status_code}"
    if isinstance(error, ValidationError):
        return "its answer was not a token's description. Check EVENWIRE_KEYSTONE_URL"
    while deeper := error.__cause__ or error.__context__:
        error = deeper
        if isinstance(error, ssl.SSLCertVerificationError):
            reason = error.verify_message.partition(",")[0]
            return (
                f"its certificate is not trusted ({reason}). For a private CA, the operator must "
                "set EVENWIRE_KEYSTONE_CA_FILE"
            )
        if isinstance(error, ssl.SSLError):
            return f"the TLS handshake failed ({error.reason})"
        if isinstance(error, socket.gaierror):
            return "its name does not resolve"
        if isinstance(error, OSError) and error.errno:
            return f"the connection failed ({os.strerror(error.errno)})"
    return "the connection failed"
