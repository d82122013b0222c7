"""Field types that every message shares, each with its stated limit."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, StringConstraints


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


# JSON readers that use doubles keep whole numbers exact up to here.
LARGEST = 2**53 - 1

Id = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$")]
Label = Annotated[str, StringConstraints(max_length=200, pattern=r"^[^\x00-\x1f\x7f]*$")]
Message = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\x00]*$")]
ObjectName = Annotated[str, StringConstraints(max_length=4096)]
Checksum = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Count = Annotated[int, Field(ge=0, le=LARGEST)]
CellSize = Annotated[int, Field(ge=256, le=8972)]
Moment = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Hour = Annotated[Moment, AfterValidator(_on_the_hour)]
Endpoint = Annotated[
    str,
    StringConstraints(pattern=r"^([A-Za-z0-9._-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]):[0-9]{1,5}$"),
    AfterValidator(_with_valid_port),
]


class Strict(BaseModel):
    """What a person sends. An unknown field is refused, because it is usually a misspelling."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class Open(BaseModel):
    """What a program sends. An unknown field is ignored, so either end can be upgraded first."""

    model_config = ConfigDict(
        from_attributes=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
