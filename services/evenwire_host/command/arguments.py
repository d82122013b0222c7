"""From the words of a command line to `Options` that go together."""

import os
import re
import socket
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

from evenwire_host.core.errors import UsageError
from evenwire_host.core.options import Options

_NAME = r"([A-Za-z0-9][A-Za-z0-9._-]{0,127})"
_IMAGE = re.compile(_NAME + r"=(unix:.+|\S+:[0-9]{1,5})")
_VM_IMAGE = re.compile(_NAME + r"=(.+)")
_ADDRESS = re.compile(r"\S+:([0-9]{1,5})")
_BRIDGE = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,14}")
# Typer gives a repeated option as a list, which `options_from` converts.
_REPEATED: dict[object, object] = {tuple: list[int] | None, Mapping: list[str] | None}


def parameters() -> Iterator[Parameter]:
    """One keyword parameter, as Typer reads them, for each field of `Options` that is an option."""
    for field in fields(Options):
        if get_origin(field.type) is Annotated:
            kind, option = get_args(field.type)
            default = Parameter.empty if field.default is MISSING else field.default
            if repeated := _REPEATED.get(get_origin(kind)):
                kind, default = repeated, None
            annotation = Annotated[kind, option]  # type: ignore[valid-type]
            yield Parameter(
                field.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation
            )


def options_from(given: dict[str, Any], join_token_file: Path | None) -> Options:
    """`given` has a value for each of `parameters`."""
    converted: dict[str, Any] = {
        "name": given["name"] or socket.gethostname(),
        "join_token": _join_token(join_token_file),
        "images": dict(map(_image, given["images"] or ())),
        "vm_images": dict(map(_vm_image, given["vm_images"] or ())),
        "release_cpus": tuple(given["release_cpus"] or ()),
        "min_run_cpus": tuple(sorted(set(given["min_run_cpus"] or ()))),
    }
    options = Options(**given | converted)
    _check_machine_options(options)
    _check_replica_options(options)
    _check_blurring_options(options)
    _check_run_time_options(options)
    return options


def _join_token(file: Path | None) -> str | None:
    # Taken out of the environment, so that no child inherits it.
    from_environment = os.environ.pop("EVENWIRE_JOIN_TOKEN", "")
    token = (file.read_text("latin-1") if file else from_environment).strip()
    if not (token.isascii() and token.isprintable()):
        raise UsageError("The join token holds characters that no token has.")
    return token or None


def _image(option: str) -> tuple[str, str]:
    if not (parts := _IMAGE.fullmatch(option)):
        raise UsageError(f"--image {option!r} is not NAME=HOST:PORT or NAME=unix:PATH.")
    return parts[1], parts[2]


def _vm_image(option: str) -> tuple[str, Path]:
    if not (parts := _VM_IMAGE.fullmatch(option)):
        raise UsageError(f"--vm-image {option!r} is not NAME=DIR.")
    return parts[1], Path(parts[2])


def _check_machine_options(options: Options) -> None:
    if (options.vm_images or options.guest_bridge) and not (options.hypervisor or options.gate):
        raise UsageError(
            "--vm-image and --guest-bridge need --hypervisor kvm, qemu or xen, or --gate."
        )
    if twice := options.images.keys() & options.vm_images.keys():
        raise UsageError(f"Both --image and --vm-image offer {min(twice)}. Rename one.")
    if options.guest_bridge and not _BRIDGE.fullmatch(options.guest_bridge):
        raise UsageError(f"--guest-bridge {options.guest_bridge!r} is not an interface's name.")


def _check_replica_options(options: Options) -> None:
    if options.replica_listen and not options.gate:
        raise UsageError("--replica-listen needs --gate.")
    if options.replica_advertise and not options.replica_listen:
        raise UsageError("--replica-advertise needs --replica-listen.")
    for address in filter(None, (options.replica_listen, options.replica_advertise)):
        if not (parts := _ADDRESS.fullmatch(address)) or int(parts[1]) > 65535:
            raise UsageError(f"{address!r} is not HOST:PORT, as replicas need.")


def _check_blurring_options(options: Options) -> None:
    if options.blur_bits and (options.hypervisor != "qemu" or options.images or options.openstack):
        raise UsageError(
            "--blur-bits must reach every guest's clock, and only emulation allows that. It needs "
            "--hypervisor qemu, and neither --image nor --openstack."
        )


def _check_run_time_options(options: Options) -> None:
    if not (options.min_run_us or options.min_run_cpus):
        return
    if options.hypervisor == "xen":
        if options.min_run_cpus:
            raise UsageError("Xen keeps --min-run-us on every core. Leave out --min-run-cpu.")
    elif not (options.hypervisor and options.min_run_us and options.min_run_cpus):
        raise UsageError(
            "A minimum run time needs --hypervisor, --min-run-us and, except on Xen, --min-run-cpu."
        )
    elif options.openstack:
        raise UsageError("The agent cannot keep Nova's servers off --min-run-cpu. Drop one option.")
    elif both := set(options.min_run_cpus) & set(options.release_cpus):
        raise UsageError(f"Both --cpu and --min-run-cpu name CPU {min(both)}. Give each its own.")
