"""What callers can ask about prices, estimates and closed months."""

from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

from evenwire_control.core.derived import changes
from evenwire_control.core.fields import Hour, Id, Label, Strict
from evenwire_control.services.specs import MOST_INSTANCES


def _as_text(value: object) -> object:
    """Take a JSON number as the shortest decimal that gives it, which is what its sender typed."""
    return f"{Decimal(repr(value)):f}" if type(value) in (int, float) else value


Price = Annotated[
    str,
    StringConstraints(pattern=r"^[0-9]{1,9}(\.[0-9]{1,9})?$"),
    BeforeValidator(_as_text),
    Field(json_schema_extra={"x-form": "a decimal such as `0.09`, of up to 9 digits a side"}),
]
Currency = Annotated[
    str,
    StringConstraints(pattern=r"^[A-Z]{3}$"),
    Field(json_schema_extra={"x-form": "an ISO 4217 code in capitals, such as `EUR`"}),
]
Visits = Annotated[int, Field(ge=0, le=10**12)]
Size = Annotated[int, Field(ge=0, le=10**15)]


class Prices(Strict):
    """A GB is 10^9 bytes, and a month is 730 hours."""

    currency: Currency
    """The currency of every price."""
    issuer: Annotated[Label, StringConstraints(min_length=1)] = "Evenwire"
    """Who sends the bill, as a FOCUS export names them."""
    wire_gb_out: Price = "0"
    """The price of a GB of wire bytes from the host."""
    wire_gb_in: Price = "0"
    """The price of a GB of wire bytes towards the host."""
    instance_hour: Price = "0"
    """The price of an hour of a running instance. Every replica counts."""
    cpu_hour: Price = "0"
    """The price of an hour of each CPU that a running instance reserves."""
    memory_gb_hour: Price = "0"
    """The price of an hour of each GB of a running instance's memory."""
    disk_gb_month: Price = "0"
    """The price of a month of each GB of an instance's disk, whether or not it runs."""
    storage_gb_month: Price = "0"
    """The price of a month of each GB of a tenant's stored sites and images."""
    gated_hour: Price = "0"
    """The price of an hour in a mitigation domain."""
    replica_hour: Price = "0"
    """The price of an hour of each replica under median timing."""
    blurred_hour: Price = "0"
    """The price of an hour for which a guest blurs its host's clock."""
    min_run_hour: Price = "0"
    """The price of an hour under a minimum run time."""


@changes(Prices)
class PriceChange(Strict):
    """What is left out keeps its value. In a new currency, a price that is left out is 0."""

    starts_at: Hour | None = None
    """A whole hour in the future from which the prices apply. Without it, they apply at once."""


class EstimateSpec(Strict):
    visits: Visits = 10_000
    """The visits in a month. Each starts with an empty cache, and views ten pages."""
    service_id: Id | None = None
    """The service whose schedules, instances and release to price. Without one, the estimate is
    for a site that is yet to be published."""
    instances: Annotated[int, Field(ge=1, le=MOST_INSTANCES)] | None = None
    """Price this many instances of a published site, in place of those that the service runs."""
    visit_bytes: Size | None = None
    """A visit's wire bytes, both ways. By default, the service's schedule set gives them."""
    visit_bytes_in: Size | None = None
    """The part of `visit_bytes` that goes towards the host. Without it, all has the higher
    price."""
    stored_bytes: Size | None = None
    """The size of the content. By default, it is that of the service's release."""


class MonthClose(Strict):
    allow_missing: bool = False
    """Close it although some hosts have not reported all of its hours."""
