"""Names in CSV files that people open in spreadsheets.

A spreadsheet runs a cell that looks like a formula, and a reader trims spaces. A name is a path, so
`./` before it and `/` after it stop both and still name the same object. `./` also tells a reader
that a name such as `a.php?b=c` is a file's, and not a URL.
"""

from evenwire_clustering.core.names import has_query

_RISKY_STARTS = ("=", "+", "-", "@")


def guard(name: str) -> str:
    """Spell a name so that it stays text."""
    if _needs_mark(name):
        name = "./" + name
    return name + "/" if name[-1:].isspace() else name


def unguard(cell: str) -> str:
    """Undo `guard`."""
    if cell.startswith("./") and _needs_mark(cell[2:]):
        cell = cell[2:]
    return cell[:-1] if cell.endswith("/") and cell[-2:-1].isspace() else cell


def _needs_mark(name: str) -> bool:
    return name.startswith(_RISKY_STARTS) or name[:1].isspace() or has_query(name)
