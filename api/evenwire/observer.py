"""What someone on the wire sees: loopback relays that record times and sizes, never content."""

import selectors
import socket
import struct
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

Direction = Literal["in", "out"]
"""As in HyPace's counters: `out` is from the host, and `in` towards it."""

# Linux's numbers for two socket options that Python does not name.
_SO_RCVBUFFORCE = 33
_SO_TIMESTAMPNS = 35
_TIMESPEC = struct.Struct("@ll")

_BUFFER_BYTES = 32 << 20
_READ_BYTES = 1 << 16


@dataclass(frozen=True, slots=True)
class Packet:
    """One datagram, or one read from a TCP stream."""

    time_ns: int
    direction: Direction
    size: int


def split_endpoint(endpoint: str) -> tuple[str, int]:
    """`HOST:PORT` or `[IPV6]:PORT`, as a socket address."""
    host, _, port = endpoint.rpartition(":")
    return host.strip("[]"), int(port)


class _Relay(ABC):
    """Listens at `endpoint`, forwards to a target, and keeps a record of what passes."""

    def __init__(self, front: socket.socket, port: int = 0) -> None:
        front.bind(("127.0.0.1", port))
        self.endpoint = "{}:{}".format(*front.getsockname())
        self._front = front
        self._packets: list[Packet] = []
        self._lock = threading.Lock()
        self._last_seen = 0.0
        self._selector = selectors.DefaultSelector()
        self._stop_signal, stop_watch = socket.socketpair()
        self._selector.register(stop_watch, selectors.EVENT_READ)
        self._watch(front, self._from_client)
        self._thread = threading.Thread(target=self._run, name="observer", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop_signal.close()
        self._thread.join()
        for key in self._selector.get_map().values():
            assert isinstance(key.fileobj, socket.socket)
            key.fileobj.close()
        self._selector.close()

    def take(self, quiet: float = 0.0) -> list[Packet]:
        """What passed since the last call, once nothing has passed for `quiet` seconds."""
        while (remaining := self._last_seen + quiet - time.monotonic()) > 0:
            time.sleep(remaining)
        with self._lock:
            packets, self._packets = self._packets, []
        return packets

    @abstractmethod
    def _from_client(self) -> None: ...

    def _watch(self, sock: socket.socket, on_readable: Callable[[], None]) -> None:
        self._selector.register(sock, selectors.EVENT_READ, on_readable)

    def _record(self, packet: Packet) -> None:
        with self._lock:
            self._packets.append(packet)
        self._last_seen = time.monotonic()

    def _run(self) -> None:
        while True:
            for key, _ in self._selector.select():
                if key.data is None:
                    return
                # An empty socket or an absent peer ends this read, and not the relay.
                with suppress(OSError):
                    key.data()


class Observer(_Relay):
    """A UDP relay to put between `gpace connect` and HyPace. Times are the kernel's stamps.

    with Observer(hypace_endpoint) as observer:
        ...  # gpace connect --endpoint {observer.endpoint}
        packets = observer.take(quiet=0.05)
    """

    def __init__(self, target: str) -> None:
        super().__init__(_datagram_socket(socket.AF_INET))
        found = socket.getaddrinfo(*split_endpoint(target), type=socket.SOCK_DGRAM)[0]
        self._family, self._target = found[0], found[4]
        self._backs: dict[tuple[str, int], socket.socket] = {}

    def _from_client(self) -> None:
        datagram, client = self._receive(self._front, "in")
        if client not in self._backs:
            back = self._backs[client] = _datagram_socket(self._family)
            back.connect(self._target)
            self._watch(back, partial(self._from_host, back, client))
        self._backs[client].send(datagram)

    def _from_host(self, back: socket.socket, client: tuple[str, int]) -> None:
        datagram, _ = self._receive(back, "out")
        self._front.sendto(datagram, client)

    def _receive(self, sock: socket.socket, direction: Direction) -> tuple[bytes, Any]:
        room = socket.CMSG_SPACE(_TIMESPEC.size)
        datagram, stamps, _, sender = sock.recvmsg(_READ_BYTES, room, socket.MSG_DONTWAIT)
        seconds, nanoseconds = _TIMESPEC.unpack(stamps[0][2])
        self._record(Packet(seconds * 10**9 + nanoseconds, direction, len(datagram)))
        return datagram, sender


class StreamObserver(_Relay):
    """A TCP relay to put before an unshaped server. Only the sum of its sizes is exact."""

    def __init__(self, target: str, port: int = 0) -> None:
        super().__init__(socket.socket(), port)
        self._target = split_endpoint(target)
        self._front.listen()

    def _from_client(self) -> None:
        client, _ = self._front.accept()
        try:
            server = socket.create_connection(self._target)
        except OSError:
            client.close()
            return
        self._watch(client, partial(self._forward, client, server, "in"))
        self._watch(server, partial(self._forward, server, client, "out"))

    def _forward(self, source: socket.socket, sink: socket.socket, direction: Direction) -> None:
        with suppress(ConnectionError):
            if chunk := source.recv(_READ_BYTES):
                self._record(Packet(time.time_ns(), direction, len(chunk)))
                sink.sendall(chunk)
                return
        for sock in (source, sink):
            self._selector.unregister(sock)
            sock.close()


def _datagram_socket(family: socket.AddressFamily) -> socket.socket:
    sock = socket.socket(family, socket.SOCK_DGRAM)
    sock.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
    # A datagram that the relay dropped would be resent, and so change what it observes.
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES)
    with suppress(PermissionError):
        sock.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _BUFFER_BYTES)
    return sock
