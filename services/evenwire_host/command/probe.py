"""The `host probe` verb."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated

import typer


def probe(
    seconds: Annotated[float, typer.Option(min=0.1, help="How long to load a core.")] = 1.0,
    cpu: Annotated[int | None, typer.Option(min=0, help="The core to try.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON.")] = False,
) -> None:
    """Grade this host, and show the margins that HyPace would use on it."""
    from evenwire_host.shaping import hypace

    measured = hypace.probe(seconds, cpu)
    print(json.dumps(measured) if as_json else "\n".join(_lines(measured)))


def _lines(fields: Mapping[str, object], prefix: str = "") -> Iterator[str]:
    for name, value in fields.items():
        label = prefix + name.replace("_", " ")
        match value:
            case dict():
                yield from _lines(value, f"{label} ")
            case list():
                yield f"{label:21} {', '.join(value) or '-'}"
            case bool():
                yield f"{label:21} {'yes' if value else 'no'}"
            case _:
                yield f"{label:21} {value:{',' if isinstance(value, int) else ''}}"
