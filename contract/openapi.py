"""The API's OpenAPI document, and its operations in a form that is easy to read."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from tempfile import TemporaryDirectory
from typing import Literal

from contract import NOTICE
from contract.schema import Field, Schema, field_of, reference, references
from evenwire_api import routes
from evenwire_api.app import create_app
from evenwire_api.web.call import Allow
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane


@dataclass(frozen=True)
class Operation:
    name: str
    method: str
    path: str
    description: str
    roles: list[str]
    query: list[Field]
    """Without `cursor` and `limit`, which every list takes."""
    body: str | None
    """The name of the JSON body's schema."""
    takes_file: bool
    answer: str | None
    """The name of the answer's schema or, if it is `paged`, of an item's."""
    paged: bool
    gives_file: bool


@cache
def document() -> Schema:
    with TemporaryDirectory() as state:
        return create_app(ControlPlane(Config(state=Path(state)))).openapi()


def as_json() -> str:
    return f'{{ "x-generated": "{NOTICE}",{json.dumps(document(), indent=2)[1:]}\n'


def schema_named(name: str) -> Schema:
    return dict(document()["components"]["schemas"][name])


def operations(program: Literal["agent", "gateway"] | None = None) -> list[Operation]:
    """Return what tenants and operators call under /v1, or else what that program does."""
    return [
        _operation(method, path, operation)
        for path, methods in document()["paths"].items()
        for method, operation in methods.items()
        if path.startswith("/v1/") and _program_of(path) == program
    ]


def schemas_within(names: Iterable[str | None]) -> dict[str, Schema]:
    """Return the named schemas and all that they refer to, each after those that it needs."""
    found: dict[str, Schema] = {}
    for name in filter(None, names):
        found |= schemas_within(references(schema_named(name))) | {name: schema_named(name)}
    return found


def _program_of(path: str) -> str | None:
    collection = path.split("/")[2]
    return collection if collection in ("agent", "gateway") else None


@cache
def _roles() -> dict[str, list[str]]:
    """Return the roles that may call each operation, which the document does not state."""
    names = (f"{routes.__name__}.{each.name}" for each in iter_modules(routes.__path__))
    return {
        route.name: [*dependency.call.roles]
        for name in names
        for route in import_module(name).router.routes
        for dependency in route.dependant.dependencies
        if isinstance(dependency.call, Allow)
    }


def _operation(method: str, path: str, operation: Schema) -> Operation:
    body = operation.get("requestBody")
    success = next(each for status, each in operation["responses"].items() if status[0] == "2")
    answer = reference(success)
    item = re.fullmatch(r"Page_(\w+)_", answer or "")
    return Operation(
        name=operation["operationId"],
        method=method.upper(),
        path=path,
        description=" ".join(operation.get("description", "").split()),
        roles=_roles()[operation["operationId"]],
        query=[
            field_of(each["name"], each["schema"], each["required"])
            for each in operation["parameters"]
            if each["in"] == "query" and each["name"] not in ("cursor", "limit")
        ],
        body=reference(body),
        takes_file=bool(body) and not reference(body),
        answer=item[1] if item else answer,
        paged=bool(item),
        gives_file="content" in success and not answer,
    )
