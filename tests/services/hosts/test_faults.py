"""Faults on a host. It converges, traffic stays shaped or stops, and usage never counts twice."""

import json
from contextlib import suppress
from pathlib import Path

import pytest

from evenwire.errors import WorkFailedError
from evenwire.observer import Observer
from tests.support.cable import Cable
from tests.support.cloud import make_site
from tests.support.control import unique
from tests.support.servers import wait_until
from tests.support.traffic import arrives, await_service, load_on

# A disk of 1 MB that only the agent sees, mounted over the state folder that follows these words.
# The agent is then no longer root, since this namespace has no `nobody` for HyPace to become.
SMALL_DISK = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
SMALL_DISK += [
    'mount -t tmpfs -o size=1m none "$0" && exec unshare --map-user=1 --map-group=1 "$@"'
]


@pytest.fixture
def cable(cloud):
    return cloud.enter_context(Cable(cloud.server.port))


def in_force(shop):
    return shop.agent.usage(shop.service.id).get("schedules")


def start_rollout(cloud, shop):
    newer = cloud.schedule_set(shop.site, min_size=12)
    cloud.tenant.services.update(shop.service.id, schedule_set_id=newer.id)
    return newer


def await_bill(cloud, shop, exchanges):
    wait_until(lambda: cloud.billed(shop.service, "exchanges") >= exchanges, "the usage")
    assert cloud.billed(shop.service, "exchanges") == exchanges


def fetch(url, shop, times):
    assert [arrives(url, shop.site) for _ in range(times)] == [True] * times


def spooled(shop):
    records = (json.loads(path.read_text()) for path in shop.agent.state.glob("usage/*.json"))
    return sum(record["counters"]["exchanges"] for hour in records for record in hour)


def test_hypace_is_killed_under_load(cloud):
    shop = cloud.shop()
    observer = cloud.enter_context(Observer(shop.agent.endpoint))
    url, guests = cloud.connect(shop, observer.endpoint), shop.agent.pids("gpace")
    with load_on(url, shop.site) as load:
        load.await_a_round()
        billed_before = cloud.billed(shop.service, "exchanges")
        shop.agent.kill_child("hypace")
        await_service(url, shop.site)
        load.await_a_round()
    assert (in_force(shop), shop.agent.pids("gpace")) == (shop.schedule_set.checksum, guests)
    since_restart = shop.agent.usage(shop.service.id)["counters"]["exchanges"]
    shop.agent.stop()
    packets = observer.take(quiet=0.1)
    assert len({packet.size for packet in packets} - {1232}) == 1
    assert cloud.billed(shop.service, "exchanges") >= billed_before + since_restart
    sent = sum(packet.size for packet in packets if packet.direction == "out")
    assert cloud.billed(shop.service, "wire_bytes_out") <= sent


def test_a_hypace_crash_loses_nothing_that_was_read_before_it(cloud, cable):
    shop = cloud.shop(url=cable.url)
    cable.cut()
    fetch(cloud.connect(shop), shop, 3)
    wait_until(lambda: spooled(shop) == 3, "the meter to be read")
    shop.agent.kill_child("hypace")
    fetch(cloud.connect(shop), shop, 2)
    cable.mend()
    await_bill(cloud, shop, 5)


def test_the_agent_is_killed_in_the_middle_of_a_download(cloud, cable):
    shop = cloud.shop(url=cable.url)
    fetch(cloud.connect(shop), shop, 2)
    await_bill(cloud, shop, 2)
    cable.databases = "stall"
    newer = start_rollout(cloud, shop)
    wait_until(cable.stalled.is_set, "the download")
    shop.agent.kill()
    assert cloud.tenant.services.rollout(shop.service.id).state == "rolling"
    cable.cut()
    shop.agent.start()
    assert in_force(shop) == shop.schedule_set.checksum
    assert [path.name for path in (shop.agent.state / "schedules").iterdir()] == [in_force(shop)]
    cable.databases = "pass"
    cable.mend()
    cloud.settle(shop.service)
    assert in_force(shop) == newer.checksum
    fetch(cloud.connect(shop), shop, 1)
    await_bill(cloud, shop, 3)


def test_a_revocation_waits_for_no_download(cloud, cable):
    site, images = make_site(cloud.folder / "site"), [unique("image"), unique("image")]
    agent = cloud.host(dict.fromkeys(images, cloud.web_server(site)), url=cable.url)
    shop, neighbour = (cloud.shop_on(agent, image, site) for image in images)
    cable.databases = "stall"
    newer = start_rollout(cloud, shop)
    wait_until(cable.stalled.is_set, "the download")
    for each in (shop, neighbour):
        cloud.tenant.keys.revoke(each.service.id, each.key_id)
        wait_until(lambda each=each: not agent.usage(each.service.id)["keys"], "the revocation")
    cloud.settle(neighbour.service)
    # The agent has not given up on that download yet, so nothing waited for its time-out.
    assert "Fetching" not in agent.log.read_text()
    assert cloud.tenant.services.rollout(shop.service.id).state == "rolling"
    assert in_force(shop) == shop.schedule_set.checksum
    cable.databases = "pass"
    cable.cut()
    cable.mend()
    cloud.settle(shop.service)
    assert in_force(shop) == newer.checksum


