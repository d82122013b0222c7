"""A slow and lossy path inside one network namespace, for a kernel that has TUN but no netem.

A packet for any other address of the path's network leaves by a TUN device, and comes back with its
two addresses swapped. So a server on this machine's wildcard address seems to be far away, and each
address that a client uses for it makes that client look new to the server.
"""

import fcntl
import heapq
import itertools
import multiprocessing
import os
import random
import select
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator, MutableSequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.synchronize import Event

SERVER_PORTS = range(1, 10_000)
"""Packets from these ports go down the path, and all others go up."""

_TUNSETIFF, _TUN_WITHOUT_PREFIX = 0x400454CA, 0x1001
_REORDER_S = 0.003
_numbers = itertools.count(1)


@dataclass(frozen=True)
class Route:
    """Each direction has this rate and loss, and a tail-drop queue of one round trip."""

    rtt_ms: int
    loss: float = 0.0
    reordering: float = 0.0
    """The share of packets that are held back by 3 ms."""
    mbit: int = 20


class Mirror:
    def __init__(self, number: int, carried: MutableSequence[int]) -> None:
        self._number, self._carried, self._hosts = number, carried, itertools.count(2)

    def new_address(self) -> str:
        return f"10.9.{self._number}.{next(self._hosts)}"

    def carried(self) -> tuple[int, int]:
        """The bytes of UDP and of TCP that have come down the path."""
        return self._carried[socket.IPPROTO_UDP], self._carried[socket.IPPROTO_TCP]


def enter_own_namespace(module: str) -> None:
    """Start this program again in a new network namespace, unless it is in one."""
    if os.geteuid() != 0:
        sys.exit("This benchmark needs root, for its network namespace.")
    if not os.environ.get("EVENWIRE_OWN_NAMESPACE"):
        command = ["unshare", "--net", sys.executable, "-m", module, *sys.argv[1:]]
        os.execvpe("unshare", command, os.environ | {"EVENWIRE_OWN_NAMESPACE": "1"})
    ip("link set lo up")


def ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


@contextmanager
def mirror(route: Route) -> Iterator[Mirror]:
    number, processes = next(_numbers), multiprocessing.get_context("spawn")
    carried, ready = processes.RawArray("q", 256), processes.Event()
    relay = processes.Process(target=_relay, args=(number, route, carried, ready), daemon=True)
    relay.start()
    try:
        if not ready.wait(60):
            raise RuntimeError("The path's relay did not start.")
        yield Mirror(number, carried)
    finally:
        relay.kill()
        relay.join()


def _open_device(number: int) -> int:
    device, name = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK), f"mirror{number}"
    fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH", name.encode(), _TUN_WITHOUT_PREFIX))
    ip(f"address add 10.9.{number}.1/24 dev {name}")
    ip(f"link set {name} txqueuelen 10000 up")
    return device


def _relay(number: int, route: Route, carried: MutableSequence[int], ready: Event) -> None:
    device, chance, rtt = _open_device(number), random.Random(number), route.rtt_ms / 1000
    flying: list[tuple[float, bytes]] = []
    free_at = [0.0, 0.0]
    os.nice(-10)
    ready.set()

    def take(packet: bytes, now: float) -> None:
        is_down = int.from_bytes(packet[20:22]) in SERVER_PORTS
        if packet[0] != 0x45 or chance.random() < route.loss or free_at[is_down] - now > rtt:
            return
        free_at[is_down] = max(free_at[is_down], now) + len(packet) * 8 / (route.mbit * 1e6)
        carried[packet[9]] += len(packet) * is_down
        due = free_at[is_down] + rtt / 2 + _REORDER_S * (chance.random() < route.reordering)
        # Both checksums are sums, so the swap leaves them right.
        heapq.heappush(flying, (due, packet[:12] + packet[16:20] + packet[12:16] + packet[20:]))

    while True:
        select.select([device], [], [], max(flying[0][0] - time.monotonic(), 0) if flying else 1)
        with suppress(BlockingIOError):
            while True:
                take(os.read(device, 65536), time.monotonic())
        while flying and flying[0][0] <= time.monotonic():
            os.write(device, heapq.heappop(flying)[1])
