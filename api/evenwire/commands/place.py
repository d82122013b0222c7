"""The `place` verb."""

import json
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    app.command()(place)


def place(
    hosts: Annotated[int, typer.Option(min=1, max=1000, help="Hosts in the fleet.")],
    capacity: Annotated[int, typer.Option(min=1, help="The most replicas on one host.")],
    replicas: Annotated[int, typer.Option(help="Replicas of each guest: 3 or 5.")] = 3,
    seed: Annotated[int, typer.Option(help="Another seed gives another placement.")] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON.")] = False,
) -> None:
    """Find the fullest placement in which any two replicated guests share at most one host."""
    from evenwire_control.placement.packing import pack, upper_bound

    if replicas not in (3, 5):
        raise typer.BadParameter("a guest has 3 or 5 replicas.", param_hint="--replicas")
    placements, bound = (
        pack(hosts, capacity, replicas, seed),
        upper_bound(hosts, capacity, replicas),
    )
    if as_json:
        print(json.dumps({"placements": placements, "upper_bound": bound}))
        return
    for guest in placements:
        print(*guest)
    typer.echo(f"{len(placements):,} guests fit; no placement can hold over {bound:,}.", err=True)
