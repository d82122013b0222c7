"""What the local verbs share: their options, and the reading of a corpus."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from evenwire import display
from evenwire.errors import EvenwireError, UsageError

if TYPE_CHECKING:
    from evenwire_clustering.corpus import Corpus

_ROWS_SHOWN = 20


class Objective(StrEnum):
    RELATIVE = "relative"
    BYTES = "bytes"


CorpusPath = Annotated[
    str,
    typer.Argument(
        help="A folder, a tar or zip, a running server's URL, a CSV, or what evenwire scan, find, "
        "du, aws s3 ls or rclone lsjson printed. - is standard input.",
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
Pages = Annotated[bool, typer.Option(help="Read HTML, to hide whole pages and not only files.")]
Origins = Annotated[
    list[str] | None,
    typer.Option(
        "--origin", help="An origin by which absolute URLs mean this site; may be repeated."
    ),
]
_crawl_option = partial(typer.Option, rich_help_panel="Crawling a URL")
HeadersFile = Annotated[
    Path | None,
    _crawl_option(help="Send the headers in this file, such as Cookie: a=b, one a line."),
]
Exclude = Annotated[
    list[str] | None,
    _crawl_option(
        help="Never ask for targets that match this, such as /admin or sort=*; may be repeated."
    ),
]
MaxPages = Annotated[int, _crawl_option(min=1, max=1_000_000, help="The most links to follow.")]
Rate = Annotated[float, _crawl_option(min=0.1, help="The most requests in a second.")]
Seed = Annotated[int, typer.Option(min=0, help="One seed gives one result.")]
Effort = Annotated[float, typer.Option(help="Scales the time spent searching among videos.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print only JSON.")]


@dataclass(frozen=True)
class CrawlOptions:
    headers_file: Path | None = None
    exclude: Sequence[str] | None = None
    max_pages: int = 200_000
    rate: float = 50.0


def is_url(path: Path | str) -> bool:
    return str(path).lower().startswith(("http://", "https://"))


def load_corpus(
    path: Path | str,
    root: str | None = None,
    manifests: bool = True,
    *,
    pages: bool = True,
    origins: Sequence[str] = (),
    crawl: CrawlOptions | None = None,
) -> "Corpus":
    """Read a folder, a file, standard input or a running server, and pass on what was noted."""
    from evenwire.survey.reading import crawl_server, read_files

    if is_url(path) and (root is not None or not pages):
        raise UsageError("A crawl reads a server's pages by URL. Leave out --root and --no-pages.")
    with display.progress("Crawling" if is_url(path) else "Reading") as advance:
        if is_url(path):
            corpus = crawl_server(str(path), origins, advance, **vars(crawl or CrawlOptions()))
        else:
            corpus = read_files(
                str(path), origins, advance, root=root, manifests=manifests, pages=pages
            )
    for note in corpus.notes:
        display.say(note)
    return corpus


def check_output(output: Path | None, *inputs: Path | str) -> None:
    """Refuse, before the long work, a file that cannot or must not be written."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise EvenwireError(f"Cannot write {output}: give a file in a folder that exists.")
    if output.is_file() and any(Path(each).is_file() and output.samefile(each) for each in inputs):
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
