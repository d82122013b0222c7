"""What every reader yields."""

from typing import NamedTuple


class Entry(NamedTuple):
    """One object."""

    name: str
    size: int
    weight: float | None = None
