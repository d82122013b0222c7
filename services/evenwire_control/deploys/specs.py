"""What callers can ask about deploys."""

from evenwire_control.core.fields import Id, Strict


class CheckSpec(Strict):
    service_id: Id
    """The service that is to get the set."""
