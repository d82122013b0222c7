"""What the local verbs share: their options, and the reading of a corpus."""

import json
import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenwire import display
from evenwire.errors import EvenwireError

if TYPE_CHECKING:
    from evenwire_clustering.corpus import Corpus

_ROWS_SHOWN = 20


class Objective(StrEnum):
    RELATIVE = "relative"
    BYTES = "bytes"


CorpusPath = Annotated[
    Path,
    typer.Argument(
        help="A folder, a tar or zip, a CSV, or what find, du, aws s3 ls or rclone lsjson "
        "printed. - is standard input.",
        show_default=False,
    ),
]
MinSize = Annotated[int, typer.Option(help="The fewest documents or titles in a cluster.")]
ObjectiveOption = Annotated[
    Objective, typer.Option(help="Minimise the mean overhead, or the padding bytes.")
]
Assignments = Annotated[Path | None, typer.Option(help="Write a CSV headed name,cluster here.")]
Root = Annotated[str | None, typer.Option(help="The folder within the corpus that is served as /.")]
Manifests = Annotated[bool, typer.Option(help="Read DASH and HLS manifests, to find titles.")]
Seed = Annotated[int, typer.Option(min=0, help="One seed gives one result.")]
Effort = Annotated[float, typer.Option(help="Scales the time spent searching among videos.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


def load_corpus(path: Path, root: str | None = None, manifests: bool = True) -> "Corpus":
    """Read a corpus, and pass on what its reader noted."""
    from evenwire_clustering.corpus import read_corpus, read_corpus_stream

    with display.progress("Reading") as advance:
        if str(path) == "-":
            stream = sys.stdin.buffer
            corpus = read_corpus_stream(stream, root=root, manifests=manifests, progress=advance)
        else:
            corpus = read_corpus(path, root=root, manifests=manifests, progress=advance)
    for note in corpus.notes:
        display.say(note)
    return corpus


def check_output(output: Path | None, *inputs: Path) -> None:
    """Refuse, before the long work, a file that cannot or must not be written."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise EvenwireError(f"Cannot write {output}: give a file in a folder that exists.")
    if output.is_file() and any(each.is_file() and output.samefile(each) for each in inputs):
        raise EvenwireError(f"Writing {output} would destroy an input. Give another file.")


def percentage(text: str) -> float:
    """Read `5%`. A bare 5 or 0.05 could mean two things, so the sign is required."""
    try:
        if text.endswith("%") and float(text[:-1]) >= 0:
            return float(text[:-1]) / 100
    except ValueError:
        pass
    raise typer.BadParameter("write a percentage with its sign, such as 5%.")


def print_json(value: object) -> None:
    print(json.dumps(value))


def print_rows(title: str, rows: Sequence[Mapping[str, object]], *, whole: bool = True) -> None:
    """Print a table. Unless it is wanted `whole`, a long one is cut short."""
    console = display.console()
    if not rows:
        console.print(f"{title}: none")
        return
    shown = rows if whole else rows[:_ROWS_SHOWN]
    console.print(display.table(list(rows[0]), shown, title))
    if len(shown) < len(rows):
        console.print(f"and {len(rows) - len(shown):,} more, which --json lists")
