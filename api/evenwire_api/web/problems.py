"""Every failure as an RFC 9457 problem."""

import json
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sqlalchemy import exc
from sqlalchemy.orm.exc import StaleDataError
from starlette.exceptions import HTTPException

from evenwire_control.core import outages
from evenwire_control.core.errors import Code, ControlError

MEDIA_TYPE = "application/problem+json"

_STATUS = {
    Code.BAD_REQUEST: 400,
    Code.TENANT_REQUIRED: 400,
    Code.UNAUTHENTICATED: 401,
    Code.FORBIDDEN: 403,
    Code.QUOTA_EXCEEDED: 403,
    Code.NOT_FOUND: 404,
    Code.METHOD_NOT_ALLOWED: 405,
    Code.TOO_LARGE: 413,
    Code.INVALID: 422,
    Code.HASH_MISMATCH: 422,
    Code.IDEMPOTENCY_KEY_REUSED: 422,
    Code.RATE_LIMITED: 429,
    Code.INTERNAL: 500,
    Code.UNAVAILABLE: 503,
    Code.DISK_FULL: 507,
}
_CODE_OF_STATUS = {404: Code.NOT_FOUND, 405: Code.METHOD_NOT_ALLOWED, 413: Code.TOO_LARGE}
_HEADERS = {
    Code.UNAUTHENTICATED: {"WWW-Authenticate": "Bearer"},
    Code.RATE_LIMITED: {"Retry-After": "1"},
    Code.UNAVAILABLE: {"Retry-After": "1"},
}
_UNREADABLE_BODY: dict[type, str] = {
    RecursionError: "The body is nested too deeply.",
    UnicodeDecodeError: "The body is not UTF-8.",
}
_MISTAKES_NAMED = 5


def problem(code: Code, detail: str, headers: dict[str, str] | None = None) -> Response:
    status = _STATUS.get(code, 409)
    body = {
        "type": f"urn:evenwire:error:{code}",
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": detail,
        "code": code,
    }
    return Response(json.dumps(body), status, _HEADERS.get(code, {}) | (headers or {}), MEDIA_TYPE)


def explain(error: Exception) -> Response | None:
    """Return the answer to an expected failure, or None for a bug."""
    if isinstance(error, ControlError):
        return problem(error.code, error.detail)
    if isinstance(error, exc.IntegrityError | StaleDataError):
        return problem(Code.CONFLICT, "Another request changed the same thing. Try again.")
    if isinstance(error, outages.DATABASE_DOWN):
        return explain(outages.explain(error))
    return None


def install(app: FastAPI) -> None:
    """Replace FastAPI's own error bodies. The gate answers every other failure."""

    @app.exception_handler(RequestValidationError)
    async def invalid(_request: Request, error: RequestValidationError) -> Response:
        mistakes = error.errors()[:_MISTAKES_NAMED]
        if mistakes[0]["type"] == "json_invalid":
            return problem(
                Code.BAD_REQUEST, f"The body is not JSON: {mistakes[0]['ctx']['error']}."
            )
        if isinstance(error.body, bytes):
            return problem(Code.BAD_REQUEST, "Send the body with Content-Type: application/json.")
        named = (f"{'.'.join(map(str, one['loc']))[:200]}: {one['msg']}" for one in mistakes)
        return problem(Code.INVALID, "; ".join(named) + ".")

    @app.exception_handler(HTTPException)
    async def refused(_request: Request, error: HTTPException) -> Response:
        code = _CODE_OF_STATUS.get(error.status_code, Code.BAD_REQUEST)
        detail = _UNREADABLE_BODY.get(type(error.__cause__), error.detail)
        return problem(code, detail, dict(error.headers or {}))
