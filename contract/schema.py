"""The fields of a JSON schema, in a form that is easy to read."""

import re
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]


@dataclass(frozen=True)
class Field:
    name: str
    schema: Schema
    """Of its values other than null."""
    required: bool
    nullable: bool

    @property
    def description(self) -> str:
        return " ".join(self.schema.get("description", "").split())


def fields_of(schema: Schema) -> list[Field]:
    required = schema.get("required", [])
    return [field_of(name, each, name in required) for name, each in schema["properties"].items()]


def reference(value: object) -> str | None:
    """Return the name of the first schema that a part of the document refers to."""
    return next(iter(references(value)), None)


def references(value: object) -> list[str]:
    return re.findall(r"#/components/schemas/([\w-]+)", str(value))


def field_of(name: str, schema: Schema, required: bool) -> Field:
    branches = [each for each in schema.get("anyOf", []) if each != {"type": "null"}]
    nullable = len(branches) < len(schema.get("anyOf", []))
    if branches:
        choices = [word for each in branches for word in each.get("enum", [])]
        outer = {key: value for key, value in schema.items() if key != "anyOf"}
        if len(branches) > 1 and not all("enum" in each for each in branches):
            raise SystemExit(f"The field {name} has several types. Give it one.")
        schema = branches[0] | outer | ({"enum": choices} if choices else {})
    return Field(name, schema, required, nullable)
