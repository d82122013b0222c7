"""How a download through the tunnel shares a bottleneck with one TCP flow of the kernel's."""

import itertools
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from bench.mirror import Mirror, Route, mirror
from tests.tunnel.rig import ROOM, Rig, database, schedule

CONTROLLERS = ("cubic", "bbr")
SETTLING_S = 10
_IPERF_PORT = 5201


def measure(routes: Sequence[Route], seconds: int) -> list[dict[str, object]]:
    """All cases run at once, each on a path of its own. TCP has a start of two seconds."""
    cases = list(itertools.product(routes, CONTROLLERS))
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder)) as rig, ExitStack() as stack:
        paths = [stack.enter_context(mirror(route)) for route, _ in cases]
        rig.start_hypace(listen="0.0.0.0:4790")
        for at, (path, (_, controller)) in enumerate(zip(paths, cases, strict=True)):
            _start_tcp(rig, path, _IPERF_PORT + at, controller)
        time.sleep(2)
        for path, (route, _) in zip(paths, cases, strict=True):
            _start_download(rig, path, route.mbit * 10**6 // 8 * (seconds + 2 * SETTLING_S))
        time.sleep(SETTLING_S)
        before = [path.carried() for path in paths]
        time.sleep(seconds)
        after = [path.carried() for path in paths]
    return [
        vars(route)
        | {
            "tcp": controller,
            "tunnel_over_tcp": round((end[0] - start[0]) / (end[1] - start[1]), 2),
        }
        for (route, controller), start, end in zip(cases, before, after, strict=True)
    ]


def _start_tcp(rig: Rig, path: Mirror, port: int, controller: str) -> None:
    quiet = {"checked": False, "stderr": subprocess.DEVNULL}
    rig.spawn("iperf3", "-4", "-s", "-i0", "-p", port, **quiet)
    time.sleep(0.2)
    client = ["-c", path.new_address(), "-p", port, "-R", "-C", controller, "-i0", "-t3600"]
    rig.spawn("iperf3", *client, **quiet)


def _start_download(rig: Rig, path: Mirror, size: int) -> None:
    """With no guest, the schedule is all dummies, which the controller cannot tell from content."""
    service = rig.service(database([schedule(size // ROOM, first_ms=1)]))
    client = rig.connect(service, endpoint=f"{path.new_address()}:4790")
    connection = client.connection()
    rig.callback(connection.close)
    connection.request("GET", "/")
