"""What a mitigation domain and median timing buy, and cost, beside the same guest undefended.

The probe times a walk through memory by the guest's own clock. Its neighbour is a guest on the
same core that spins or is paused, at random. Work is timed from outside, over the guest's network:
as fast as that goes, and at the 100 Mbit/s of StopWatch's testbed.
"""

import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from tests.guests.hosts import BRIDGE, BRIDGE_ADDRESS, SLOW_S
from tests.isolation.gate import guests
from tests.isolation.gate.guests import Guest, InDomain, Replicated, Undefended
from tests.support.network import private_network

TRIALS = 60
ROUNDS = 3
STREAMS = 4
PROBE = r"#!/bin/sh\necho\nexec timer 1 200000\n"
# A host keeps this up even beside a busy neighbour. Its bulk transfers would take minutes.
SLOW = "domain, 100 ms, 8 MIPS"
FILES = {"100k": 100_000, "1m": 1_000_000, "10m": 10_000_000}


def run(*commands: str) -> None:
    for command in commands:
        subprocess.run(command.split(), check=True)


def lay_cable() -> None:
    """The client's address moves off the bridge, to the far end of a link that can be slowed."""
    # Or the bridge would answer for that address too, and frames would skip the link.
    Path("/proc/sys/net/ipv4/conf/all/arp_ignore").write_text("1")
    run(
        f"ip address flush dev {BRIDGE}",
        f"ip link add near up master {BRIDGE} type veth peer name far",
        f"ip address add {BRIDGE_ADDRESS}/24 dev far",
        "ip link set far up",
    )


def accuracy(readings: list[int], busy: list[bool]) -> float:
    """Of the best threshold for the first half of the trials, on the second half."""
    values, truth, half = np.array(readings), np.array(busy), len(busy) // 2
    guesses = [sign * values > sign * cut for cut in values[:half] for sign in (1, -1)]
    best = max(guesses, key=lambda guess: np.mean(guess[:half] == truth[:half]))
    return float(np.mean(best[half:] == truth[half:]))


def prepare_probe(guest: Guest) -> None:
    """The polling of gpace would take most of a slow guest's time, so that is stopped."""
    script = "/srv/cgi-bin/probe"
    guest.sh(f"killall -STOP gpace; printf '{PROBE}' >{script}; chmod +x {script}")


def probe(guest: Guest, neighbour: Undefended) -> float:
    order = random.Random(1)
    states = [state for _ in range(TRIALS // 2) for state in order.sample([False, True], 2)]
    readings = []
    for busy in states:
        neighbour.set_busy(busy)
        answer = httpx.get(f"{guest.url}/cgi-bin/probe", trust_env=False, timeout=SLOW_S)
        readings.append(int(answer.text.split()[0]))
    neighbour.set_busy(False)
    return accuracy(readings, states)


def median_seconds(work: Callable[[], object]) -> float:
    def once() -> float:
        began = time.monotonic()
        work()
        return time.monotonic() - began

    once()
    return statistics.median(once() for _ in range(ROUNDS))


def costs(guest: Guest) -> dict[str, float]:
    def fetch(name: str) -> None:
        assert len(client.get(f"{guest.url}/{name}").content) == FILES[name]

    guest.sh("; ".join(f"head -c {size} /dev/zero >/srv/{name}" for name, size in FILES.items()))
    with (
        httpx.Client(trust_env=False, timeout=SLOW_S) as client,
        ThreadPoolExecutor(STREAMS) as pool,
    ):
        works = {f"download {name}": lambda name=name: fetch(name) for name in FILES}
        works[f"{STREAMS} streams"] = lambda: list(pool.map(fetch, ["1m"] * 2 * STREAMS))
        seconds = {name: median_seconds(work) for name, work in works.items()}
        run("tc qdisc add dev near root tbf rate 100mbit burst 16k latency 100ms")
        seconds |= {f"{name}, 100 Mbit/s": median_seconds(work) for name, work in works.items()}
        run("tc qdisc delete dev near root")
    return seconds | {"sha256": median_seconds(lambda: guest.sh("sha256sum /srv/1m"))}


def missed_share(guest: InDomain, work: Callable[[], object]) -> float:
    def counters() -> dict[str, int]:
        counted: dict[str, int] = guests.next_status(guest.gate)["counters"]
        return counted

    before = counters()
    work()
    after = counters()
    missed, intervals = (after[n] - before[n] for n in ("missed_deadlines", "gate_intervals"))
    return missed / intervals


def measure(
    make: Callable[..., Guest], neighbour: Undefended, shared: set[int], with_costs: bool
) -> dict[str, Any]:
    figures: dict[str, Any] = {"seconds": {}, "missed": {}}

    def note(name: str, guest: Guest, work: Callable[[], object]) -> None:
        if isinstance(guest, InDomain):
            figures["missed"][name] = missed_share(guest, work)
        else:
            work()

    if with_costs:
        with make(None) as guest:
            guest.sh("true")
            note("idle", guest, lambda: time.sleep(3))
            note("at work", guest, lambda: figures.update(seconds=costs(guest)))
    with make(shared) as guest:
        prepare_probe(guest)
        note("probing", guest, lambda: figures.update(probe_accuracy=probe(guest, neighbour)))
    return figures


def kinds(image: Path, shared: set[int]) -> dict[str, Callable[..., Guest]]:
    """Each is given the core that it shares with the neighbour, or None."""

    def domain(interval_us: int, speed: int) -> Callable[..., Guest]:
        return lambda cpus: InDomain(image, interval_us, speed, number=50, cpus=cpus)

    rest = os.sched_getaffinity(0) - shared
    return {
        "undefended": lambda cpus: Undefended(image, number=50, cpus=cpus),
        "domain, 1 ms, 1000 MIPS": domain(1000, 10**9),
        SLOW: domain(100_000, 7_812_500),
        "3 replicas": lambda cpus: Replicated(image, [cpus, *[cpus and rest] * 2], number=50),
    }


def main() -> dict[str, Any]:
    shared, results = {max(os.sched_getaffinity(0))}, {}
    with tempfile.TemporaryDirectory() as folder, private_network(BRIDGE, BRIDGE_ADDRESS):
        lay_cable()
        image = guests.build(Path(folder))
        with Undefended(image, number=60, job="spin", cpus=shared) as neighbour:
            neighbour.sh("true")
            neighbour.set_busy(False)
            for name, make in kinds(image, shared).items():
                figures = results[name] = measure(make, neighbour, shared, name != SLOW)
                plain = results["undefended"]["seconds"]
                figures["slowdown"] = {k: v / plain[k] for k, v in figures["seconds"].items()}
                show(name, figures)
    return results


def show(name: str, figures: dict[str, Any]) -> None:
    print(f"{name}: the probe is right {figures['probe_accuracy']:.0%} of the time (chance 50%)")
    for work, seconds in figures["seconds"].items():
        print(f"  {work:26} {seconds * 1000:7.0f} ms {figures['slowdown'][work]:6.2f} times")
    for when, share in figures["missed"].items():
        print(f"  {share:.1%} of deadlines were missed, {when}")


if __name__ == "__main__":
    main()