def test_a_host_that_is_cut_off_keeps_shaping_and_catches_up(cloud, cable):
    shop = cloud.shop(url=cable.url)
    fetch(cloud.connect(shop), shop, 1)
    await_bill(cloud, shop, 1)
    cable.cut()
    wait_until(lambda: not cloud.operator.hosts.get(shop.agent.host_id).online, "it to be offline")
    newer = start_rollout(cloud, shop)
    fetch(cloud.connect(shop), shop, 2)
    shop.agent.stop()
    shop.agent.start()
    fetch(cloud.connect(shop), shop, 2)
    assert shop.agent.host_id in [host.id for host in cloud.operator.hosts.list(lagging=True)]
    assert cloud.billed(shop.service, "exchanges") == 1
    cable.mend()
    cloud.settle(shop.service)
    assert in_force(shop) == newer.checksum
    await_bill(cloud, shop, 5)


@pytest.mark.parametrize("part", ["api", "database"])
def test_the_control_plane_goes_down_under_load(cloud, database, part):
    shop = cloud.shop()
    down, up = (
        (cloud.server.kill, cloud.server.start)
        if part == "api"
        else (database.stop, database.start)
    )
    with load_on(cloud.connect(shop), shop.site) as load:
        load.await_a_round()
        down()
        load.await_a_round()
        up()
        newer = start_rollout(cloud, shop)
        cloud.settle(shop.service)
    assert (load.failures, in_force(shop)) == ([], newer.checksum)
    await_bill(cloud, shop, len(load.fetched))


def test_a_corrupt_database_never_displaces_the_last_good_one(cloud, cable):
    shop = cloud.shop(url=cable.url)
    cable.databases = "corrupt"
    newer = start_rollout(cloud, shop)
    with pytest.raises(WorkFailedError, match="does not match its checksum"):
        cloud.tenant.services.wait(shop.service.id)
    shop.agent.kill_child("hypace")
    fetch(cloud.connect(shop), shop, 1)
    assert in_force(shop) == shop.schedule_set.checksum
    assert shop.agent.log.read_text().count("does not match its checksum") == 1
    cable.databases = "pass"
    cloud.settle(shop.service)
    assert in_force(shop) == newer.checksum


def test_a_database_that_rots_on_disk_is_fetched_again(cloud):
    shop = cloud.shop()
    stored = shop.agent.state / "schedules" / shop.schedule_set.checksum
    stored.write_bytes(stored.read_bytes().replace(b"EVWSCHED\1", b"EVWSCHED\2"))
    shop.agent.kill_child("hypace")
    wait_until(lambda: in_force(shop) == shop.schedule_set.checksum, "the database")
    fetch(cloud.connect(shop), shop, 1)


def test_the_disk_fills(cloud):
    shop = cloud.shop(wrapper=SMALL_DISK)
    url = cloud.connect(shop)
    doomed, _ = cloud.key(shop.service)
    filler = Path(f"/proc/{shop.agent.process.pid}/root{shop.agent.state}/filler")
    with suppress(OSError):
        filler.write_bytes(bytes(2 << 20))
    full = f"The disk that is mounted at {shop.agent.state}, and holds {shop.agent.state}, is full."
    wait_until(lambda: full in (cloud.operator.hosts.get(shop.agent.host_id).error or ""), "it")
    assert full in shop.agent.log.read_text()
    newer = start_rollout(cloud, shop)
    with pytest.raises(WorkFailedError, match="No space left on device") as failure:
        cloud.tenant.services.wait(shop.service.id)
    assert str(shop.agent.state) not in str(failure.value)
    assert "No space left" in cloud.operator.hosts.get(shop.agent.host_id).error
    fetch(url, shop, 3)
    await_bill(cloud, shop, 3)
    assert in_force(shop) == shop.schedule_set.checksum
    cloud.tenant.keys.revoke(shop.service.id, doomed)
    wait_until(lambda: shop.agent.usage(shop.service.id)["keys"] == 1, "the revocation")
    filler.unlink()
    cloud.settle(shop.service)
    assert in_force(shop) == newer.checksum
    wait_until(lambda: not cloud.operator.hosts.get(shop.agent.host_id).error, "it to recover")
    await_bill(cloud, shop, 3)
