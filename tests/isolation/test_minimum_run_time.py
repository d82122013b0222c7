"""A minimum run time and cleansing, between guests that share a core under libvirt.

tests/guests/test_xen.py has Xen's rate limit. tests/c/isolation/test_rotation.c has the order
of events.
"""

import os
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from evenwire_host.core import cores
from evenwire_host.core.options import Options
from evenwire_host.defences import delays
from evenwire_host.defences.enforcer import Enforcer
from evenwire_host.defences.run_time import rotation
from tests.guests.hosts import SLOW_S
from tests.isolation.neighbours import (
    FIRST_CPU,
    LAST_CPU,
    Neighbourhood,
    confine,
    cpus_of,
    runs_us,
    sleeps_of,
)
from tests.support.servers import evenwire, wait_until

FLOOR_US = 10_000
RUNS = 100
SPIN = ["setpriv", "--pdeathsig", "KILL", "sh", "-c", "while :; do :; done"]
OPTIONS = ("--min-run-us", FLOOR_US, "--min-run-cpu", LAST_CPU, "--image", "shop=127.0.0.1:1")
DELAYED = {"min_run_us": FLOOR_US, "cleansing": "delayed"}
OPTIMISTIC = {"min_run_us": FLOOR_US, "cleansing": "optimistic"}
STRANGER = {"min_run_us": FLOOR_US, "tenant": 1}


@pytest.fixture(scope="module")
def hood(tmp_path_factory):
    with Neighbourhood(tmp_path_factory.mktemp("run-time")) as hood:
        yield hood.open(*OPTIONS)


def runs_under_the_floor(victim, watcher):
    """The watcher wakes as often as it can, to see the core."""
    with victim.loaded(), watcher.loaded(kib=1, pause_us=30):
        return sum(run < FLOOR_US for run in runs_us(victim.pid(), watcher.pid(), RUNS))


def cleansings_over_short_runs(hood, guest):
    """The cleanser sleeps once after each. They are counted while `guest` has RUNS short runs."""
    cleanser = hood.pid("hyturn-cleanse")
    before, reported = sleeps_of(cleanser), guest.short_runs()
    # The first report to come may tell of runs that were before the count began.
    first = wait_until(lambda: (now := guest.short_runs()) > reported and now, "a report")
    wait_until(lambda: guest.short_runs() >= first + RUNS, "short runs")
    return sleeps_of(cleanser) - before


