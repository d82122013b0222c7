"""The agent's config file: TOML, whose keys are the long options of `evenwire host run`."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any

import typer

from evenwire_host.core.errors import UsageError
from evenwire_host.core.options import Options


class Reading:
    """As the object of `run`'s context, this receives the options, and no agent starts."""

    options: Options


def _use(context: typer.Context, path: Path | None) -> Path | None:
    if path is not None:
        options = {
            option.opts[0].removeprefix("--"): option
            for option in context.command.params
            if option.expose_value and option.name != "config"
        }
        defaults = {}
        for key, value in _read(path).items():
            if key not in options:
                near = difflib.get_close_matches(key, options, n=1)
                hint = f"Did you mean {near[0]}?" if near else "See `evenwire host run --help`."
                raise UsageError(f"{path}: there is no setting {key!r}. {hint}")
            defaults[str(options[key].name)] = _as_typed(value, options[key], f"{path}: {key}")
        context.default_map = defaults
    return path


ConfigFile = Annotated[
    Path | None,
    typer.Option(is_eager=True, callback=_use, help="A TOML file of defaults for these options."),
]


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not TOML: {error}.") from None


def _as_typed(value: object, option: Any, where: str) -> bool | str | list[str]:
    """The value as it would be typed, so that the option judges it by its usual rules."""
    if option.is_flag:
        if not isinstance(value, bool):
            raise UsageError(f"{where} must be true or false, without quotes.")
        return value
    if not option.multiple:
        return _word(value, f"{where} must be one string or number.")
    complaint = f"{where} must be a list of strings or numbers, in [brackets]."
    if not isinstance(value, list):
        raise UsageError(complaint)
    return [_word(item, complaint) for item in value]


def _word(value: object, complaint: str) -> str:
    if type(value) not in (str, int, float) or "\0" in str(value):
        raise UsageError(complaint)
    return str(value)
