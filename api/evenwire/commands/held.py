"""What a restore holds back: its report, and the verbs that list and release it."""

import json
import os
import sys
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from evenwire.commands.plane import DEFAULT_STATE, State, open_existing_plane

if TYPE_CHECKING:
    from evenwire_control.backups.holds import Kind, Outcome

Replaces = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        file_okay=False,
        metavar="FOLDER",
        help="The state folder of the control plane that ran last, which shows what was revoked "
        "since. For PostgreSQL, put its database's URL in EVENWIRE_REPLACES.",
    ),
]

_NOUNS = {"host": "host credential"}
_HOW_TO_GO_ON = """\
Hosts keep shaping, with the keys that they have. If the old control plane's state folder or
database is still there, restore again, and name it with --replaces or EVENWIRE_REPLACES.
Otherwise go on here, with the same --state or EVENWIRE_DATABASE_URL:
  1. `evenwire operator-token` makes a token that works.
  2. `evenwire held list` shows what is held. Revoke what should stay revoked. Image grants and
     links to Keystone projects are as the backup had them, so check those too.
  3. `evenwire held release --hosts` lets the hosts back in. Each that was in touch to the end
     then releases the keys that it still has, so that its readers carry on.
  4. `evenwire held release` takes IDs, --tokens, --keys or --all for the rest."""


def verbs() -> typer.Typer:
    group = typer.Typer(help="Keys and tokens that a restore held back.", no_args_is_help=True)
    group.command("list")(list_held)
    group.command()(release)
    return group


def list_held(
    state: State = DEFAULT_STATE,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """List them: kind, ID, tenant, the host, role or service, and name."""
    from evenwire_control.backups import holds

    with open_existing_plane(state) as plane, plane.read() as scope:
        rows = [asdict(each) for each in holds.listed(scope)]
    if as_json:
        print(json.dumps(rows))
        return
    for row in rows:
        # A tenant chose the name, so it is quoted, and cannot steer the terminal.
        print(row["kind"], row["id"], row["tenant"] or "-", row["of"], ascii(row["name"]), sep="\t")


def release(
    names: Annotated[
        list[str] | None, typer.Argument(help="IDs of tokens and keys, or hosts' names.")
    ] = None,
    hosts: Annotated[bool, typer.Option("--hosts", help="Every host's credential.")] = False,
    tokens: Annotated[bool, typer.Option("--tokens", help="Every other token.")] = False,
    keys: Annotated[bool, typer.Option("--keys", help="Every client key.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="All three.")] = False,
    tenant: Annotated[str | None, typer.Option(help="Only those of the tenant so named.")] = None,
    state: State = DEFAULT_STATE,
) -> None:
    """Let them work again, on your word that they were not revoked after the backup."""
    from evenwire_control.backups import holds

    wanted: dict[Kind, bool] = {"host": hosts, "token": tokens, "key": keys}
    kinds = [kind for kind, chosen in wanted.items() if chosen or everything]
    if not names and not kinds:
        raise typer.BadParameter("Give IDs, or --hosts, --tokens, --keys or --all.")
    with open_existing_plane(state) as plane, plane.write() as scope:
        released = holds.release(scope, names or [], kinds, tenant)
    print(f"Released {_counted(released)}.", file=sys.stderr)


def replaced(folder: Path | None) -> list[str]:
    """Name the old control plane. When --state names the new one, EVENWIRE_STATE is the old."""
    named = (folder or os.environ.get("EVENWIRE_STATE"), os.environ.get("EVENWIRE_REPLACES"))
    return [str(each) for each in named if each]


def describe(outcome: "Outcome") -> str:
    findings, lines = outcome.findings, []
    if findings.proof:
        lines.append(f"Checked what was revoked since against {findings.proof}.")
        lines.append("Anything that the old control plane revokes from now on stays valid here.")
    else:
        moment = f"{findings.lived_until:%Y-%m-%d %H:%M} UTC"
        lines.append(f"Cannot tell all that was revoked after {moment}:")
        lines += [f"  {doubt}" for doubt in findings.doubts]
    if outcome.revoked:
        lines.append(f"Revoked {_counted(outcome.revoked)}.")
    if outcome.stopped:
        stopped = _counted({"instance": outcome.stopped})
        lines.append(f"Stopped {stopped} whose image is no longer granted. Delete, or grant again.")
    if outcome.locked_out:
        names = ", ".join(outcome.locked_out)
        lines.append(f"These hosts need a join token for their name, or deleting again: {names}.")
    if outcome.held:
        lines.append(f"Held back {_counted(outcome.held)}. They do not work until released.")
        lines.append(_HOW_TO_GO_ON)
    return "\n".join(lines)


def _counted(counts: Mapping[Any, int]) -> str:
    parts = (f"{n:,} {_NOUNS.get(noun, noun)}{'s' * (n != 1)}" for noun, n in counts.items())
    return ", ".join(parts) or "nothing"
