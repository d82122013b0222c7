"""The agent's end of hyblur and hyturn (hypervisor-core/isolation/orders/orders.h)."""

import socket
import struct
import subprocess

from evenwire_host.core import programs
from evenwire_host.core.errors import HostError

_ORDER = struct.Struct("=IIQQ")
_REPLY = struct.Struct("=Q")
_REPLY_S = 30.0


class Enforcer:
    """A program that ends when this object or the agent does. One thread at a time may use it."""

    def __init__(self, name: str, *options: str) -> None:
        self._name = name
        self._socket, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.settimeout(_REPLY_S)
        # Not programs.spawn, which would tie it to the thread of whichever guest needed it first.
        with theirs:
            self._process = subprocess.Popen(
                [programs.find_program(name), *options],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                env={},
                start_new_session=True,
            )

    def alive(self) -> bool:
        return self._process.poll() is None

    def order(
        self, verb: int, guest: int = 0, first: int = 0, second: int = 0, fd: int | None = None
    ) -> int:
        """Return the reply's value. A program that gives none is killed."""
        message = _ORDER.pack(verb, guest, first, second)
        try:
            socket.send_fds(self._socket, [message], [] if fd is None else [fd])
            reply = self._socket.recv(1024)
        except OSError:
            reply = b""
        if not reply:
            self.kill()
            raise HostError(f"{self._name} has ended, or does not answer. Its own line says why.")
        if cause := reply[_REPLY.size :]:
            raise HostError(f"{self._name}: {cause.decode(errors='replace')}")
        return int(_REPLY.unpack(reply)[0])

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.close()
