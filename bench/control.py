"""The control plane on PostgreSQL and Redis: pushes to a fleet, reads, and a large upload.

Run it from the checkout, as `python -m bench.control`. docs/benchmarks.md explains the figures.
"""

import argparse
import asyncio
import gc
import json
import os
import random
import resource
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg

from bench.control_fleet import Fleet
from tests.support.control import Operator, Tenant
from tests.support.servers import (
    ControlServer,
    Postgres,
    Redis,
    Worker,
    all_pointed,
    environment,
    free_port,
    wait_until,
)

PUSHES = 300
IDLE_S = 20
CONNECTIONS = 8
ROUNDS = 5
ROUND_S = 2


@contextmanager
def counting_statements(postgres: Postgres) -> Iterator[list[int]]:
    """Count what the database executes meanwhile, from its own log."""

    def log_statements(which: str) -> None:
        with psycopg.connect(postgres.url("postgres"), autocommit=True) as connection:
            connection.execute(f"ALTER SYSTEM SET log_statement = '{which}'")
            connection.execute("SELECT pg_reload_conf()")

    log_statements("all")
    start, count = postgres.log.stat().st_size, []
    yield count
    logged = postgres.log.read_bytes()[start:]
    count.append(logged.count(b"LOG:  statement") + logged.count(b"LOG:  execute"))
    log_statements("none")


async def measure_fleet(
    postgres: Postgres, servers: list[ControlServer], tenant: Tenant, sizes: list[int]
) -> list[dict]:
    # This process holds every host, so a collection would stop them all and be timed as a push.
    gc.disable()
    results, choose = [], random.Random(0).choice
    async with Fleet(servers, tenant) as fleet:
        for size in sizes:
            say(f"Growing the fleet to {size:,} hosts")
            await fleet.grow(size)
            # The fleet is not idle until a sweep has pointed each new service's name at its host.
            await asyncio.to_thread(wait_until, lambda: all_pointed(servers[0]), "the names", 600)
            with counting_statements(postgres) as statements:
                await asyncio.sleep(IDLE_S)
            before = fleet.states_received
            latencies = [await fleet.push(choose(fleet.hosts)) for _ in range(PUSHES)]
            results.append(
                {
                    "hosts": size,
                    "median_ms": round(statistics.median(latencies) * 1000, 1),
                    "p99_ms": round(statistics.quantiles(latencies, n=100)[-1] * 1000, 1),
                    "hosts_woken_per_change": (fleet.states_received - before) / PUSHES,
                    "idle_statements_per_second": statements[0] / IDLE_S,
                }
            )
    return results


async def requests_per_second(port: int, path: str, token: str) -> float:
    """Keep connections busy with a client that costs far less than the server does."""
    request = (
        f"GET {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {token}\r\n\r\n".encode()
    )

    async def fetch_until(deadline: float) -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        answered = 0
        while time.perf_counter() < deadline:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(head.split(b"content-length: ")[1].split()[0]))
            answered += 1
        writer.close()
        return answered

    began = time.perf_counter()
    counts = await asyncio.gather(*(fetch_until(began + ROUND_S) for _ in range(CONNECTIONS)))
    return sum(counts) / (time.perf_counter() - began)


def measure_reads(server: ControlServer, tenant: Tenant) -> dict:
    """Take turns between the two servers, so that a busy spell costs both alike."""
    say("Reading one service, through the API and through a bare route")
    path, port = f"/v1/services/{tenant.service()['id']}", free_port()
    command = [sys.executable, "-m", "bench.control_bare", str(port)]
    with subprocess.Popen(command, env=environment(server.env)) as bare:
        try:
            wait_until(lambda: listens(port), "the bare route")
            rounds = [
                [
                    asyncio.run(requests_per_second(one, path, tenant.token))
                    for one in (server.port, port)
                ]
                for _ in range(1 + ROUNDS)
            ][1:]
        finally:
            bare.terminate()
    ours, theirs = (statistics.median(column) for column in zip(*rounds, strict=True))
    return {
        "api_per_second": round(ours),
        "bare_per_second": round(theirs),
        "ratio": round(ours / theirs, 2),
    }


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def measure_upload(server: ControlServer, worker: Worker, tenant: Tenant, objects: int) -> dict:
    say(f"Uploading, clustering and scheduling {objects:,} objects")
    result: dict[str, float] = {
        "objects": objects,
        "api_peak_mb_before": peak_mb(server.process.pid),
    }

    def finish(step: str, began: float, job: dict) -> str:
        job = wait_until(lambda: (row := tenant.finished(job))["finished_at"] and row, step, 3600)
        assert job["state"] == "succeeded", job
        result[f"{step}_s"] = round(time.perf_counter() - began, 1)
        return job["resource_id"]

    corpus = finish("corpus", time.perf_counter(), tenant.upload(generated_corpus(objects)))
    job = tenant.post("/v1/clusterings", corpus_id=corpus, min_size=1000)
    clustering = finish("clustering", time.perf_counter(), job)
    finish(
        "schedule_set",
        time.perf_counter(),
        tenant.post("/v1/schedule-sets", clustering_id=clustering),
    )
    pid = worker.process.pid
    pool = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return result | {
        "api_peak_mb": peak_mb(server.process.pid),
        "worker_peak_mb": max(map(peak_mb, pool)),
    }


def generated_corpus(objects: int) -> Iterator[bytes]:
    size = random.Random(0).lognormvariate
    yield b"name,size\n"
    for start in range(0, objects, 10_000):
        numbers = range(start, min(start + 10_000, objects))
        yield b"".join(b"wiki/%d/page-%d.html,%d\n" % (n % 997, n, size(9, 1.2)) for n in numbers)


def peak_mb(pid: int | str) -> int:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) // 1024


def say(message: str) -> None:
    print(message, file=sys.stderr)


def measure(stack: ExitStack, hosts: list[int], objects: int) -> dict:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis(folder))
    env = {"EVENWIRE_DATABASE_URL": postgres.new_database(), "EVENWIRE_BROKER_URL": redis.url}
    servers = [stack.enter_context(ControlServer(folder / "state", env)) for _ in range(2)]
    worker = stack.enter_context(Worker(folder, env))
    room = dict.fromkeys(("services", "instances", "cpus", "memory_mb"), 10**6)
    tenant = Operator(servers[0]).tenant(
        requests_per_minute=10**8, reserved_cells_per_second=10**9, **room
    )
    return {
        "cpus": os.cpu_count(),
        "reads": measure_reads(servers[0], tenant),
        "upload": objects and measure_upload(servers[0], worker, tenant, objects),
        "pushes": asyncio.run(measure_fleet(postgres, servers, tenant, hosts)),
        "load_average": round(os.getloadavg()[1], 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="*", default=[100, 1000])
    parser.add_argument("--objects", type=int, default=1_000_000)
    parser.add_argument("--output", type=Path, default=Path("build/bench/control.json"))
    options = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as stack:
        report = json.dumps(measure(stack, sorted(options.hosts), options.objects), indent=2)
    options.output.parent.mkdir(parents=True, exist_ok=True)
    options.output.write_text(report + "\n")
    print(report)


if __name__ == "__main__":
    main()
