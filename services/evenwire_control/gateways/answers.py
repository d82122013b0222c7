"""What the API says about a service's public readers and its own names."""

from datetime import datetime
from typing import Literal

from evenwire_control.core.fields import Open

ReadersState = Literal["closed", "held", "open", "near_budget", "budget_spent"]


class DomainStatus(Open):
    name: str
    proof: Literal["grant", "dns"] | None
    """`grant` if the name is in the tenant's `domains`, and `dns` if its TXT record was seen.
    Gateways do not serve a name until it has a proof."""
    txt_name: str
    """Where the TXT record goes."""
    txt_value: str
    error: str | None
    """Why the last look at that record proved nothing."""


class Readers(Open):
    state: ReadersState
    """`closed` admits only readers with keys. It is `near_budget` from 80% of the day's budget, and
    at `budget_spent` gateways turn public readers away. `held` is closed because a restore could
    not show that the service had stayed public."""
    url: str | None
    """The address to give readers."""
    spent_bytes: int
    """The wire bytes that gateways have relayed for public readers on this UTC day."""
    budget_bytes: int
    resets_at: datetime
    """When the next day's budget starts."""
    domains: list[DomainStatus]
