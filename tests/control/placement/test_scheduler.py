"""The live scheduler: how much it packs, and that its rules hold whatever happens."""

import contextlib
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import insert, select
from sqlalchemy.exc import IntegrityError

from evenwire_control.core.config import Config
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.defences import blur_budget
from evenwire_control.fleet import hosts
from evenwire_control.placement import drain, instances, repair, repointing, retirement
from evenwire_control.placement.models import HostPair
from evenwire_control.placement.packing import upper_bound
from tests.support.defences import defended
from tests.support.fleet import Fleet


@pytest.fixture(scope="module")
def own_plane(new_settings, tmp_path_factory):
    """With no server on it, so that nothing moves unless a test says so."""
    url = new_settings().get("EVENWIRE_DATABASE_URL")
    state = tmp_path_factory.mktemp("scheduler")
    plane = ControlPlane(Config(state=state, database_url=url, sweep_s=0.1))
    plane.prepare()
    return plane


@pytest.fixture
def fleet(own_plane):
    return Fleet(own_plane)


@pytest.mark.parametrize(("count", "capacity"), [(7, 3), (11, 5), (12, 9), (15, 7), (16, 2)])
def test_one_request_at_a_time_reaches_the_bound(fleet, count, capacity):
    for _ in range(count):
        fleet.add_host(capacity)
    assert fleet.fill() == upper_bound(count, capacity)
    fleet.check()


def test_churn_strands_nothing(fleet):
    generator = random.Random(1)
    for _ in range(13):
        fleet.add_host(6)
    for _ in range(3):
        assert fleet.fill() == upper_bound(13, 6)
        for instance_id in generator.sample(fleet.instances, 12):
            fleet.delete(instance_id)
    fleet.check()


def test_new_hosts_are_planned_for(fleet):
    for _ in range(7):
        fleet.add_host(7)
    assert fleet.fill() == 7
    for _ in range(8):
        fleet.add_host(7)
    assert fleet.fill() >= 0.9 * upper_bound(15, 7)
    fleet.check()


def test_zones_of_equal_size_fill_like_a_latin_square(fleet):
    for number in range(12):
        fleet.add_host(4, zone=f"zone-{number % 3}")
    assert fleet.fill(spread="zone") == 16
    fleet.check()


def test_the_database_itself_refuses_a_shared_pair(fleet):
    for _ in range(6):
        fleet.add_host(1)
    first, second = fleet.create(), fleet.create()
    with pytest.raises(IntegrityError), fleet.plane.write() as scope:  # noqa: PT012
        pair = scope.db.scalars(select(HostPair).filter_by(instance_id=first)).first()
        hosts = {"first_host_id": pair.first_host_id, "second_host_id": pair.second_host_id}
        scope.db.execute(insert(HostPair).values(instance_id=second, **hosts))


def add_any_host(fleet, generator):
    labels = {"zone": f"z{generator.randrange(4)}", "rack": f"r{len(fleet.hosts) % 7}"}
    offer = defended(fleet.image, "median-timing", "time-blurring", replica_endpoint="192.0.2.1:1")
    fleet.add_host(generator.randint(2, 9), **labels, **offer)


def create_any(fleet, generator, service=None):
    replicas, spread = generator.choice([1, 3, 3, 5]), generator.choice([None, None, "zone"])
    extra = generator.choice([{}, {}, {"cpus": 2}, {"time_blurring": True}])
    fleet.create(service, replicas=replicas, spread=spread, **extra)


def reboot(fleet, instance_id):
    with fleet.plane.write() as scope:
        instances.reboot(scope, instance_id)


def settle(fleet):
    for _ in range(2):
        for host_id in fleet.hosts:
            fleet.obey(host_id)
        repointing.catch_up(fleet.plane)


def retire_host(fleet, host_id):
    """Delete a host, which must work just when its drain is done."""
    with fleet.plane.read() as scope:
        done = drain.progress(scope, host_id).done
    with contextlib.suppress(ControlError), fleet.plane.write() as scope:
        retirement.delete(scope, host_id)
        fleet.hosts.remove(host_id)
    assert not (done and host_id in fleet.hosts)


def uncordon(fleet, host_id):
    with fleet.plane.write() as scope:
        hosts.cordon(scope, host_id, False)


@pytest.mark.parametrize("seed", range(4))
def test_the_rules_hold_through_creation_deletion_drains_and_loss(fleet, seed):
    generator = random.Random(seed)
    for _ in range(12):
        add_any_host(fleet, generator)
    steps = {
        lambda host: create_any(fleet, generator): 8,
        lambda host: fleet.instances and fleet.delete(generator.choice(fleet.instances)): 3,
        lambda host: add_any_host(fleet, generator): 1,
        lambda host: (fleet.lose(host), fleet.drain(host)): 0.5,
        lambda host: (fleet.drain(host), settle(fleet), retire_host(fleet, host)): 0.5,
        lambda host: uncordon(fleet, host): 5,
        lambda host: repointing.catch_up(fleet.plane): 2,
        lambda host: repair.catch_up(fleet.plane): 4,
        fleet.lose: 0.5,
        fleet.drain: 3,
        fleet.obey: 5,
    }
    for step in generator.choices([*steps], [*steps.values()], k=90):
        step(generator.choice(fleet.hosts))
        fleet.check()
    for instance_id in [*fleet.instances]:
        fleet.delete(instance_id)
    settle(fleet)
    for host_id in [*fleet.hosts]:
        retire_host(fleet, host_id)
    assert fleet.hosts == []
    fleet.check()


def test_concurrent_requests_reach_the_bound_too(fleet):
    for _ in range(13):
        fleet.add_host(6)
    # A tenant's requests take turns by themselves, so each request has a tenant of its own.
    services = [Fleet(fleet.plane).new_service() for _ in range(32)]
    with ThreadPoolExecutor(8) as pool:
        placed = [*pool.map(fleet.create, services)]
    assert placed.count(None) == 32 - upper_bound(13, 6)
    fleet.check()


def test_everything_at_once_neither_deadlocks_nor_breaks_a_rule(fleet):
    generator = random.Random(7)
    for _ in range(14):
        add_any_host(fleet, generator)
    fleet.fill()
    work = [(fleet.delete, each) for each in fleet.instances[::2]]
    work += [(create_any, fleet, generator, Fleet(fleet.plane).new_service()) for _ in range(20)]
    work += [(fleet.drain, each) for each in fleet.hosts[:6]]
    work += [(uncordon, fleet, each) for each in fleet.hosts[:6]]
    work += [(fleet.obey, each) for each in fleet.hosts * 4]
    work += [(lambda: repointing.catch_up(fleet.plane),)] * 8
    work += [(reboot, fleet, each) for each in fleet.instances[1::2]]
    work += [(create_any, fleet, generator, fleet.new_service()) for _ in range(12)]
    work += [(chore.catch_up, fleet.plane) for chore in (repair, blur_budget)] * 8
    generator.shuffle(work)
    with ThreadPoolExecutor(6) as pool:
        [*pool.map(lambda call: call[0](*call[1:]), work)]
    settle(fleet)
    fleet.check()


def test_a_host_is_deleted_only_once_drained(fleet):
    host_id = fleet.add_host(1)
    fleet.create(replicas=1)
    with pytest.raises(ControlError) as refusal, fleet.plane.write() as scope:
        retirement.delete(scope, host_id)
    assert refusal.value.code is Code.IN_USE
