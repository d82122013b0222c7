"""Programs that hang. Each has a host of its own, and all hang at once, so the waits overlap."""

import os
import signal
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, field

import pytest

from tests.support.agents import alive
from tests.support.cloud import Cloud, Shop
from tests.support.servers import wait_until
from tests.support.traffic import await_service, load_on

PROMISED_S = 30


@dataclass
class Case:
    shop: Shop
    pid: int = 0
    states: list = field(default_factory=list)
    """Each (state, error) that the tenant saw within the promised time, without repeats."""
    ended: bool = False
    """Whether the process `pid` had ended by then."""

    def look(self, cloud):
        instance = cloud.tenant.instances.get(self.shop.instance.id)
        if (instance.state, instance.error) not in self.states[-1:]:
            self.states.append((instance.state, instance.error))
        self.ended = not alive(self.pid)

    def cause(self, state):
        return dict(self.states)[state]


@pytest.fixture(scope="module")
def cloud(production, tmp_path_factory):
    with Cloud(production, tmp_path_factory.mktemp("hangs")) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def manager(cloud):
    """Stands in for systemd's socket for notifications."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("")
        manager.setblocking(False)
        yield manager


@pytest.fixture(scope="module")
def notices():
    return []


@pytest.fixture(scope="module")
def cases(cloud, manager, notices):
    cases = {name: Case(cloud.shop()) for name in ("idle", "busy", "hypace", "agent")}
    log = cloud.folder / "unread-log"
    os.mkfifo(log)
    pipe = os.open(log, os.O_RDWR | os.O_NONBLOCK)
    cloud.callback(os.close, pipe)
    cases["loop"] = Case(cloud.shop(wrapper=["sh", "-c", f'exec "$@" 2>{log}']))
    address = "@" + manager.getsockname()[1:].decode()
    notifying = ["sh", "-c", f'NOTIFY_SOCKET={address} exec "$@"']
    cases["well"] = Case(cloud.shop(wrapper=notifying))
    for name, program in {"idle": "gpace", "busy": "gpace", "hypace": "hypace"}.items():
        (cases[name].pid,) = cases[name].shop.agent.pids(program)
    for name in ("agent", "loop"):
        cases[name].pid = cases[name].shop.agent.process.pid
    (cases["well"].pid,) = cases["well"].shop.agent.pids("gpace")

    busy = cases["busy"].shop
    with load_on(cloud.connect(busy), busy.site) as load:
        load.await_a_round()
        for name in ("idle", "busy", "hypace", "agent"):
            os.kill(cases[name].pid, signal.SIGSTOP)
        # The main loop has to log that HyPace ended, and its log takes nothing more.
        with suppress(BlockingIOError):
            while True:
                os.write(pipe, bytes(4096))
        os.kill(*cases["loop"].shop.agent.pids("hypace"), signal.SIGKILL)
        deadline = time.monotonic() + PROMISED_S
        while time.monotonic() < deadline:
            for case in cases.values():
                case.look(cloud)
            with suppress(BlockingIOError):
                while True:
                    notices.append(manager.recv(100))
            time.sleep(0.5)
    return cases


@pytest.mark.parametrize("name", ["idle", "busy"])
def test_a_hung_guest_is_reported_and_restarted(cloud, cases, name):
    case, shop = cases[name], cases[name].shop
    assert "gpace has not answered" in case.cause("unresponsive")
    assert case.ended
    state, error = case.states[-1]
    assert (state, "stopped answering, so the host restarted it" in error) == ("running", True)
    assert shop.agent.log.read_text().count(f"Guest {shop.instance.id} is unresponsive") == 1
    await_service(cloud.connect(shop), shop.site)


def test_a_hung_hypace_is_reported_and_restarted(cloud, cases):
    case, shop = cases["hypace"], cases["hypace"].shop
    assert case.ended
    state, error = case.states[-1]
    assert (state, "HyPace hung, and was restarted" in error) == ("running", True)
    host = cloud.operator.hosts.get(shop.agent.host_id)
    assert (host.online, "HyPace hung" in host.error) == (True, True)
    assert "HyPace did not answer" in shop.agent.log.read_text()
    await_service(cloud.connect(shop), shop.site)


def test_a_hung_agent_is_offline_until_it_goes_on(cloud, cases):
    case, shop = cases["agent"], cases["agent"].shop
    assert case.states[-1][0] == "unreachable"
    assert not cloud.operator.hosts.get(shop.agent.host_id).online
    children = shop.agent.pids("hypace"), shop.agent.pids("gpace")
    os.kill(case.pid, signal.SIGCONT)
    wait_until(lambda: cloud.tenant.instances.get(shop.instance.id).state == "running", "its word")
    assert (shop.agent.pids("hypace"), shop.agent.pids("gpace")) == children


def test_an_agent_with_a_stuck_loop_ends_itself(cases):
    case = cases["loop"]
    assert (case.ended, case.shop.agent.process.poll()) == (True, 1)
    assert case.states[-1][0] == "unreachable"


def test_an_idle_host_that_is_well_is_left_alone_and_tells_systemd(cloud, cases, notices):
    case = cases["well"]
    assert (case.states, case.ended) == ([("running", None)], False)
    assert cloud.operator.hosts.get(case.shop.agent.host_id).error is None
    assert set(notices) == {b"READY=1", b"WATCHDOG=1"}
    assert notices.count(b"WATCHDOG=1") > 2
