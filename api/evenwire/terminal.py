"""Text that is safe to show in a terminal, and figures that are easy to read there."""


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a name cannot drive the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def percent(fraction: float) -> str:
    return f"{fraction:,.1%}" if fraction >= 0.01 else f"{fraction:.2%}"
