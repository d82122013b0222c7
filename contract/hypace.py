"""HyPace's settings and counters for a service, as C headers."""

from collections.abc import Iterator
from textwrap import fill
from typing import Any

from pydantic import Field

from contract import NOTICE
from evenwire_control.billing.ledger import HostLedgerHour
from evenwire_control.fleet.protocol import DefenceEvents
from evenwire_control.services.specs import ServiceSettings

# The wire format fixes these values too, so the header makes the compiler compare them.
_ON_THE_WIRE = {
    ("cell_size", "minimum"): "CELL_SIZE_MIN",
    ("cell_size", "default"): "CELL_SIZE_DEFAULT",
    ("cell_size", "maximum"): "CELL_SIZE_MAX",
    ("request_bytes", "maximum"): "REQUEST_BYTES_MAX",
}

_START = f"/* {NOTICE} */\n/* clang-format off */\n#pragma once\n\n"
_SETTINGS = """\
#include "tunnel/wire.h"

{constants}

struct settings {{
{members}
    /* The service's name. */
    char label[LABEL_MAX + 1];
    /* For the guest, with commas between them. */
    char origins[ORIGINS_SIZE_MAX];
}};

static const struct settings default_settings = {{
{defaults}
}};

/* Calls ROW(key, least, most, words) for each setting. A choice's words count from 0. */
#define EACH_SETTING(ROW) \\
{rows}
"""


class Settings(ServiceSettings):
    """What tenants set, and what the host agent adds."""

    delay_us: int = Field(default=0, ge=0, le=10_000_000)
    """The most that a timing defence holds up the guest's answer."""


def settings_header() -> str:
    settings = Settings.model_json_schema()["properties"]
    return _START + _SETTINGS.format(
        constants="\n".join(_constants(settings)),
        members="\n".join(_member(*each) for each in settings.items()),
        defaults="\n".join(_default(*each) for each in settings.items()),
        rows=" \\\n".join(_row(*each) for each in settings.items()),
    )


def ledger_header() -> str:
    """The timing defences count their own events, and HyPace counts the rest."""
    names = (name for name in HostLedgerHour.model_fields if name != "hour")
    rows = (f"    X({name})" for name in names if name not in DefenceEvents.model_fields)
    return _START + " \\\n".join(["#define LEDGER(X)", *rows]) + "\n"


def _constants(settings: dict[str, Any]) -> Iterator[str]:
    on_wire = {constant: settings[name][key] for (name, key), constant in _ON_THE_WIRE.items()}
    for name, schema in settings.items():
        choices = {f"{name}_{word}".upper(): at for at, word in enumerate(schema.get("enum", []))}
        if name == "mode":
            on_wire |= choices
        elif choices:
            yield f"enum {name} {{ {', '.join(choices)} }};\n"
    for constant, value in on_wire.items():
        yield f'_Static_assert({constant} == {value}, "the API and the wire must agree");'


def _member(name: str, schema: dict[str, Any]) -> str:
    words = schema.get("description", name)
    comment = fill(words, 97, initial_indent="    /* ", subsequent_indent="     * ")
    return f"{comment} */\n    uint32_t {name};"


def _default(name: str, schema: dict[str, Any]) -> str:
    default = schema["default"]
    return f"    .{name} = {f'{name}_{default}'.upper() if 'enum' in schema else int(default)},"


def _row(name: str, schema: dict[str, Any]) -> str:
    # The host agent writes a Boolean as Python does.
    if words := (False, True) if schema["type"] == "boolean" else schema.get("enum"):
        quoted = ", ".join(f'"{word}"' for word in words)
        return f"    ROW({name}, 0, {len(words) - 1}, {quoted})"
    least, most = schema.get("minimum", -1), schema.get("maximum", 0)
    if schema["type"] != "integer" or not 0 <= least < most < 2**32:
        raise SystemExit(f"HyPace needs {name} to be a choice, or an int bounded within 32 bits.")
    return f"    ROW({name}, {least}, {most}, NULL)"
