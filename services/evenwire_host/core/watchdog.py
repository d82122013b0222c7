"""Notices a thread of the agent that has stopped making progress.

A watched thread must make progress within its allowance. A wait that has a bound of its own, such
as a call to the control plane, declares that bound with `waiting`, and the allowance grows by it
meanwhile.
"""

import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from evenwire_host.core import systemd

log = logging.getLogger(__name__)

TICK_S = 1.0
ALLOWANCE_S = 7.0
"""The usual allowance. While a thread is past its own, the agent sends no heartbeat."""
STUCK_S = 15.0
"""The agent ends itself once a thread is this far past its allowance."""
DISK_S = 300.0
"""The wait for a disk, which can be long while the host copies an image to it."""


@dataclass(eq=False)
class _Loop:
    thread: threading.Thread
    allowance_s: float
    still_s: float = 0.0


_current: ContextVar[_Loop | None] = ContextVar("loop", default=None)


def progressed() -> None:
    """The calling thread has made progress."""
    if loop := _current.get():
        loop.still_s = 0.0


@contextmanager
def waiting(seconds: float) -> Iterator[None]:
    """The calling thread may make no progress in this block for as long as `seconds`."""
    loop = _current.get()
    if loop is None:
        yield
        return
    usual_s = loop.allowance_s
    loop.still_s, loop.allowance_s = 0.0, usual_s + seconds
    try:
        yield
    finally:
        loop.still_s, loop.allowance_s = 0.0, usual_s


def sleep(seconds: float) -> None:
    with waiting(seconds):
        time.sleep(seconds)


class Watchdog:
    """It counts ticks and reads no clock, so a suspended machine does not look stuck."""

    def __init__(self, end: Callable[[int], None] = os._exit) -> None:
        self._end = end
        self._loops: set[_Loop] = set()

    @contextmanager
    def watching(self, allowance_s: float = ALLOWANCE_S) -> Iterator[None]:
        """Watch the calling thread for the length of the block."""
        loop = _Loop(threading.current_thread(), allowance_s)
        self._loops.add(loop)
        token = _current.set(loop)
        try:
            yield
        finally:
            _current.reset(token)
            self._loops.remove(loop)

    def all_progressing(self) -> bool:
        return all(loop.still_s <= loop.allowance_s for loop in self._loops.copy())

    def run(self) -> None:
        while True:
            time.sleep(TICK_S)
            self.tick()

    def tick(self) -> None:
        for loop in self._loops.copy():
            loop.still_s += TICK_S
            if loop.still_s > loop.allowance_s + STUCK_S:
                # Log from another thread, because logging itself may be what is stuck.
                last_words = threading.Thread(target=_log_stuck, args=(loop,), daemon=True)
                last_words.start()
                last_words.join(TICK_S)
                # An orderly stop would wait for the thread that is stuck.
                self._end(1)
                return
        systemd.notify_alive()


def _log_stuck(loop: _Loop) -> None:
    frame = sys._current_frames().get(loop.thread.ident or 0)
    log.critical(
        "The thread %s has been stuck for %g seconds, so the agent ends, for its supervisor to "
        "start it again. The thread is here:\n%s",
        loop.thread.name,
        loop.still_s,
        "".join(traceback.format_stack(frame)).rstrip(),
    )
