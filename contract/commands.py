"""The reference page for the command's verbs and options."""

import os
from collections.abc import Iterable, Iterator
from inspect import cleandoc
from typing import Any

import typer.main
from typer.core import TyperCommand

from contract.markdown import code, page, table
from evenwire import cli

_INTRODUCTION = """\
These are the verbs of the `evenwire` command, with the same words as their `--help`.
[The API](api.md) explains its output and exit codes."""
_SHARED = """\
## Options that verbs share

A verb that calls the API takes these. No option takes the token itself, because other users can
read command lines. Only a verb that shows `[--wait]` takes `--wait` and `--timeout`."""


def verbs() -> str:
    # The default state folder must not be that of whoever generates the page.
    os.environ.pop("XDG_STATE_HOME", None)
    every = dict(_walk("evenwire", typer.main.get_command(cli.build())))
    del every["evenwire"]
    shared = [each for each in every["evenwire jobs show"].params if not _is_argument(each)]
    names = (name for name in every if name.count(" ") == 1)
    contents = ([f"[{code(n)}](#{n.replace(' ', '-')})", _help(every[n])] for n in names)
    sections = [table(["Verb", "Does"], contents), _SHARED, _parameters(shared)]
    sections += (_verb(name, command, shared) for name, command in every.items())
    return page("Commands", _INTRODUCTION, sections)


def _walk(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    yield name, command
    for word, each in getattr(command, "commands", {}).items():
        if not each.hidden:
            yield from _walk(f"{name} {word}", each)


def _verb(name: str, command: Any, shared: list[Any]) -> str:
    parts = [f"{'#' * (name.count(' ') + 1)} {name}", _help(command)]
    if not hasattr(command, "commands"):
        common = {(each.name, each.help, each.default) for each in shared}
        own = [p for p in command.params if (p.name, p.help, p.default) not in common]
        words = [_label(each) for each in own if each.required or _is_argument(each)]
        words += ["[--wait]"] * any(p.name == "timeout" for p in command.params if p not in own)
        parts += [f"```text\n{' '.join([name, *words])}\n```", _parameters(own) if own else ""]
    return "\n\n".join(filter(None, parts))


def _parameters(parameters: Iterable[Any]) -> str:
    rows = (
        [code(_label(p)), _default(p), code(p.envvar) if p.envvar else "", _help(p)]
        for p in parameters
        if not p.hidden
    )
    return table(["Takes", "Default", "Environment", "Meaning"], rows)


def _label(parameter: Any) -> str:
    if _is_argument(parameter):
        return str(parameter.metavar or parameter.name.upper())
    label, _ = parameter.get_help_record(typer.Context(TyperCommand(None)))
    return str(label).replace(" range>", ">")


def _default(parameter: Any) -> str:
    shown = parameter.show_default
    default = shown if isinstance(shown, str) else parameter.default
    if parameter.required:
        return "required"
    if default is True:
        return "on"
    return "" if default is False or default in (None, "") else code(default)


def _help(item: Any) -> str:
    return " ".join(cleandoc(item.help or "").split())


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")
