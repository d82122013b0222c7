"""The tunnel's speed and cost, beside its peers in the same run. Writes build/bench/tunnel.json."""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench import wireguard
from bench.mirror import enter_own_namespace
from evenwire_clustering.schedules.model import request_room
from evenwire_host.shaping import hypace
from tests.support.https import Https
from tests.tunnel.rig import CELL, ROOM, Rig, database, eventually, schedule

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build/bench"
PROGRAMS = BUILD / "programs/bin"

LARGE = 4 << 20
PAGE = 75_000
HEAD_ROOM = 1000
STREAMS = 16
READER_SPACING_NS = CELL * 8 * 1000 // 5


def build() -> None:
    folder = PROGRAMS.parent
    options = ["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release", "-DEVENWIRE_BENCH=ON"]
    options += ["-DEVENWIRE_GATEWAY=OFF"]
    for command in (["-S", ROOT, "-B", folder, *options], ["--build", folder]):
        subprocess.run(["cmake", *map(str, command)], check=True, stdout=subprocess.DEVNULL)


@contextmanager
def host(margins: list[str], listen: str = "127.0.0.1:0") -> Iterator[Rig]:
    """As on a real host, HyPace has one core, and all that is started meanwhile has the rest."""
    *others, own = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig:
        rig.start_hypace(*margins, "--cpus", str(own), listen=listen)
        rig.callback(os.sched_setaffinity, 0, [*others, own])
        os.sched_setaffinity(0, others)
        yield rig


