"""Asks a site's nginx for a sign of life, because `gpace serve` answers for itself alone."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

# It names no release, so nginx answers without opening any of the site's files.
_QUESTION = b"HEAD / HTTP/1.0\r\n\r\n"


class Probe:
    """Make it before the sandbox has had a request. It never blocks."""

    def __init__(self, bwrap_pid: int, path_inside: str) -> None:
        child = Path(f"/proc/{bwrap_pid}/task/{bwrap_pid}/children").read_text().strip()
        # The socket is held from now on, so the sandbox cannot point its name at another.
        self._file = os.open(f"/proc/{child}/root{path_inside}", os.O_PATH | os.O_NOFOLLOW)
        self._asking: socket.socket | None = None
        self._owed_since: float | None = None

    def silent_s(self) -> float:
        """Return for how long nginx has owed an answer, and ask again if no question is open."""
        now = time.monotonic()
        if self._asking:
            with suppress(BlockingIOError):
                self._hear(self._asking)
        if self._owed_since is None:
            self._owed_since = now
        if not self._asking:
            self._ask()
        return now - self._owed_since

    def close(self) -> None:
        self._hang_up()
        if self._file >= 0:
            os.close(self._file)
            self._file = -1

    def _ask(self) -> None:
        self._asking = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
        try:
            self._asking.connect(f"/proc/self/fd/{self._file}")
            self._asking.send(_QUESTION)
        except OSError:
            self._hang_up()

    def _hear(self, asking: socket.socket) -> None:
        with suppress(ConnectionError):
            if asking.recv(1):
                self._owed_since = None
        self._hang_up()

    def _hang_up(self) -> None:
        if self._asking:
            self._asking.close()
            self._asking = None
