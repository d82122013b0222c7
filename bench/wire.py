"""Does the wire's timing tell a cluster's smallest object from its largest?

Fetches the two in pairs, in random order, and compares the kernel's stamps of their cells: with
masking on and off, and with an idle and a busy guest. Writes build/bench/wire.json.
"""

import argparse
import json
import random
import time
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.tunnel import BUILD, host, one_schedule
from evenwire.observer import Packet
from tests.tunnel.rig import CELL, Client

SIZES = {"smallest": 100, "largest": 100_000}
EPOCH_NS = 250_000
MEASURES = ("release_phase", "first_cell", "last_cell", "client_ack_phase")


def timings(packets: list[Packet]) -> list[int]:
    """A phase is a time within the epoch: what an observer who has found the grid would use."""
    requests = [p.time_ns for p in packets if p.direction == "in" and p.size == CELL]
    cells = [p.time_ns for p in packets if p.direction == "out" and p.size == CELL]
    last_ack = packets[-1].time_ns
    return [cells[0], cells[0] - requests[-1], cells[-1] - requests[-1], last_ack]


def fetch(client: Client, name: str) -> list[int]:
    assert client.observer is not None
    client.fetch(f"/{name}")
    time.sleep(0.001)
    return timings(client.observer.take(quiet=0.002))


def differences(client: Client, pairs: int) -> NDArray[np.float64]:
    """Largest minus smallest, in µs, for each pair and measure. No pair is left out."""
    order, rows = random.Random(1), []
    for _ in range(pairs):
        seen = {name: fetch(client, name) for name in order.sample(list(SIZES), 2)}
        rows.append(np.subtract(seen["largest"], seen["smallest"]))
    table = np.array(rows)
    phases = [i for i, measure in enumerate(MEASURES) if measure.endswith("phase")]
    table[:, phases] = (table[:, phases] + EPOCH_NS // 2) % EPOCH_NS - EPOCH_NS // 2
    return table / 1000


def median_with_interval(values: NDArray[np.float64]) -> dict[str, Any]:
    """The 95% interval comes from ranks, so stalls of milliseconds do not widen it."""
    ranked, reach = np.sort(values), 0.98 * len(values) ** 0.5
    low, high = (ranked[round(len(values) / 2 + side * reach)] for side in (-1, 1))
    return {
        "median_us": np.median(values),
        "interval_us": [low, high],
        "differs": bool(low * high > 0),
    }


def condition(masked: bool, busy: bool, pairs: int) -> dict[str, Any]:
    with host(["--epoch-us", str(EPOCH_NS // 1000), *([] if masked else ["--no-mask"])]) as rig:
        for name, size in SIZES.items():
            (rig.folder / name).write_bytes(random.randbytes(size))
        upstream = rig.nginx(rig.folder)
        service = rig.service(one_schedule(SIZES["largest"], first_ms=10), upstream)
        client = rig.connect(service, observed=True)
        if busy:
            rig.spawn("wrk", "-t1", "-c2", "-d1h", f"http://{upstream}/largest", checked=False)
        differences(client, 10)
        table = differences(client, pairs)
        status, counters = rig.control.status(), rig.counters(service)
    return {
        "masking": masked,
        "guest": "busy" if busy else "idle",
        "pairs": pairs,
        "late_share": status["late_batches"] / status["batches"],
        "overruns": counters["overruns_too_slow"],
        **{measure: median_with_interval(table[:, i]) for i, measure in enumerate(MEASURES)},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=500)
    pairs = max(parser.parse_args().pairs, 20)
    rows = [
        condition(masked, busy, pairs) for masked, busy in product((True, False), (False, True))
    ]
    BUILD.mkdir(parents=True, exist_ok=True)
    (BUILD / "wire.json").write_text(json.dumps(rows, indent=2) + "\n")
    for row in rows:
        print(f"masking {'on' if row['masking'] else 'off'}, {row['guest']} guest:")
        for measure in MEASURES:
            low, high = row[measure]["interval_us"]
            print(f"  {measure:18} {row[measure]['median_us']:8.2f} µs  [{low:.2f}, {high:.2f}]")


if __name__ == "__main__":
    main()
