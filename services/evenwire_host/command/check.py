"""The `host check` verb."""

import json
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import Annotated, Any

import typer

from evenwire_host.command.config import Reading
from evenwire_host.command.root import printable
from evenwire_host.core.errors import UsageError
from evenwire_host.core.options import Options
from evenwire_host.preflight.findings import Finding, failed, ok, warning

PACKAGE_CONFIG = Path("/etc/evenwire/host.toml")

_RETRY_S = 1.0


def check(
    context: typer.Context,
    config: Annotated[
        Path | None, typer.Option(help=f"The agent's config file, if not {PACKAGE_CONFIG}.")
    ] = None,
    wait: Annotated[
        float | None,
        typer.Option(
            min=0, metavar="SECONDS", help="Wait this long for a running, enrolled agent."
        ),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on a warning too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print only JSON.")] = False,
) -> None:
    """Check that this host is fit to shape, and name each fix. Exits with 1 if it is not."""
    if config is None and (PACKAGE_CONFIG.exists() or wait is not None):
        config = PACKAGE_CONFIG
    findings = _of_host(context, config, wait) if config else _of_machine()
    passed = not _any(findings, "failed") and not (strict and _any(findings, "warning"))
    if as_json:
        print(json.dumps({"ok": passed, "checks": [*map(asdict, findings)]}))
    else:
        for finding in findings:
            print(f"{finding.status:8} {finding.name:15} {printable(finding.detail)}")
            if finding.fix:
                print(f"{'':24} Fix: {printable(finding.fix)}")
    if not passed:
        raise typer.Exit(1)


def _of_machine() -> list[Finding]:
    from evenwire_host.preflight import checklist

    detail = f"There is no {PACKAGE_CONFIG}, so only the machine is checked."
    return [warning("config", detail, "Name a file with --config."), *checklist.of_machine()]


def _of_host(context: typer.Context, config: Path, wait: float | None) -> list[Finding]:
    from evenwire_host.preflight import checklist

    try:
        options = _options(context, config)
    except (UsageError, OSError) as error:
        return [failed("config", str(error), f"Correct {config}.")]
    except typer.BadParameter as error:
        return [failed("config", error.format_message(), f"Correct {config}.")]
    has_token = bool(options.join_token) or config.with_name("join-token").exists()
    deadline = time.monotonic() + (wait or 0)
    while True:
        findings = list(checklist.of_host(options, has_token, must_run=wait is not None))
        if not _any(findings, "failed") or time.monotonic() >= deadline:
            return [ok("config", f"{config} is valid."), *findings]
        time.sleep(_RETRY_S)


def _options(context: typer.Context, config: Path) -> Options:
    """Let `run` itself read the file, so that the check and the agent cannot disagree."""
    group: Any = context.parent
    run, reading = group.command.get_command(group, "run"), Reading()
    with run.make_context("run", ["--config", str(config)], parent=group, obj=reading) as parsed:
        run.invoke(parsed)
    if parsed.get_parameter_source("url").name == "DEFAULT":
        return replace(reading.options, url="")
    return reading.options


def _any(findings: list[Finding], status: str) -> bool:
    return any(finding.status == status for finding in findings)
