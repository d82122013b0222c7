"""The host agent's side of the host protocol, as TypedDicts, because hosts have no Pydantic."""

from contract import python
from contract.openapi import operations, schemas_within
from contract.schema import Field, Schema, fields_of, reference

# On a host, all that is desired is plainly a service or an instance.
_NAMES = {
    "DesiredCrawl": "Crawl",
    "DesiredDomain": "MitigationDomain",
    "DesiredImage": "OwnImage",
    "DesiredInstance": "Instance",
    "DesiredRelease": "Release",
    "DesiredReplicaSet": "ReplicaSet",
    "DesiredService": "Service",
    "HostCredential": "Credential",
    "HostFacts": "Facts",
    "ServiceSettings": "Settings",
    "Trace": "CrawlTrace",
}
# The agent passes these between the control plane and HyPace, without knowing their keys.
_MAPPINGS = {"ServiceSettings": "dict[str, int | str]", "Counters": "dict[str, int]"}


def messages() -> dict[str, Schema]:
    return schemas_within(n for each in operations("agent") for n in (each.body, each.answer))


def protocol() -> str:
    guest_state = python.choices(messages()["InstanceStatus"]["properties"]["state"])
    return python.module(
        "The messages between the agent and the control plane (docs/reference/host-protocol.md).",
        f"from typing import Literal, NotRequired, TypedDict\n\nGuestState = {guest_state}",
        (_message(name, schema) for name, schema in messages().items()),
    )


def _message(name: str, schema: Schema) -> str:
    own_name = _NAMES.get(name, name)
    if name in _MAPPINGS:
        return f"{own_name} = {_MAPPINGS[name]}"
    keys = map(_key, fields_of(schema))
    return python.block(f"class {own_name}(TypedDict)", schema.get("description", ""), keys)


def _key(field: Field) -> str:
    """A field with a default may be missing from what an older program sent or stored."""
    kind = python.annotation(field, _override)
    return python.attribute(field, kind if field.required else f"NotRequired[{kind}]")


def _override(schema: Schema) -> str | None:
    if schema.get("format") == "date-time":
        return "str"
    return _NAMES.get(reference(schema.get("$ref")) or "") or python.choices(schema)
