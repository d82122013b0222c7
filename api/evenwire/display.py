"""Tables and progress bars. Every value is shown as text, never as markup."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Protocol

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Column, Table
from rich.text import Text

from evenwire.terminal import percent, printable

_UNLIMITED_WIDTH = 10_000
_SHARES = ("overhead", "progress", "accuracy", "growth", "overrun_rate", "overrun_bound")


class Advance(Protocol):
    def __call__(self, fraction: float, stage: str = "") -> None: ...


def console(stderr: bool = False) -> Console:
    result = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not result.is_terminal:
        # Output to a pipe or a log is not wrapped, so that grep finds every ID in one piece.
        result.width = _UNLIMITED_WIDTH
    return result


def say(message: str) -> None:
    """Tell the user what is happening, on standard error."""
    console(stderr=True).print(printable(message), soft_wrap=True)


def step(message: str) -> None:
    """Tell the user, on standard error, that one of several steps is done."""
    errors = console(stderr=True)
    tick = "*" if errors.options.ascii_only else "✓"
    errors.print(Text.assemble((tick, "green"), " ", printable(message)), soft_wrap=True)


def text(name: str, value: object) -> str:
    """A field's value, as people read it."""
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int():
            return str(value) if name.endswith(("sid", "cluster", "seed")) else f"{value:,}"
        case float():
            if any(word in name for word in _SHARES):
                return percent(value)
            return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
        case datetime():
            return value.astimezone(UTC).strftime("%Y-%m-%d %H:%M:%SZ")
        case list() | tuple():
            return ", ".join(text(name, item) for item in value) or "-"
        case dict():
            return " ".join(f"{key}={text(key, item)}" for key, item in value.items())
    return printable(str(value))


def table(columns: Sequence[str], rows: Iterable[Mapping[str, object]], title: str = "") -> Table:
    result = Table(
        *(Column(name.replace("_", " "), overflow="fold") for name in columns),
        title=Text(printable(title), style="bold") if title else None,
        title_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
    )
    for row in rows:
        result.add_row(*(Text(text(name, row[name])) for name in columns))
        for column, name in zip(result.columns, columns, strict=True):
            if type(row[name]) in (int, float):
                column.justify = "right"
    return result


def print_fitted(columns: Sequence[str], rows: Sequence[Mapping[str, object]]) -> None:
    """Print a table, or one row after another if the terminal would fold an ID or a figure."""
    output = console()
    grid = table(columns, rows)
    if not output.is_terminal or not rows:
        output.print(grid)
        return
    for column, name in zip(grid.columns, columns, strict=True):
        longest = max((cell_len(text(name, row[name])) for row in rows), default=0)
        column.header = textwrap.fill(name.replace("_", " "), max(longest, 10))
    unlimited = output.options.update_width(_UNLIMITED_WIDTH)
    if output.measure(grid, options=unlimited).maximum <= output.width:
        output.print(grid)
    else:
        for row in rows:
            output.print(details({name: row[name] for name in columns}), "")


def details(fields: Mapping[str, object]) -> Table:
    """One resource, a field to a line."""
    result = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in flattened(fields).items():
        result.add_row(Text(printable(name.replace("_", " "))), Text(text(name, value)))
    return result


def flattened(fields: Mapping[str, object], prefix: str = "") -> dict[str, object]:
    flat: dict[str, object] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{name}_")
        else:
            flat[prefix + name] = value
    return flat


@contextmanager
def progress(label: str) -> Iterator[Advance]:
    """A bar on standard error, if that is a terminal. It pulses until it is first advanced."""
    errors = console(stderr=True)
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=errors,
        transient=True,
        redirect_stdout=False,
        disable=not errors.is_terminal,
    )
    task = bar.add_task(printable(label), total=None)

    def advance(fraction: float, stage: str = "") -> None:
        description = printable(f"{label}: {stage}" if stage else label)
        bar.update(task, total=1.0, completed=fraction, description=description)

    if errors.is_terminal:
        with bar:
            yield advance
    else:
        yield advance
