"""The tunnel's speed and cost, beside its peers in the same run. Writes build/bench/tunnel.json."""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench import wireguard
from evenwire_host.shaping import hypace
from tests.tunnel.rig import CELL, ROOM, Rig, database, eventually, schedule

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build/bench"
PROGRAMS = BUILD / "programs/bin"

LARGE = 4 << 20
PAGE = 75_000
HEAD_ROOM = 1000


def build() -> None:
    folder = PROGRAMS.parent
    options = ["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", "-DEVENWIRE_BENCH=ON"]
    for command in (["-S", ROOT, "-B", folder, *options], ["--build", folder]):
        subprocess.run(["cmake", *map(str, command)], check=True, stdout=subprocess.DEVNULL)


@contextmanager
def host(margins: list[str]) -> Iterator[Rig]:
    """As on a real host, HyPace has one core, and all that is started meanwhile has the rest."""
    *others, own = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        rig.start_hypace(*margins, "--cpus", str(own))
        rig.callback(os.sched_setaffinity, 0, [*others, own])
        os.sched_setaffinity(0, others)
        yield rig


def unpaced(size: int, first_ms: float) -> bytes:
    """One schedule that holds `size` bytes, and sends them as fast as the host allows."""
    return database([schedule(-(-(size + HEAD_ROOM) // ROOM), first_ms, spacing_ns=0)])


def run(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def framed_service(rig: Rig, size: int, first_ms: float) -> Path:
    service = rig.service(unpaced(size, first_ms))
    rig.spawn(PROGRAMS / "source", service.ring_path, size, pass_fds=[service.ring], checked=False)
    eventually(lambda: rig.control.usage(service.name)["guest_seen"], "the guest")
    return rig.config(service)


def shaped(margins: list[str], seconds: int) -> dict[str, Any]:
    """Counts only the real cells of responses that arrived whole."""
    with host(margins) as rig:
        config = framed_service(rig, LARGE, first_ms=50)
        delivered, failures = map(
            int, run(PROGRAMS / "callers", "load", config, 24, seconds).split()
        )
        status = rig.control.command("status")
        sent = rig.counters(rig.services[0])
    return {
        "gbps": delivered / ROOM * CELL * 8 / seconds / 1e9,
        "overruns": failures,
        "cells_a_batch": sent["wire_bytes_out"] / CELL / status["batches"],
        "resent_share": sent["resent_bytes_out"] / sent["wire_bytes_out"],
        "work_ns": status["work_ns"],
        "late_share": status["late_batches"] / status["batches"],
        "release_error_ns": status["release_error_ns"],
    }


def wrk(url: str, connections: int, seconds: int) -> tuple[float, int]:
    """Successful requests a second, and how many failed."""
    report = run("wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", url)
    [(requests, elapsed)] = re.findall(r"(\d+) requests in ([\d.]+)s", report)
    failures = sum(map(int, re.findall(r"Non-2xx or 3xx responses: (\d+)", report)))
    return (int(requests) - failures) / float(elapsed), failures


@contextmanager
def website(margins: list[str], size: int, first_ms: float) -> Iterator[tuple[str, str]]:
    """One object's URL on nginx, and through the whole tunnel."""
    with host(margins) as rig:
        name = rig.file(os.urandom(size)).name
        upstream = rig.nginx(rig.folder)
        client = rig.connect(rig.service(unpaced(size, first_ms), upstream))
        yield f"http://{upstream}/{name}", f"{client.url}/{name}"


def goodput(margins: list[str], seconds: int) -> dict[str, Any]:
    with website(margins, LARGE, first_ms=60) as (_, url):
        wrk(url, 16, 1)
        rate, failures = wrk(url, 16, seconds)
    return {"gbps": rate * LARGE * 8 / 1e9, "overruns": failures}


def pages(margins: list[str], seconds: int) -> dict[str, Any]:
    with website(margins, PAGE, first_ms=8) as (direct, through):
        plain, (rate, failures) = wrk(direct, 64, seconds)[0], wrk(through, 64, seconds)
    return {"nginx_per_second": plain, "shaped_per_second": rate, "overruns": failures}


def footprint(pid: int, seconds: int = 3) -> tuple[float, int]:
    """A process's percent of a core over some seconds, and then its resident bytes."""

    def cpu_ns() -> int:
        tasks = Path(f"/proc/{pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)

    before = cpu_ns()
    time.sleep(seconds)
    percent = (cpu_ns() - before) / seconds / 1e7
    return percent, int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf(
        "SC_PAGESIZE"
    )


def cost(margins: list[str], tunnels: int) -> dict[str, Any]:
    """Idle, and then with the same one busy client however many others there are."""
    with host(margins) as rig:
        config = framed_service(rig, PAGE, first_ms=5)
        _, empty = footprint(rig.hypace.pid, 1)
        run(PROGRAMS / "callers", "idle", config, tunnels)
        percent, resident = footprint(rig.hypace.pid)
        live = rig.control.status()["tunnels"]
        run(PROGRAMS / "callers", "load", config, 4, 2)
        work = rig.control.command("status")["work_ns"]
    return {
        "tunnels": live,
        "idle_cpu_percent": percent,
        "resident_mb": resident / 1e6,
        "kb_a_tunnel": (resident - empty) / max(live, 1) / 1e3,
        "work_ns": work,
    }


def measure(seconds: int, rounds: int) -> dict[str, Any]:
    """The four headline figures take turns, so that a noisy spell hits them alike."""
    peer = wireguard.install(BUILD)
    probe = hypace.probe()
    margins = hypace.margin_options(probe)
    turns: list[dict[str, Any]] = [
        {
            "limit": {"gbps": float(run(PROGRAMS / "limit", seconds))},
            "shaped": shaped(margins, seconds),
            "wireguard_go": {"gbps": wireguard.gbps(peer, seconds)},
            "goodput": goodput(margins, seconds),
        }
        for _ in range(rounds)
    ]
    rates = {f"{key}_gbps": statistics.median(t[key]["gbps"] for t in turns) for key in turns[0]}
    return {
        **rates,
        "shaped_to_limit": rates["shaped_gbps"] / rates["limit_gbps"],
        "goodput_to_wireguard_go": rates["goodput_gbps"] / rates["wireguard_go_gbps"],
        "rounds": turns,
        "probe": probe,
        "pages_75kb": pages(margins, seconds),
        "cost": [cost(margins, tunnels) for tunnels in (0, 10, 1000, 10_000)],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if os.geteuid() != 0:
        parser.exit(1, "The wireguard-go baseline needs root, for its network namespaces.\n")
    build()
    report = json.dumps(measure(arguments.seconds, arguments.rounds), indent=2)
    (BUILD / "tunnel.json").write_text(report + "\n")
    print(report)


if __name__ == "__main__":
    main()
