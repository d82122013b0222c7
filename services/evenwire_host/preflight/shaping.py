"""Checks of HyPace itself: its folder, its address, and how well it keeps time."""

import errno
import ipaddress
import os
import shutil
import socket
from pathlib import Path

from evenwire_host.core.errors import HostError
from evenwire_host.core.options import Options
from evenwire_host.preflight.findings import Finding, failed, ok, warning
from evenwire_host.shaping import hypace

MIN_FREE_BYTES = 1 << 30


def status_of_running(state: Path) -> hypace.Status | None:
    try:
        with hypace.Control(state / "hypace.sock") as control:
            return control.status()
    except hypace.HyPaceError:
        return None


def state_folder(state: Path) -> Finding:
    nearest = next(path for path in (state, *state.absolute().parents) if os.access(path, os.F_OK))
    if not nearest.is_dir():
        return failed("state", f"{nearest} is not a folder.", "Set `state` to a folder.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        return failed(
            "state",
            f"This user cannot write to {nearest}.",
            "Run the check as root or as the agent's user, or set `state` to a writable folder.",
        )
    if nearest == state and state.stat().st_mode & 0o077:
        return warning(
            "state", f"{state} holds client keys, and is open to others.", "Set its mode to 0700."
        )
    free = shutil.disk_usage(nearest).free
    if free < MIN_FREE_BYTES:
        return warning(
            "state",
            f"{state} has only {free >> 20} MiB free for schedules and usage.",
            f"Free {MIN_FREE_BYTES >> 30} GiB there.",
        )
    return ok("state", f"{state} is private, and has room.")


def address(options: Options, running: bool) -> Finding:
    host, _, port = options.listen.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 1 << 16):
        return failed("address", f"{options.listen!r} is not HOST:PORT.", "Correct `listen`.")
    try:
        family, kind, _, _, place = socket.getaddrinfo(
            host.strip("[]"), int(port), type=socket.SOCK_DGRAM
        )[0]
        if not running:
            with socket.socket(family, kind) as trial:
                trial.bind(place)
    except (OSError, UnicodeError) as error:
        taken = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
        return failed(
            "address",
            f"HyPace cannot listen on {options.listen}: {error}.",
            f"Stop what `ss -ulpn sport = {port}` shows, or change `listen`."
            if taken
            else "Set `listen` to an address of this machine.",
        )
    bound = ipaddress.ip_address(place[0])
    if bound.is_unspecified and not options.advertise:
        return failed(
            "address",
            f"Clients cannot connect to {options.listen}.",
            "Set `advertise` to the HOST:PORT that they should use.",
        )
    if bound.is_loopback:
        return warning(
            "address",
            f"Only this machine can reach {options.listen}.",
            "Set `listen` and `advertise`.",
        )
    return ok("address", f"Clients will send UDP to {options.advertise or options.listen}.")


def probe(options: Options) -> Finding:
    try:
        measured = hypace.probe(options.probe_seconds, next(iter(options.release_cpus), None))
    except HostError as error:
        return failed("timing", str(error), "Correct what it names, or reinstall the package.")
    rate = f"{measured['cells_per_second']:,} cells a second for each thread"
    if measured["grade"] == "masked":
        return ok("timing", f"This host is masked, at {rate}.")
    return warning(
        "timing",
        f"This host is best-effort, at {rate}: {'; '.join(measured['reasons'])}.",
        "Give HyPace an isolated core on bare metal.",
    )


def record(status: hypace.Status) -> Finding:
    """Judge a running HyPace by its counters, because a probe would compete for its core."""
    if not status["memory_locked"]:
        return warning(
            "timing",
            "HyPace could not lock its memory, so a page fault can make a batch late.",
            "Start the agent with LimitMEMLOCK=infinity.",
        )
    counted = f"{status['late_batches']:,} of {status['batches']:,} batches were late"
    if status["late_batches"]:
        return warning("timing", f"{counted}.", "Give HyPace an isolated core on bare metal.")
    return ok("timing", f"{counted}.")
