"""What the API says about prices and estimates. Money is a decimal in a string."""

from datetime import datetime

from evenwire_control.billing.specs import Prices
from evenwire_control.core.answers import Resource
from evenwire_control.core.derived import repeats
from evenwire_control.core.fields import Open


@repeats(Prices)
class PriceList(Resource):
    starts_at: datetime
    """When it applies from."""
    ends_at: datetime | None
    """When the next list replaces it."""


class EstimateLine(Open):
    item: str
    """The field of the price list."""
    description: str
    quantity: str
    unit: str
    price: str | None
    cost: str | None


class Estimate(Open):
    """A month of 730 hours, at the prices that are in force."""

    visits: int
    wire_bytes: int | None
    """Both ways. Null if a visit's bytes are not known."""
    currency: str | None = None
    """Null, as every price and cost is, while the operator has set no prices."""
    cost: str | None = None
    lines: list[EstimateLine]
    notes: list[str]
    """What the estimate leaves out."""
