"""Field types that every message shares, each with its stated limit."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    AnyHttpUrl,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
)

_LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
# Resolvers read a name whose last label is a number, such as 127.1 or 0x7f.1, as an address.
_DNS_NAME = re.compile(rf"({_LABEL}\.)*(?!([0-9]+|0x[0-9a-f]*)$){_LABEL}")
_ORIGIN = re.compile(r"https?://([a-z0-9._-]{1,253}|\[[0-9a-f:]+\])(:[1-9][0-9]*)?")


def dns_name(text: str) -> str | None:
    """Return a DNS name in lower case and with no final dot, or None for any other text."""
    name = text.lower().removesuffix(".")
    return name if text.isascii() and len(name) <= 253 and _DNS_NAME.fullmatch(name) else None


def name_in(endpoint: str | None) -> str | None:
    """Return the DNS name of HOST:PORT, or None if HOST is an address."""
    return dns_name(endpoint.rpartition(":")[0]) if endpoint else None


def is_within(name: str, domain: str) -> bool:
    return f".{name}".endswith(f".{domain}")


def _as_domain(text: str) -> str:
    if name := dns_name(text):
        return name
    raise ValueError("a domain is a DNS name in ASCII, such as example.org")


def _as_origin(text: str) -> str:
    """Spell an origin as a browser does: in lower case and punycode, with no default port."""
    with suppress(ValueError):
        if _ORIGIN.fullmatch(origin := str(AnyHttpUrl(text)).removesuffix("/")):
            return origin
    raise ValueError("an origin is a scheme and a host with no path, such as https://example.org")


def _in_utc(moment: datetime) -> datetime:
    if not 2000 <= moment.year < 3000:
        raise ValueError("the year must be from 2000 to 2999")
    return moment.astimezone(UTC)


def _on_the_hour(moment: datetime) -> datetime:
    if moment.minute or moment.second or moment.microsecond:
        raise ValueError("the time must be a whole hour in UTC")
    return moment


def _with_valid_port(endpoint: str) -> str:
    if not 1 <= int(endpoint.rpartition(":")[2]) <= 65535:
        raise ValueError("the port must be from 1 to 65535")
    return endpoint


def _form(words: str) -> Any:
    """Say a pattern in words, which complete "It must be ...", for errors and for the docs."""
    return Field(json_schema_extra={"x-form": words})


# The command takes a field that is marked so as a percentage.
FRACTION = Field(json_schema_extra={"x-unit": "fraction"})
# JSON readers that use doubles keep whole numbers exact up to here.
LARGEST = 2**53 - 1

Id = Annotated[
    str,
    StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$"),
    _form("an ID of up to 64 letters, digits, `_` and `-`"),
]
Name = Annotated[
    str,
    StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$"),
    _form(
        "a name of up to 128 letters, digits, `.`, `_` and `-` that starts with a letter or digit"
    ),
]
Label = Annotated[
    str,
    StringConstraints(max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$"),
    _form("up to 200 characters on one line"),
]
Message = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00]*$")]
ObjectName = Annotated[str, StringConstraints(max_length=4096)]
Checksum = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Secret = Annotated[str, Field(repr=False, json_schema_extra={"format": "password"})]
Count = Annotated[int, Field(ge=0, le=LARGEST)]
CellSize = Annotated[int, Field(ge=256, le=8972)]
Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Hour = Annotated[Moment, AfterValidator(_on_the_hour)]
Endpoint = Annotated[
    str,
    StringConstraints(pattern=r"^([A-Za-z0-9._-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]):[0-9]{1,5}$"),
    AfterValidator(_with_valid_port),
    _form("`HOST:PORT`, with a port from 1 to 65535"),
]
Domain = Annotated[str, StringConstraints(max_length=254), AfterValidator(_as_domain)]
Origin = Annotated[str, StringConstraints(max_length=300), AfterValidator(_as_origin)]


SOURCELESS = ConfigDict(use_attribute_docstrings=False)
"""For a model that is made at run time. Pydantic would search long for its source, in vain."""


class Strict(BaseModel):
    """What a person sends. An unknown field is refused, because it is usually a misspelling."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Open(BaseModel):
    """What a program sends. An unknown field is ignored, so either end can be upgraded first."""

    model_config = ConfigDict(
        from_attributes=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
