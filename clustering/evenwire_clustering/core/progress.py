"""How long functions report their progress."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[float], None]
"""Called with the fraction done, which never falls. It may raise to cancel the work."""


def silent(fraction: float) -> None:
    """Ignore progress."""


def portion(progress: Progress, start: float, end: float) -> Progress:
    """Report a step's own progress as the stretch from `start` to `end` of the whole."""
    return lambda fraction: progress(min(start + (end - start) * fraction, end))
