"""The PostgreSQL manual, from unmodified nginx, through the tunnel, as the wire shows it."""

import queue
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from evenwire.observer import Observer
from tests.support.cloud import MANUAL
from tests.support.control import unique
from tests.support.traffic import arrives, cells, names

CLIENTS = 12
QUIET_S = 0.03
LOOKS = 4


class Watched:
    """Clients of one shop. Each fetches one file at a time, behind an observer of its own."""

    def __init__(self, cloud, shop, clients):
        self._idle = queue.SimpleQueue()
        self.sizes = set()
        for _ in range(clients):
            observer = cloud.enter_context(Observer(shop.agent.endpoint))
            self._idle.put((observer, cloud.connect(shop, observer.endpoint)))
            observer.take(quiet=0.2)

    def outline(self, name):
        observer, url = self._idle.get()
        try:
            assert arrives(url, MANUAL, name), name
            packets = observer.take(quiet=QUIET_S)
        finally:
            self._idle.put((observer, url))
        self.sizes |= {packet.size for packet in packets}
        return cells(packets)

    def outlines(self, group):
        """The distinct outlines among these objects.

        A stall makes the tunnel resend, which only adds cells. So an object that stands out is
        looked at again, and keeps its least count. A leak would stand out every time.
        """
        seen = {name: self.outline(name) for name in group}
        for _ in range(LOOKS):
            least = tuple(map(min, zip(*seen.values(), strict=True)))
            for name in [name for name in group if seen[name] != least]:
                seen[name] = tuple(map(min, seen[name], self.outline(name)))
        return set(seen.values())


@pytest.fixture(scope="module")
def image():
    return unique("manual")


@pytest.fixture(scope="module")
def manual(shared_cloud, image):
    agent = shared_cloud.host({image: shared_cloud.web_server(MANUAL)})
    return shared_cloud.shop_on(agent, image, MANUAL)


@pytest.fixture(scope="module")
def members(shared_cloud, manual):
    """The names under each sid."""
    found = defaultdict(list)
    for each in shared_cloud.tenant.schedule_sets.assignments(manual.schedule_set.id):
        found[each.sid].append(each.name)
    return found


def test_every_file_arrives_with_six_requests_in_parallel(shared_cloud, manual):
    files, fetches = names(MANUAL), {}
    with ExitStack() as pools:
        # Three clients share the files, so that this takes a third of the time.
        for share in range(3):
            url, pool = shared_cloud.connect(manual), pools.enter_context(ThreadPoolExecutor(6))
            fetches |= {name: pool.submit(arrives, url, MANUAL, name) for name in files[share::3]}
    assert len(fetches) == len(files) > 1100
    assert [name for name, fetch in fetches.items() if not fetch.result()] == []


def test_every_file_arrives_alone_and_looks_like_the_rest_of_its_cluster(
    shared_cloud, manual, members
):
    watched = Watched(shared_cloud, manual, CLIENTS)
    with ThreadPoolExecutor(CLIENTS) as pool:
        seen = dict(zip(members, pool.map(watched.outlines, members.values()), strict=True))
    schedules = shared_cloud.tenant.schedule_sets.schedules(manual.schedule_set.id)
    promised = {schedule.sid: schedule.cells for schedule in schedules}
    request_cells = min(cells_in for outlines in seen.values() for cells_in, _ in outlines)
    assert sorted(name for group in members.values() for name in group) == names(MANUAL)
    assert seen == {sid: {(request_cells, promised[sid])} for sid in members}
    assert len(watched.sizes - {1232}) == 1, "all that is not a cell is an acknowledgement"


def test_the_same_check_catches_a_service_that_does_not_cluster(
    shared_cloud, manual, members, image
):
    leaky = shared_cloud.shop_on(manual.agent, image, MANUAL, min_size=1)
    group = max(members.values(), key=lambda group: size_range(group) * (size_range(group) < 9000))
    assert len(Watched(shared_cloud, leaky, 1).outlines(ends(group))) == 2
    assert len(Watched(shared_cloud, manual, 1).outlines(ends(group))) == 1


def size(name):
    return (MANUAL / name).stat().st_size


def ends(group):
    return [min(group, key=size), max(group, key=size)]


def size_range(group):
    smallest, largest = ends(group)
    return size(largest) - size(smallest)
