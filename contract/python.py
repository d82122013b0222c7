"""Pieces of Python source. ruff lays them out afterwards, and drops the imports that go unused."""

from collections.abc import Callable, Iterable
from textwrap import fill, indent

from contract import NOTICE
from contract.schema import Field, Schema, reference

_PLAIN = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
_FORMATS = {"date-time": "datetime", "date": "date"}
_OTHER_KEYS = "additionalProperties"

Override = Callable[[Schema], str | None]
"""Gives the type of a schema, or None for the usual one."""


def module(summary: str, imports: str, parts: Iterable[str]) -> str:
    head = f'# {NOTICE}\n# ruff: noqa: E501, RUF012, RUF100\n"""{summary}"""\n\n{imports}'
    return "\n\n".join([head, *parts])


def block(first_line: str, description: str, lines: Iterable[str]) -> str:
    """A class or a function."""
    return f"{first_line}:\n" + indent("\n".join([*_docstring(description), *lines]), "    ")


def attribute(field: Field, declaration: str) -> str:
    return "\n".join([f"{field.name}: {declaration}", *_docstring(field.description)])


def annotation(field: Field, override: Override = lambda _: None) -> str:
    return _type(field.schema, override) + " | None" * field.nullable


def choices(schema: Schema) -> str | None:
    return f"Literal{schema['enum']}" if "enum" in schema and schema["type"] == "string" else None


def _type(schema: Schema, override: Override) -> str:
    if special := override(schema):
        return special
    match schema.get("type"):
        case "array":
            return f"list[{_type(schema['items'], override)}]"
        case "object":
            values = [*schema.get("patternProperties", {}).values(), schema.get(_OTHER_KEYS)][0]
            return f"dict[str, {_type(values, override) if isinstance(values, dict) else 'Any'}]"
        case None:
            return reference(schema) or "Any"
    return _FORMATS.get(schema.get("format", ""), _PLAIN[schema["type"]])


def _docstring(text: str) -> list[str]:
    return [fill(f'"""{text}"""', 92, break_on_hyphens=False)] if text else []
