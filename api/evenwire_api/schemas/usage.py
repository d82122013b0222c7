"""Billing's requests. Its reports are defined beside the code that makes them."""

from evenwire_control.fields import Strict


class MonthClose(Strict):
    allow_missing: bool = False