def one_schedule(size: int, first_ms: float, spacing_ns: int = 0) -> bytes:
    """One schedule that holds `size` bytes. With no spacing, it is as fast as the host allows."""
    return database([schedule(-(-(size + HEAD_ROOM) // ROOM), first_ms, spacing_ns)])


def run(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def framed_service(rig: Rig, size: int, first_ms: float, spacing_ns: int = 0) -> Path:
    service = rig.service(one_schedule(size, first_ms, spacing_ns), memory_mb=8192)
    rig.spawn(PROGRAMS / "source", service.ring_path, size, pass_fds=[service.ring], checked=False)
    eventually(lambda: rig.control.usage(service.name)["guest_seen"], "the guest")
    return rig.config(service)


def shaped(margins: list[str], seconds: int, gbps: float | None = None) -> dict[str, Any]:
    """Counts only the real cells of responses that arrived whole. Schedules may set the rate."""
    calls, first_ms, cells = 24, 100 if gbps else 50, LARGE / ROOM
    spacing_ns = (calls * cells * CELL * 8 / gbps - first_ms * 1e6) / cells if gbps else 0
    with host(margins) as rig:
        config = framed_service(rig, LARGE, first_ms, max(round(spacing_ns), 0))
        delivered, failures = map(
            int, run(PROGRAMS / "callers", "load", config, calls, seconds).split()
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


def wrk(url: str, connections: int, seconds: int, prefix: Sequence[str] = ()) -> tuple[float, int]:
    """Successful requests a second, and how many failed."""
    report = run(
        *prefix, "wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", url
    )
    [(requests, elapsed)] = re.findall(r"(\d+) requests in ([\d.]+)s", report)
    failures = sum(map(int, re.findall(r"Non-2xx or 3xx responses: (\d+)", report)))
    return (int(requests) - failures) / float(elapsed), failures


def large_objects(url: str, seconds: int, client: list[str]) -> dict[str, Any]:
    wrk(url, STREAMS, 1, client)
    rate, failures = wrk(url, STREAMS, seconds, client)
    return {"gbps": rate * LARGE * 8 / 1e9, "overruns": failures}


def goodput(margins: list[str], seconds: int) -> dict[str, Any]:
    with (
        wireguard.client_namespace() as client,
        host(margins, f"{wireguard.WIRE_ADDRESS}:0") as rig,
    ):
        name = rig.file(os.urandom(LARGE)).name
        service = rig.service(one_schedule(LARGE, first_ms=60), rig.nginx(rig.folder))
        rig.prefix = client
        return large_objects(f"{rig.connect(service).url}/{name}", seconds, client)


def wireguard_go(program: Path, seconds: int) -> dict[str, Any]:
    """The same server, client, streams, namespaces and cores as in `goodput`."""
    with (
        wireguard.client_namespace() as client,
        wireguard.tunnel(program, client),
        tempfile.TemporaryDirectory() as folder,
        Rig(Path(folder)) as rig,
    ):
        name = rig.file(os.urandom(LARGE)).name
        rig.nginx(rig.folder, f"listen {wireguard.INNER_ADDRESS}:80;")
        return large_objects(f"http://{wireguard.INNER_ADDRESS}/{name}", seconds, client)


def pages(margins: list[str], seconds: int) -> dict[str, Any]:
    """Each way has both cores. A request has the two cells of a page view."""
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as peers:
        name, upstream = peers.file(os.urandom(PAGE)).name, peers.nginx(peers.folder)
        plain = wrk(f"http://{upstream}/{name}", 64, seconds)[0]
        with Https(peers.folder).nginx(peers.folder) as port:
            tls = wrk(f"https://127.0.0.1:{port}/{name}", 64, seconds)[0]
        with host(margins) as rig:
            upstream = rig.nginx(peers.folder)
            room = request_room(2, CELL)
            service = rig.service(one_schedule(PAGE, 8), upstream, request_bytes=room)
            rate, failures = wrk(f"{rig.connect(service).url}/{name}", 64, seconds)
    return {
        "nginx_per_second": plain,
        "nginx_tls_per_second": tls,
        "shaped_per_second": rate,
        "shaped_to_nginx_tls": rate / tls,
        "overruns": failures,
    }


def paced_readers(margins: list[str]) -> dict[str, Any]:
    """Adds readers until a response overruns, or they get under 95% of their 5 Mbit/s."""
    cells, trials = 1000, []
    for count in (50, 100, 200, 300, 400, 600, 800, 1200):
        with host(margins) as rig:
            config = framed_service(rig, cells * ROOM - HEAD_ROOM, 150, READER_SPACING_NS)
            failures, mean_ms = map(
                float, run(PROGRAMS / "callers", "readers", config, count, 5).split()
            )
            status = rig.control.command("status")
        pace = cells * READER_SPACING_NS / 1e6 / (mean_ms - 150)
        late = status["late_batches"] / status["batches"]
        trials.append({"readers": count, "overruns": failures, "pace": pace, "late_share": late})
        if failures or pace < 0.95:
            break
    served = [each["readers"] for each in trials if not each["overruns"] and each["pace"] >= 0.95]
    return {"served": max(served, default=0), "trials": trials}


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


def measure(peer: Path, seconds: int, rounds: int) -> dict[str, Any]:
    """The headline figures take turns, so that a noisy spell hits them alike."""
    probe = hypace.probe()
    margins = hypace.margin_options(probe)
    turns: list[dict[str, Any]] = [
        {
            "limit": {"gbps": float(run(PROGRAMS / "limit", seconds))},
            "fastest_limit": {"gbps": float(run(PROGRAMS / "limit", seconds, "fastest"))},
            "shaped": shaped(margins, seconds),
            "wireguard_go": wireguard_go(peer, seconds),
            "goodput": goodput(margins, seconds),
        }
        for _ in range(rounds)
    ]
    rates = {f"{key}_gbps": statistics.median(t[key]["gbps"] for t in turns) for key in turns[0]}
    return {
        **rates,
        "shaped_to_limit": rates["shaped_gbps"] / rates["limit_gbps"],
        "shaped_to_fastest_limit": rates["shaped_gbps"] / rates["fastest_limit_gbps"],
        "goodput_to_wireguard_go": rates["goodput_gbps"] / rates["wireguard_go_gbps"],
        "half_rate": shaped(margins, seconds, rates["shaped_gbps"] / 2),
        "paced_readers": paced_readers(margins),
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
    build()
    peer = wireguard.install(BUILD)
    enter_own_namespace("bench.tunnel")
    report = json.dumps(measure(peer, arguments.seconds, arguments.rounds), indent=2)
    (BUILD / "tunnel.json").write_text(report + "\n")
    print(report)


if __name__ == "__main__":
    main()
