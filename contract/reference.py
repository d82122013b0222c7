"""The reference pages for settings, REST and the host protocol."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from contract import host
from contract.markdown import code, page, table
from contract.openapi import Operation, operations, schema_named, schemas_within
from contract.schema import Field, Schema, fields_of, reference
from evenwire_control.core.config import Config

_SETTINGS = {
    "Services": "ServiceSpec",
    "Clusterings": "ClusteringSpec",
    "Schedule sets": "ScheduleSetSpec",
    "Instances": "InstanceSpec",
    "Mitigation domains": "MitigationDomainSpec",
    "Quotas": "Quotas",
}
_KINDS = {"string": "text", "integer": "integer", "number": "number", "boolean": "true or false"}
_BOUNDS = {
    "minimum": "from",
    "exclusiveMinimum": "above",
    "maximum": "to",
    "exclusiveMaximum": "to below",
}
_FORMATS = {
    "date-time": "time",
    "date": "date",
    "password": "secret text",
    "path": "path",
    "file-path": "path",
}
# A count has this bound only so that JSON keeps it exact.
_LARGEST_COUNT = 2**53 - 1

_SETTINGS_INTRODUCTION = """\
These are the settings that tenants and operators choose most often. A setting has one name
everywhere: `request_bytes` in REST, Python and Terraform is `--request-bytes` to the command, which
also drops a final `_id`. [REST routes and fields](rest.md) has every other bounded field."""
_LOG_LEVEL = "`EVENWIRE_LOG_LEVEL` is `info` unless set, and `debug` also logs successful reads."
_REST_INTRODUCTION = """\
Every route is under `/v1`, and needs a bearer token with one of the roles beside it. A list comes
in pages, and also takes `cursor` and `limit`. [The API](api.md) explains paging, jobs and errors.
A server gives the same facts at `/openapi.json`."""
_HOST_INTRODUCTION = """\
These are the calls that host agents and gateways make under `/v1`, and the fields of each message.
[The host protocol](host-protocol.md) explains when each is sent. Both ends ignore a field that they
do not know, and a field that is not always present takes its default."""


def settings() -> str:
    sections = [f"## {title}\n\n{_fields(schema_named(n))}" for title, n in _SETTINGS.items()]
    variables = fields_of(Config.model_json_schema())
    optional = (replace(v, name=f"EVENWIRE_{v.name.upper()}", required=False) for v in variables)
    sections.append(f"## Control plane\n\n{_table('Variable', optional)}\n\n{_LOG_LEVEL}")
    counters = fields_of(schema_named("HostLedgerHour"))
    rows = ([code(each.name), each.description] for each in counters if each.name != "hour")
    sections.append(f"## Ledger counters\n\n{table(['Counter', 'Counts'], rows)}")
    return page("Settings", _SETTINGS_INTRODUCTION, sections)


def rest() -> str:
    every = sorted(operations(), key=_collection)
    # The tables give only the first words of a form, such as "an ID".
    forms = {field.schema.get("x-form") for field in fields_of(schema_named("ServiceSpec"))}
    listed = "\n".join(f"- {form}" for form in sorted(filter(None, forms)))
    sections = ["Some text has a fixed form:", listed, "## Routes"]
    sections += (f"### /{name}\n\n{_routes(group)}" for name, group in groupby(every, _collection))
    requests = schemas_within(each.body for each in every)
    answers = schemas_within([*(each.answer for each in every), "Problem"])
    sections += ["## Requests", *_schemas({k: v for k, v in requests.items() if k not in answers})]
    sections += ["## Answers", *_schemas(answers)]
    return page("REST routes and fields", _REST_INTRODUCTION, sections)


def host_messages() -> str:
    of_gateways = operations("gateway")
    messages = schemas_within(name for each in of_gateways for name in (each.body, each.answer))
    sections = ["## Calls", _routes(operations("agent")), "## Messages", *_schemas(host.messages())]
    sections += ["## A gateway's calls", _routes(of_gateways)]
    sections += ["## A gateway's messages", *_schemas(messages)]
    return page("Host messages", _HOST_INTRODUCTION, sections)


def _collection(operation: Operation) -> str:
    return operation.path.split("/")[2].removesuffix(".csv")


def _routes(group: Iterable[Operation]) -> str:
    rows = []
    query: dict[tuple[str, str], Field] = {}
    for each in group:
        takes = [code(f"?{field.name}") for field in each.query]
        takes += [_link(each.body)] if each.body else ["a file"] * each.takes_file
        gives = _link(each.answer) if each.answer else "a file" * each.gives_file
        route = code(f"{each.method} {each.path.removeprefix('/v1')}")
        answer = "pages of " * each.paged + gives
        rows.append([route, ", ".join(each.roles), ", ".join(takes), answer, each.description])
        query |= {(field.name, field.description): field for field in each.query}
    routes = table(["Route", "Roles", "Takes", "Gives", "Notes"], rows)
    return f"{routes}\n\n{_table('In the query', query.values())}" if query else routes


def _schemas(schemas: dict[str, Schema]) -> Iterator[str]:
    return (f"### {name}\n\n{_fields(schemas[name])}" for name in sorted(schemas))


def _fields(schema: Schema) -> str:
    introduction = f"{schema['description']}\n\n" if "description" in schema else ""
    is_request = schema.get("additionalProperties") is False
    return introduction + _table("Field", fields_of(schema), is_request)


def _table(heading: str, fields: Iterable[Field], is_request: bool = True) -> str:
    rows = (
        [
            code(each.name),
            _values(each.schema) + ", or null" * (each.nullable and not is_request),
            "required" if each.required and is_request else _default(each.schema.get("default")),
            each.description,
        ]
        for each in sorted(fields, key=lambda each: is_request and not each.required)
    )
    return table([heading, "Values", "Default", "Meaning"], rows)


def _values(schema: Schema) -> str:
    if "enum" in schema:
        *others, last = map(code, schema["enum"])
        return f"{', '.join(others)} or {last}" if others else last
    if "items" in schema:
        most = f" of up to {_number(schema['maxItems'])}" if "maxItems" in schema else ""
        return f"list{most}: {_values(schema['items'])}"
    if name := reference(schema):
        return _link(name)
    if form := schema.get("x-form") or _FORMATS.get(schema.get("format", "")):
        return str(form).partition(" of up to ")[0].partition(", with")[0]
    words = [_KINDS.get(schema.get("type", ""), "object")]
    if schema.get("maximum") != _LARGEST_COUNT:
        words += (
            f"{word} {_number(schema[key])}" for key, word in _BOUNDS.items() if key in schema
        )
    if "maxLength" in schema:
        words.append(f"of up to {_number(schema['maxLength'])} characters")
    return " ".join(words)


def _default(value: object) -> str:
    if type(value) is int or type(value) is float:
        return _number(value)
    return "" if value in (None, "", []) else code(json.dumps(value).strip('"'))


def _number(value: float) -> str:
    return f"{int(value) if value == int(value) else value:,}"


def _link(name: str) -> str:
    return f"[{name}](#{name.lower()})"
