"""Time blurring: between two tenants' guests, and then its parts without a guest."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

import gpace
from evenwire_host.core import programs
from evenwire_host.core.errors import HostError
from evenwire_host.defences.blurring import self_test
from evenwire_host.defences.blurring.budget import Budgets
from evenwire_host.defences.enforcer import Enforcer
from evenwire_host.defences.plugins import plugin
from evenwire_host.shaping.rings import MemoryRing
from tests.guests.hosts import SLOW_S
from tests.isolation.neighbours import Neighbourhood
from tests.support.servers import evenwire, wait_until

CAP = 20
OPTIONS = ("--blur-bits", CAP)
ACPI_TICK_NS = 280
# QEMU's timers tick in tens of nanoseconds, so the last bit or so may be zero without blurring.
PRECISE = range(4)


@pytest.fixture(scope="module")
def hood(tmp_path_factory):
    with Neighbourhood(tmp_path_factory.mktemp("blurring")) as hood:
        yield hood.open(*OPTIONS)


@pytest.fixture
def guests(hood):
    """One that may ask, and another tenant's, which has chosen nothing."""
    return hood.pair({"time_blurring": True}, {"tenant": 1})


def zero_bits(guest):
    return guest.numbers("resolution", 64)[0]


class TestGuests:
    def test_the_host_offers_it_under_its_cap(self, hood):
        assert (hood.facts().defences, hood.facts().blur_bits) == ({"time-blurring": ["site"]}, CAP)

    def test_a_live_guests_clocks_follow_the_largest_of_a_neighbours_requests(self, guests):
        asker, watcher = guests
        assert zero_bits(watcher) in PRECISE
        with asker.blurring(12) as said:
            assert zero_bits(watcher) == 12
            with asker.blurring(30) as said_of_more:
                bits, timer_step_ns = watcher.numbers("resolution", 64)
                assert (bits, zero_bits(asker)) == (CAP, CAP)
                assert timer_step_ns >= (1 << CAP) - ACPI_TICK_NS
            assert zero_bits(watcher) == 12
        bits, timer_step_ns = watcher.numbers("resolution", 64)
        assert bits in PRECISE
        assert timer_step_ns < (1 << CAP) - ACPI_TICK_NS
        assert said == ["status 0"]
        assert said_of_more == [f"gpace: the host allows only {CAP} bits", "status 0"]
        wait_until(lambda: asker.billed("blurred_ms"), "the bill")
        assert watcher.billed("blurred_ms") == 0

    def test_readings_never_go_back_while_libgpace_asks_and_retracts(self, guests):
        asker, watcher = guests
        with ThreadPoolExecutor() as pool:
            backwards = pool.submit(watcher.numbers, "watch", 30, 18)
            wait_until(lambda: asker.numbers("toggle", 30, 18) and backwards.done(), "30", SLOW_S)
        assert backwards.result() == [0]

    def test_a_guest_that_did_not_choose_it_gets_nothing(self, guests):
        with guests[1].blurring(12) as said:
            assert zero_bits(guests[0]) in PRECISE
        assert "did not answer" in said[0]
        assert said[1:] == ["status 1"]

    def test_a_request_ends_with_the_tenants_budget_and_all_of_that_is_billed(self, hood, guests):
        """It comes before any test kills the agent, which can lose a second of usage."""
        asker, watcher = guests
        tenants, tenant_id = hood.operator.tenants, asker.cloud.tenant_id
        spent = hood.host.sh("cat /var/lib/evenwire-host/blurred.json || echo : 0}")
        seconds = int(spent.rpartition(":")[2].rstrip("}")) // 10**9 + 2
        tenants.update(tenant_id, blur_seconds_per_day=seconds)
        asker.settle()
        with asker.blurring(12) as said:
            wait_until(lambda: zero_bits(watcher) in PRECISE, "the budget to run out")
        assert "has spent its time" in said[0]
        wait_until(lambda: asker.billed("blurred_ms") == 1000 * seconds, "the bill")

        tenants.update(tenant_id, blur_seconds_per_day=3600)
        wait_until(lambda: asker.sh("gpace blur --bits 12 -- echo on || true") == "on", "more")

    def test_a_request_outlasts_a_killed_hyblur(self, hood, guests):
        asker, watcher = guests
        with asker.blurring(12) as said:
            os.kill(hood.pid("hyblur"), signal.SIGKILL)
            assert zero_bits(watcher) == 12
            wait_until(lambda: "hyblur ended" in hood.host.sh("cat /var/log/agent.log"), "another")
            assert zero_bits(watcher) == 12
        assert said == ["status 0"]
        assert zero_bits(watcher) in PRECISE

    def test_a_killed_agent_withdraws_a_request_and_the_guest_can_tell(self, hood, guests):
        asker, watcher = guests
        with asker.blurring(12) as said:
            hood.host.end_agent("KILL")
            hood.host.resume_agent()
            assert zero_bits(watcher) in PRECISE
        assert said == ["gpace: the host withdrew the blurring. Ask again", "status 1"]
        with asker.blurring(14):
            assert zero_bits(watcher) == 14

    def test_an_agent_that_does_not_blur_will_not_adopt_a_guest_that_may_ask(self, hood, guests):
        assert f"{guests[0].name} relies on time-blurring" in hood.refusal("--hypervisor qemu")

    def test_a_dead_guests_request_lapses(self, guests):
        asker, watcher = guests
        asker.sh("gpace blur --bits 12 --limit-ms 9999999 -- sleep 9999 >/dev/null 2>&1 &")
        wait_until(lambda: zero_bits(watcher) == 12, "the request")
        os.kill(asker.pid(), signal.SIGKILL)
        wait_until(lambda: zero_bits(watcher) in PRECISE, "the request to lapse")

    def test_an_undefended_guest_ignores_the_board_and_so_bars_blurring(self, hood):
        hood.clear()
        hood.restart_agent()
        (plain,) = hood.pair({})
        hood.host.sh(r"printf '\14' 1<>$(echo /var/lib/evenwire-machines/blur-board-*)")
        assert zero_bits(plain) in PRECISE
        assert hood.facts().defences == {}
        assert "started without blurring" in hood.refusal("--hypervisor qemu --blur-bits 12")


