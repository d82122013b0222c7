"""How the agent judges a core's accounts, and finds a guest's kernel threads."""

import pytest

from evenwire_host.defences.run_time import kernel_threads
from evenwire_host.defences.run_time.crowding import WINDOW_NS, Accounts, Crowding, no_task_ns

# Percentages of a window: idle, in turn, and out of turn. The rest is foreign.
IDLE, BUSY, SHARED, STRAYING = (93, 4, 0), (0, 99, 0), (0, 80, 0), (50, 48, 2)
BOOT, EMPTY = "excuse", "forget"


def verdicts(*windows):
    crowding, totals, now, said = Crowding(1), Accounts(0, 0, 0), 0, []
    crowding.crowded(now, lambda: totals)
    for window in windows:
        if window in (BOOT, EMPTY):
            getattr(crowding, window)()
            continue
        spent = (WINDOW_NS * percent // 100 for percent in window)
        totals = Accounts(*map(sum, zip(totals, spent, strict=True)))
        now += WINDOW_NS
        said.append(crowding.crowded(now, lambda totals=totals: totals))
    return "".join("x" if crowded else "." for crowded in said)


@pytest.mark.parametrize(
    ("windows", "said"),
    [
        ((IDLE, BUSY, BUSY, IDLE), "...."),
        ((SHARED, SHARED, SHARED, BUSY), ".xx."),
        ((STRAYING, STRAYING, IDLE), ".x."),
        ((SHARED, BUSY, STRAYING, IDLE), "...."),
        ((SHARED, BOOT, SHARED, BUSY), "..."),
        ((SHARED, SHARED, BOOT, BUSY, BUSY), ".xx."),
        ((SHARED, SHARED, EMPTY, BUSY, BUSY), ".x.."),
    ],
)
def test_a_core_is_crowded_after_two_bad_windows_without_a_boot(windows, said):
    assert verdicts(*windows) == said


def test_time_without_a_task_is_idle_waiting_interrupts_and_steal(tmp_path):
    stat = tmp_path / "stat"
    stat.write_text(
        "cpu 9 9 9 9 9 9 9 9 9 9\ncpu1 7 7 7 1 2 4 8 16 7 7\ncpu10 9 9 9 9 9 9 9 9 9 9\n"
    )
    assert (no_task_ns(1, stat), no_task_ns(2, stat)) == (310_000_000, 0)


@pytest.mark.parametrize(
    ("task", "name", "found"),
    [
        ("90", b"vhost-77", ["vhost-77"]),
        ("77/task/90", b"vhost-77", ["vhost-77"]),
        ("90", b"kvm-pit/77", ["kvm-pit/77"]),
        ("90", b"vhost-770", []),
        ("90", b"\xff\n", []),
    ],
)
def test_a_guests_own_kernel_threads_are_found(tmp_path, task, name, found):
    (tmp_path / "91").mkdir()  # A process that has just ended
    (tmp_path / task).mkdir(parents=True)
    (tmp_path / task / "comm").write_bytes(name + b"\n")
    assert kernel_threads.working_for(77, tmp_path) == found
