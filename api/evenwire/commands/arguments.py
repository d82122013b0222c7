"""Arguments that several verbs take."""

from pathlib import Path
from typing import Annotated

import typer

Id = Annotated[str, typer.Argument(metavar="ID", help="Its ID.")]
Ref = Annotated[str, typer.Argument(metavar="NAME", help="Its name or ID.")]
NewName = Annotated[str, typer.Argument(help="Letters, digits, dots, dashes and underscores.")]
CorpusId = Annotated[str, typer.Argument(metavar="CORPUS", help="The corpus's ID.")]
ServiceRef = Annotated[str, typer.Argument(metavar="SERVICE", help="The service's name or ID.")]
CsvFile = Annotated[
    Path | None,
    typer.Option("--csv", allow_dash=True, help="Write CSV to this file, or to - for the output."),
]
