"""Keystone tokens, which stand for the tenant that has their project's ID."""

import httpx
from pydantic import AwareDatetime, BaseModel, ValidationError

from evenwire_control import tenants
from evenwire_control.errors import Code, ControlError
from evenwire_control.fields import Id
from evenwire_control.plane import ControlPlane
from evenwire_control.tokens import Caller

_ROLES_THAT_MAY_ACT = {"member", "admin"}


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
        self._client = httpx.Client(timeout=5)

    def identify(self, secret: str) -> Caller | None:
        token = self._validate(secret)
        if token is None:
            return None
        if token.project is None or _ROLES_THAT_MAY_ACT.isdisjoint(one.name for one in token.roles):
            raise ControlError(
                Code.FORBIDDEN, "A Keystone token needs the member role on a project."
            )
        with self._plane.read() as scope:
            return tenants.keystone_caller(scope, token.project.id, token.user.id, token.expires_at)

    def _validate(self, secret: str) -> _Token | None:
        """A token may validate itself, so the control plane needs no account in Keystone."""
        try:
            answer = self._client.get(
                self._url, headers={"X-Auth-Token": secret, "X-Subject-Token": secret}
            )
            if answer.status_code in (400, 401, 403, 404):
                return None
            return _Answer.model_validate_json(answer.raise_for_status().content).token
        except (httpx.HTTPError, ValidationError):
            raise ControlError(Code.UNAVAILABLE, "Keystone could not check the token.") from None