class TestGuests:
    def test_the_host_offers_its_floor_and_cleansing_for_machines_only(self, hood):
        assert hood.facts().defences == {"minimum-run-time": ["site"], "cleansing": ["site"]}
        assert hood.facts().min_run_us == FLOOR_US

    def test_a_process_guest_is_kept_off_the_core(self, hood):
        process = hood.create(image="shop")
        process.reach("running")
        assert LAST_CPU not in cpus_of(hood.pid("gpace", "serve"))
        process.delete()

    def test_undefended_guests_are_kept_off_the_core_and_have_no_floor(self, hood):
        guests = hood.pair({}, {"tenant": 1})
        for guest in guests:
            assert LAST_CPU not in cpus_of(guest.pid())
            confine(guest.pid(), FIRST_CPU)
        assert runs_under_the_floor(*guests) > 0
        assert (guests[0].billed("min_run_ms"), guests[0].short_runs()) == (0, 0)
        confine(guests[0].pid(), LAST_CPU)
        rotation = f"--hypervisor qemu --min-run-us 1000 --min-run-cpu {LAST_CPU}"
        assert "would take no turns" in hood.refusal(rotation)

    def test_a_busy_guest_keeps_the_core_for_the_floor(self, hood):
        victim, watcher = hood.pair(DELAYED, STRANGER)
        assert cpus_of(victim.pid()) == cpus_of(watcher.pid()) == {LAST_CPU}
        assert runs_under_the_floor(victim, watcher) == 0
        wait_until(lambda: victim.billed("min_run_ms"), "the bill")

    def test_short_runs_are_cleansed_and_whole_ones_are_not(self, hood):
        victim, watcher = hood.pair(DELAYED, STRANGER)
        assert cleansings_over_short_runs(hood, victim) >= RUNS - 1
        with victim.loaded():
            assert cleansings_over_short_runs(hood, watcher) == 0

    def test_a_guest_that_is_moved_off_its_core_is_not_shown_as_defended(self, hood):
        hood.clear()
        (guest,) = hood.pair(DELAYED)
        confine(guest.pid(), FIRST_CPU)
        wait_until(lambda: guest.instance().defence_lapses, "a lapse")
        shown = guest.instance()
        lapses = {(lapse.defence, lapse.cause) for lapse in shown.defence_lapses}
        assert lapses == {("minimum-run-time", "crowded-core"), ("cleansing", "crowded-core")}
        assert shown.timing_defences == []
        hood.clear()

    def test_other_work_on_the_core_is_shown_as_a_lapse(self, hood):
        (guest,) = hood.pair(STRANGER)
        with subprocess.Popen(["taskset", "--cpu-list", str(LAST_CPU), *SPIN]) as other:
            try:
                (lapse,) = wait_until(lambda: guest.instance().defence_lapses, "a lapse", SLOW_S)
            finally:
                other.terminate()
        assert (lapse.defence, lapse.cause) == ("minimum-run-time", "crowded-core")
        hood.clear()

    def test_guests_end_with_a_killed_hyturn_and_come_back_under_another(self, hood):
        guests = hood.pair(DELAYED, STRANGER)
        pids = [guest.pid() for guest in guests]
        os.kill(hood.pid("hyturn"), signal.SIGKILL)
        wait_until(lambda: not any(Path(f"/proc/{pid}").exists() for pid in pids), "their end")
        assert runs_under_the_floor(*hood.pair(DELAYED, DELAYED)) == 0

    def test_only_the_optimistic_form_cleanses_an_idle_core_among_one_tenants_guests(self, hood):
        delayed, _ = hood.pair(DELAYED, DELAYED)
        assert cleansings_over_short_runs(hood, delayed) == 0
        _, optimistic = hood.pair(DELAYED, OPTIMISTIC)
        assert cleansings_over_short_runs(hood, optimistic) > 0

    def test_guests_end_with_a_killed_agent_and_do_not_start_under_a_lower_floor(self, hood):
        guests = hood.pair(DELAYED, OPTIMISTIC)
        hood.host.end_agent("KILL")
        wait_until(lambda: not any(guest.pid() for guest in guests), "their end")
        hood.start_agent("--min-run-us", FLOOR_US // 2, "--min-run-cpu", LAST_CPU)
        guests[0].reach("failed")
        assert f"no longer offers a minimum run time of {FLOOR_US}" in guests[0].instance().error
        assert guests[0].pid() is None

    def test_a_core_that_cannot_be_had_is_refused(self, hood):
        every = " ".join(f"--min-run-cpu {cpu}" for cpu in os.sched_getaffinity(0))
        assert "is not online" in hood.refusal(
            "--hypervisor qemu --min-run-us 999 --min-run-cpu 9999"
        )
        assert "leave no CPU" in hood.refusal(f"--hypervisor qemu --min-run-us 999 {every}")


def test_hyturn_books_a_guest_that_someone_else_continues_as_out_of_turn():
    add, in_turn, strayed = 1, 5, 6
    with ExitStack() as stack:
        hyturn = Enforcer("hyturn", "--cpu", str(LAST_CPU), "--floor-us", "500000")
        spinners = [stack.enter_context(subprocess.Popen(SPIN)) for _ in range(2)]
        stack.callback(hyturn.kill)
        for number, spinner in enumerate(spinners):
            stack.callback(spinner.kill)
            confine(spinner.pid, LAST_CPU)
            stack.callback(os.close, pidfd := os.pidfd_open(spinner.pid))
            hyturn.order(add, number, spinner.pid, number << 8, fd=pidfd)
        wait_until(lambda: hyturn.order(in_turn) > 1e9, "a turn for each")
        assert hyturn.order(strayed) < 1e6

        def has_strayed():
            for spinner in spinners:
                spinner.send_signal(signal.SIGCONT)
            return hyturn.order(strayed) > 1e8

        wait_until(has_strayed, "time out of turn")


@pytest.mark.parametrize("can_flush", [False, True])
def test_kvm_offers_cleansing_only_with_a_flush_that_its_cpu_has(tmp_path, monkeypatch, can_flush):
    monkeypatch.setattr(rotation, "_cpu_can_flush", lambda: can_flush)
    options = Options(
        state=tmp_path, hypervisor="kvm", min_run_us=FLOOR_US, min_run_cpus=[LAST_CPU]
    )
    turns = rotation.Rotation(None, options, None)
    turns._hyturns[LAST_CPU].kill()
    assert ("cleansing" in turns.names) == (cores.flushes_l1d() or not can_flush)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--min-run-cpu 1", "needs --hypervisor"),
        ("--hypervisor kvm", "except on Xen, --min-run-cpu"),
        ("--hypervisor xen --min-run-cpu 1", "Leave out --min-run-cpu"),
        ("--hypervisor kvm --min-run-cpu 1 --openstack", "Nova's servers"),
        ("--hypervisor kvm --min-run-cpu 1 --cpu 1", "Give each its own"),
    ],
)
def test_options_that_would_leave_no_floor_are_refused(tmp_path, options, cause):
    result = evenwire("host", "run", "--state", tmp_path, "--min-run-us", 1000, *options.split())
    assert result.returncode != 0
    assert cause in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("host", "fields", "delay_us"),
    [
        ({"hypervisor": "kvm", "min_run_us": 5000}, {}, 0),
        ({"hypervisor": "kvm", "min_run_us": 5000}, {"min_run_us": 1000}, 30_000),
        ({"hypervisor": "xen", "min_run_us": 5000}, {}, 5000),
        ({"hypervisor": "qemu", "min_run_us": 5000, "blur_bits": 20}, {}, 1048),
    ],
)
def test_schedules_wait_for_the_hosts_floor_and_cap(tmp_path, host, fields, delay_us):
    assert delays.delay_us(fields, Options(state=tmp_path, **host)) == delay_us
