"""What can be priced, and the arithmetic of money.

A quantity is a whole number of billionths of its item's unit, so a byte is one billionth of a GB. A
cost is that quantity times a decimal price, and is never rounded. So costs add up exactly, however
a report groups them.
"""

from collections.abc import Iterable
from decimal import Context, Decimal, Inexact
from functools import reduce
from typing import Literal, NamedTuple

BILLION = 10**9
HOURS_IN_MONTH = 730
MS_IN_HOUR = 3_600_000

_EXACT = Context(prec=60, traps=[Inexact])

Family = Literal["wire", "instance", "storage", "defence"]


class Item(NamedTuple):
    family: Family
    unit: str
    """As FOCUS spells it."""
    description: str
    counter: str | None = None
    """The hosts' counter that meters it. Without one, the control plane does."""


ITEMS = {
    "wire_gb_out": Item("wire", "GB", "Wire bytes from the host", "wire_bytes_out"),
    "wire_gb_in": Item("wire", "GB", "Wire bytes towards the host", "wire_bytes_in"),
    "instance_hour": Item("instance", "Hours", "Instances"),
    "cpu_hour": Item("instance", "Core-Hours", "CPUs of guests"),
    "memory_gb_hour": Item("instance", "GB-Hours", "Memory of guests"),
    "disk_gb_month": Item("storage", "GB-Months", "Disks of guests"),
    "storage_gb_month": Item("storage", "GB-Months", "Stored content"),
    "gated_hour": Item("defence", "Hours", "Time in a mitigation domain", "gated_ms"),
    "replica_hour": Item("defence", "Hours", "Time of median-timed replicas", "replica_ms"),
    "blurred_hour": Item("defence", "Hours", "Time with a blurred clock", "blurred_ms"),
    "min_run_hour": Item("defence", "Hours", "Time under a minimum run time", "min_run_ms"),
}
"""Each key is a field of a price list, and a column of a charge."""


def counted(item: str, count: int) -> int:
    """Return the quantity for a counter's value, which is in bytes or in milliseconds."""
    return count if ITEMS[item].unit == "GB" else count * BILLION // MS_IN_HOUR


def held(item: str, amount: int, ms: int) -> int:
    """Return the quantity for holding `amount` billionths of an instance, a CPU or a GB."""
    hours_in_unit = HOURS_IN_MONTH if ITEMS[item].unit == "GB-Months" else 1
    return amount * ms // (MS_IN_HOUR * hours_in_unit)


def in_units(quantity: int) -> Decimal:
    return _EXACT.divide(quantity, BILLION)


def cost(quantity: int, price: str) -> Decimal:
    return _EXACT.multiply(in_units(quantity), Decimal(price))


def total(costs: Iterable[Decimal]) -> Decimal:
    return reduce(_EXACT.add, costs, Decimal(0))


def written(number: Decimal) -> str:
    """Write a number with no exponent and no zeros at the end."""
    return f"{_EXACT.normalize(number):f}"
