"""Tells when a core's time goes to anything but its guests' turns."""

import logging
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

log = logging.getLogger(__name__)

WINDOW_NS = 5_000_000_000
# Other work on the core delays turns, and may be a neighbour's. The kernel's own is far below this.
_MOST_FOREIGN = 0.10
# A stopped guest's threads still finish the system calls that they are in.
_MOST_OUT_OF_TURN = 0.01
# A guest that is killed frees its memory out of turn, so one bad window is not enough.
_BAD_WINDOWS = 2


class Accounts(NamedTuple):
    """Running totals for one core, in nanoseconds."""

    no_task: int
    """Idle, in an interrupt, or taken by a hypervisor below this host."""
    in_turn: int
    """Used by a guest in its turn, by hyturn, or by the cleanser."""
    out_of_turn: int
    """Used by a guest that should have been stopped."""


class Crowding:
    def __init__(self, cpu: int) -> None:
        self._cpu = cpu
        self._began: tuple[int, Accounts] | None = None
        self._bad_windows = 0

    def excuse(self) -> None:
        """Drop the present window, because a QEMU starts or ends on the core without turns."""
        self._began = None

    def forget(self) -> None:
        """Drop the verdict on a core that is now empty, since nothing will judge it for a while."""
        self._began, self._bad_windows = None, 0

    def crowded(self, now_ns: int, read: Callable[[], Accounts]) -> bool:
        if not self._began:
            self._began = now_ns, read()
        elif now_ns - self._began[0] >= WINDOW_NS:
            (began_ns, before), after = self._began, read()
            self._began = now_ns, after
            spent = Accounts(*(late - early for early, late in zip(before, after, strict=True)))
            self._judge(now_ns - began_ns, spent)
        return self._bad_windows >= _BAD_WINDOWS

    def _judge(self, window_ns: int, spent: Accounts) -> None:
        foreign, out_of_turn = 1 - sum(spent) / window_ns, spent.out_of_turn / window_ns
        bad = foreign > _MOST_FOREIGN or out_of_turn > _MOST_OUT_OF_TURN
        self._bad_windows = self._bad_windows + 1 if bad else 0
        if self._bad_windows == _BAD_WINDOWS:
            log.warning(
                "CPU %d spends %.0f%% of its time on other tasks than guests, and %.0f%% on guests "
                "out of turn. Keep other work off it with isolcpus.",
                self._cpu,
                100 * max(foreign, 0),
                100 * out_of_turn,
            )


def no_task_ns(cpu: int, stat: Path = Path("/proc/stat")) -> int:
    """The kernel only samples the time of tasks, but it measures idle time."""
    rows = (line.split() for line in stat.read_text().splitlines())
    # The columns are idle, iowait, irq, softirq and steal. A CPU that is offline has no row.
    ticks = sum(sum(map(int, row[4:9])) for row in rows if row[0] == f"cpu{cpu}")
    return ticks * 1_000_000_000 // os.sysconf("SC_CLK_TCK")
