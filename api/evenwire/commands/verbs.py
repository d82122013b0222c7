"""Turns a function of a Session into a verb, so that all verbs of the API take the same options.

    @group.verb(waits=True)
    def create(session: Session, corpus: str, **fields: Unpack[CreateClustering]) -> None: ...

The verb gets the options that make a Session, and one option for each of `fields`.
"""

import inspect
import os
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import typer

from evenwire.client import Client
from evenwire.commands.local_options import percentage
from evenwire.commands.session import Session
from evenwire.errors import NoTokenError
from evenwire.fields import About

Verb = TypeVar("Verb", bound=Callable[..., None])

_PANEL = "Connection"
LOCAL_URL = "http://127.0.0.1:8470"
Url = Annotated[str, typer.Option(envvar="EVENWIRE_URL", help="The API.", rich_help_panel=_PANEL)]
TokenFile = Annotated[
    Path | None,
    typer.Option(
        envvar="EVENWIRE_TOKEN_FILE",
        help="Holds the token. Without it, the token is EVENWIRE_TOKEN.",
        rich_help_panel=_PANEL,
    ),
]
CaFile = Annotated[
    Path | None,
    typer.Option(envvar="EVENWIRE_CA_FILE", help="A private CA.", rich_help_panel=_PANEL),
]


class Group:
    """The verbs for one kind of resource."""

    def __init__(self, name: str, summary: str) -> None:
        self._name = name
        self._app = typer.Typer(help=summary, no_args_is_help=True)

    def verb(self, name: str | None = None, waits: bool = False) -> Callable[[Verb], Verb]:
        def add(function: Verb) -> Verb:
            self._app.command(name or _dashed(function.__name__))(command(function, waits))
            return function

        return add

    def default(self, function: Verb) -> Verb:
        """Run `function` when the group is named with no verb."""
        run = command(function)
        signature = inspect.signature(run)

        def unless_verb(context: typer.Context, **arguments: Any) -> None:
            if context.invoked_subcommand is None:
                run(**arguments)

        first = inspect.Parameter(
            "context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context
        )
        _sign(unless_verb, [first, *signature.parameters.values()])
        self._app.info.no_args_is_help = False
        self._app.callback(invoke_without_command=True)(unless_verb)
        return function

    def register(self, app: typer.Typer) -> None:
        app.add_typer(self._app, name=self._name, rich_help_panel="The API")


def command(
    function: Callable[..., None], waits: bool = False, wait_by_default: bool = False
) -> Callable[..., None]:
    """`function`, as Typer should see it. With `waits`, it also takes --wait and --timeout."""
    own = list(inspect.signature(function).parameters.values())[1:]
    unpacked = own.pop().annotation if _takes_fields(own) else None
    shared = [
        parameter.replace(default=wait_by_default) if parameter.name == "wait" else parameter
        for parameter in inspect.signature(connect).parameters.values()
        if waits or parameter.name not in ("wait", "timeout")
    ]
    fields = list(_field_options(unpacked)) if unpacked else []
    optional = {field.name for field in fields}

    def run(**arguments: Any) -> None:
        session = connect(**{each.name: arguments.pop(each.name) for each in shared})
        given = {k: v for k, v in arguments.items() if v is not None or k not in optional}
        # `--origins ''` means an empty list, because leaving the option out means no change.
        given |= {name: [] for name, value in given.items() if value == [""]}
        with session.client:
            function(session, **given)

    parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own, *fields, *shared)]
    run.__doc__ = function.__doc__
    _sign(run, parameters)
    return run


def add_verb(app: typer.Typer, name: str, function: Callable[..., None]) -> None:
    """Add a verb of the API that belongs to no group."""
    app.command(name, rich_help_panel="The API")(command(function))


def _sign(function: Callable[..., None], parameters: list[inspect.Parameter]) -> None:
    function.__annotations__ = {each.name: each.annotation for each in parameters}
    vars(function)["__signature__"] = inspect.Signature(parameters)


def moment(text: str) -> datetime:
    """An ISO 8601 date or time, in UTC unless it says otherwise."""
    try:
        parsed = datetime.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter("write it as 2026-01-31 or 2026-01-31T09:00.") from None
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def connect(
    *,
    wait: Annotated[bool, typer.Option(help="Wait until it is done.")] = False,
    timeout: Annotated[
        float | None, typer.Option(min=0, help="Stop waiting after this many seconds.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON.")] = False,
    url: Url = LOCAL_URL,
    token_file: TokenFile = None,
    ca_file: CaFile = None,
    tenant: Annotated[
        str | None,
        typer.Option(
            envvar="EVENWIRE_TENANT",
            help="As an operator, act for the tenant with this name or ID.",
            rich_help_panel=_PANEL,
        ),
    ] = None,
) -> Session:
    token = token_file.read_text("latin-1") if token_file else os.environ.get("EVENWIRE_TOKEN")
    if token is None:
        raise NoTokenError("There is no token. Set EVENWIRE_TOKEN, or give --token-file.")
    client = Client(url, token.strip(), ca_file=ca_file)
    tenant_id = None
    if tenant:
        # Only an operator may look tenants up, but a billing token may name one by its ID.
        is_operator = client.identity().role == "operator"
        tenant_id = client.tenants.find(tenant).id if is_operator else tenant
        client.act_for(tenant_id)
    return Session(client, as_json, wait, timeout, tenant_id)


def _takes_fields(parameters: list[inspect.Parameter]) -> bool:
    return bool(parameters) and parameters[-1].kind is inspect.Parameter.VAR_KEYWORD


def _field_options(unpacked: object) -> Iterator[inspect.Parameter]:
    (fields,) = get_args(unpacked)
    for name, hint in get_type_hints(fields, include_extras=True).items():
        # A `tenant_id` field gets no option of its own, because every verb has --tenant.
        if name != "tenant_id":
            kind, about = get_args(hint)
            yield inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, _option(name, kind | None, about)],
            )


def _option(name: str, kind: object, about: About) -> Any:
    flag, summary = f"--{_dashed(name.removesuffix('_id'))}", about.meaning.replace("`", "")
    reading: dict[str, Any] = {}
    if kind == datetime | None:
        reading = {"parser": moment, "metavar": "TIME"}
    elif about.fraction:
        reading = {"parser": percentage, "metavar": "PERCENT"}
    elif kind == bool | None:
        flag += f"/--no-{flag[2:]}"
    elif get_origin(get_args(kind)[0]) is list:
        summary += " Repeatable; '' for none." if kind == list[str] | None else " Repeatable."
    return typer.Option(flag, help=summary, show_default=about.default or False, **reading)


def _dashed(name: str) -> str:
    return name.replace("_", "-")