@pytest.mark.parametrize(
    "others", ["", "--hypervisor kvm", "--hypervisor xen", "--hypervisor qemu --openstack",
               "--hypervisor qemu --image shop=127.0.0.1:1"]
)  # fmt: skip
def test_a_host_with_other_guests_is_refused(tmp_path, others):
    result = evenwire("host", "run", "--state", tmp_path, "--blur-bits", 12, *others.split())
    assert result.returncode != 0
    assert "must reach every guest's clock" in " ".join(result.stderr.split())


@pytest.mark.parametrize(
    ("version", "cause"), [(1, "time stamp counter stayed precise"), (99, "Could not load plugin")]
)
def test_the_self_test_refuses_a_qemu_that_the_plugin_does_not_blur(tmp_path, version, cause):
    source = f"int qemu_plugin_version = {version}; int qemu_plugin_install() {{ return 0; }}"
    command = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "idle.so"]
    subprocess.run(command, input=source, text=True, check=True)
    self_test.check("qemu-system-x86_64", plugin("blur"))
    with pytest.raises(HostError, match=cause):
        self_test.check("qemu-system-x86_64", tmp_path / "idle.so")


def test_the_time_spent_lasts_through_a_restart_and_ends_at_midnight(tmp_path):
    instance, now = {"id": "ins_1", "blur_ms_per_day": 10}, 86_399.0
    budgets = Budgets(tmp_path, lambda: now)
    assert [budgets.spend(instance, 600_000) for _ in range(4)] == [0, 1, 0, 1]
    budgets.save()
    budgets = Budgets(tmp_path, lambda: now)
    assert budgets.left(instance) == 7_600_000
    assert budgets.left(instance | {"blur_ms_per_day": 1}) == 0
    now = -1.0
    assert budgets.left(instance) == 7_600_000
    now = 86_400.0
    assert budgets.left(instance) == 10_000_000


class TestBinding:
    """The Python binding and the real hyblur, on rings that are memfds."""

    @pytest.fixture(autouse=True)
    def _hyblur(self, tmp_path):
        self.board = tmp_path / "board"
        self.board.write_bytes(b"\0")
        hyblur = Enforcer("hyblur", "--board", str(self.board), "--cap", str(CAP))
        rings = [MemoryRing(), MemoryRing()]
        for number, ring in enumerate(rings):
            hyblur.order(1, number, 3600 * 10**9, fd=ring.fd)
        self.rings = [Path(f"/proc/{os.getpid()}/fd/{ring.fd}") for ring in rings]
        yield
        hyblur.kill()

    def await_board(self, bits):
        wait_until(lambda: self.board.read_bytes()[0] == bits, f"{bits} bits")

    def test_a_request_returns_only_once_it_is_in_force(self):
        with gpace.Blur(self.rings[0]) as first, gpace.Blur(self.rings[1]) as second:
            for bits in range(1, CAP):
                assert first.request(bits, 600) == bits == self.board.read_bytes()[0]
            assert (second.request(32, 600), self.board.read_bytes()[0]) == (CAP, CAP)
            second.retract()
            self.await_board(CAP - 1)
            assert (first.in_force(), second.in_force()) == (CAP - 1, 0)
        self.await_board(0)

    def test_retracting_tells_of_a_request_that_lapsed(self):
        with gpace.Blur(self.rings[0]) as blur:
            blur.request(8, 1)
            self.await_board(0)
            with pytest.raises(gpace.GpaceError, match="reached its limit"):
                blur.retract()

    @pytest.mark.parametrize(("bits", "limit"), [(0, 1), (33, 1), (2**32 + 8, 1), (8, 0), (8, -1)])
    def test_nonsense_is_refused(self, bits, limit):
        with gpace.Blur(self.rings[0]) as blur, pytest.raises(gpace.GpaceError, match="bits"):
            blur.request(bits, limit)

    def test_a_killed_programs_slot_and_request_go_with_the_next_handle(self):
        command = [programs.find_program("gpace"), "blur", "--ring", self.rings[0], "--bits", "9"]
        subprocess.run([*command, "--limit-ms", "9999999", "--", "sh", "-c", "kill -KILL $PPID"])
        self.await_board(9)
        with ExitStack() as handles:
            for _ in range(16):
                handles.enter_context(gpace.Blur(self.rings[0]))
            with pytest.raises(gpace.GpaceError, match="slots for blurring are in use"):
                gpace.Blur(self.rings[0])
            self.await_board(0)
        assert subprocess.run([*command, "--", "sh", "-c", "exit 7"]).returncode == 7
