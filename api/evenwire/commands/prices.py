"""Verbs for the price list."""

from typing import Unpack

from evenwire.commands.session import Session
from evenwire.commands.verbs import Group
from evenwire.fields import SetPrices

prices = Group("prices", "What wire bytes, instances, storage and timing defences cost.")


@prices.verb()
@prices.default
def show(session: Session) -> None:
    """Show the prices that are in force."""
    session.show(session.client.prices.current())


@prices.verb("set")
def set_prices(session: Session, **fields: Unpack[SetPrices]) -> None:
    """Change prices for all tenants. Those that are left out stay, and past usage keeps its own."""
    session.show(session.client.prices.create(**fields))


@prices.verb("list")
def list_prices(session: Session) -> None:
    """List past, present and future prices. --json has every price."""
    columns = "id starts_at ends_at currency wire_gb_out wire_gb_in instance_hour storage_gb_month"
    session.show_all(session.client.prices.list(), columns)
