"""Pieces of Markdown."""

from collections.abc import Iterable, Sequence

from contract import NOTICE


def page(title: str, introduction: str, sections: Iterable[str]) -> str:
    return "\n\n".join([f"<!-- {NOTICE} -->\n# {title}", introduction, *sections]) + "\n"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A column that is empty in every row is left out."""
    columns = [each for each in zip(headings, *rows, strict=True) if any(each[1:])]
    lines = [[cell.replace("|", "\\|") for cell in row] for row in zip(*columns, strict=True)]
    lines.insert(1, ["---"] * len(columns))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def code(text: object) -> str:
    return f"`{text}`"
