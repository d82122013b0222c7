"""What the API says about mitigation domains."""

from evenwire_control.core.answers import Resource


class MitigationDomain(Resource):
    """Operators define these, and tenants choose among them."""

    name: str
    interval_us: int
    instructions_per_second: int
    enforced_instructions_per_second: int | None = None
    """What hosts round the speed down to: 10^9 / 2^k."""
    leak_bound_bits_per_second: float | None = None
    """One bit an interval."""
