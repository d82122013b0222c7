"""A TCP relay between a host and the control plane, which a test can cut or make faulty."""

import socket
import threading
from contextlib import suppress
from typing import Literal, Self

_DATABASE = b"EVWSCHED"


class Cable:
    def __init__(self, port: int) -> None:
        self.databases: Literal["pass", "stall", "corrupt"] = "pass"
        self.stalled = threading.Event()
        self.to_host = bytearray()
        self._target = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets: list[socket.socket] = []
        self._lock = threading.Lock()
        self._whole = True
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.cut()
        _end(self._listener)

    def cut(self) -> None:
        with self._lock:
            self._whole = False
            while self._sockets:
                _end(self._sockets.pop())

    def mend(self) -> None:
        self._whole = True

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                self._join(self._listener.accept()[0])

    def _join(self, host: socket.socket) -> None:
        control = socket.socket()
        with self._lock:
            if not self._whole or control.connect_ex(self._target):
                host.close()
                control.close()
                return
            self._sockets += [host, control]
        for ends in ((host, control, False), (control, host, True)):
            threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source: socket.socket, sink: socket.socket, to_host: bool) -> None:
        with suppress(OSError):
            while chunk := source.recv(1 << 16):
                if to_host:
                    self.to_host += chunk
                if _DATABASE in chunk and self.databases == "stall":
                    sink.sendall(chunk[: chunk.index(_DATABASE) + 40])
                    self.stalled.set()
                    return
                if self.databases == "corrupt":
                    chunk = chunk.replace(_DATABASE, _DATABASE.lower())
                sink.sendall(chunk)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def _end(sock: socket.socket) -> None:
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)
    sock.close()
