"""What every `/v1` operation shares, added to the document once rather than to each route."""

from typing import Any

from evenwire_api.web.call import IDEMPOTENCY_HEADER, TENANT_HEADER
from evenwire_api.web.problems import MEDIA_TYPE
from evenwire_api.web.shapes import Problem

_PROBLEM = {
    "description": "An error.",
    "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
}
_TENANT = {
    "name": TENANT_HEADER,
    "in": "header",
    "description": "The ID of the tenant that an operator acts for.",
    "schema": {"type": "string", "pattern": "^[A-Za-z0-9_-]{1,64}$"},
}
_IDEMPOTENCY = {
    "name": IDEMPOTENCY_HEADER,
    "in": "header",
    "description": "A repeat within 24 hours gets the first answer, and changes nothing.",
    "schema": {"type": "string", "pattern": "^[ -~]{1,255}$"},
}


def complete(document: dict[str, Any]) -> dict[str, Any]:
    components = document["components"]
    components["securitySchemes"] = {"bearer": {"type": "http", "scheme": "bearer"}}
    components["schemas"]["Problem"] = Problem.model_json_schema()
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = _PROBLEM
            _describe_filters(operation)
            if path.startswith("/v1/"):
                operation["security"] = [{"bearer": []}]
                operation["parameters"] = operation.get("parameters", []) + _headers(method, path)
    return document


def _describe_filters(operation: dict[str, Any]) -> None:
    """A query parameter with no description of its own picks items by the field of its name."""
    for each in operation.get("parameters", []):
        if each["in"] == "query" and each["name"] not in ("cursor", "limit"):
            words = each.setdefault("description", f"Only those with this `{each['name']}`.")
            each["schema"]["description"] = words


def _headers(method: str, path: str) -> list[dict[str, Any]]:
    if path.startswith(("/v1/agent/", "/v1/gateway/")):
        return []
    return [_TENANT] if method == "get" else [_TENANT, _IDEMPOTENCY]
