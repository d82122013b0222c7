"""What the API says about mitigation domains."""

from evenwire_control.core.answers import Resource
from evenwire_control.core.derived import repeats
from evenwire_control.defences.specs import MitigationDomainSpec


@repeats(MitigationDomainSpec)
class MitigationDomain(Resource):
    """Operators define these, and tenants choose among them."""

    enforced_instructions_per_second: int | None = None
    """What hosts round the speed down to: 10^9 / 2^k."""
    leak_bound_bits_per_second: float | None = None
    """The most that can leave the domain through timing, which is one bit an interval."""
