"""A restore from a backup, under a host that keeps running."""

import shutil

import pytest

from evenwire.errors import ApiError, EvenwireError
from tests.support.cloud import Cloud, make_site
from tests.support.servers import (
    ControlServer,
    Postgres,
    Redis,
    Worker,
    evenwire,
    production_settings,
    wait_until,
)
from tests.support.traffic import arrives, load_on


@pytest.fixture
def broker(tmp_path):
    with Redis(tmp_path) as broker:
        yield broker


@pytest.fixture
def cloud(database, broker, tmp_path):
    """An installation of its own, because this test takes its database away."""
    settings = production_settings(database, broker)
    with ControlServer(tmp_path / "state", settings) as server, Cloud(server, tmp_path) as cloud:
        yield cloud


def sids(cloud, schedule_set):
    return {schedule.sid for schedule in cloud.tenant.schedule_sets.schedules(schedule_set.id)}


def on_database(cloud, *verb):
    result = evenwire(*verb, "--state", cloud.server.state, env=cloud.server.env)
    assert result.returncode == 0, result.stderr


def test_a_restore_destroys_no_newer_guest_and_loses_no_usage(cloud, database, tmp_path):
    worker = cloud.enter_context(Worker(tmp_path, cloud.server.env))
    site = make_site(tmp_path / "site")
    agent = cloud.host({"web": cloud.web_server(site)})
    older = cloud.shop_on(agent, "web", site)
    on_database(cloud, "backup", tmp_path / "backup")

    newer = cloud.shop_on(agent, "web", site)
    _, lost_key = cloud.key(older.service)
    older_url, lost_url = cloud.connect(older), cloud.connect(older, config=lost_key)
    assert [arrives(older_url, site), arrives(lost_url, site)] == [True, True]
    wait_until(lambda: cloud.billed(older.service, "exchanges") == 2, "the usage")
    used = sids(cloud, older.schedule_set) | sids(cloud, newer.schedule_set)
    generation, guests = cloud.operator.hosts.get(agent.host_id).generation, agent.pids("gpace")

    with load_on(cloud.connect(newer), site) as load:
        cloud.server.stop()
        worker.stop()
        worker.env["EVENWIRE_DATABASE_URL"] = database.new_database()
        cloud.server.env = worker.env
        on_database(cloud, "restore", tmp_path / "backup")
        cloud.server.start()
        worker.start()
        cloud.settle(older.service)
        load.await_a_round()

    host = cloud.operator.hosts.get(agent.host_id)
    assert (load.failures, agent.pids("gpace")) == ([], guests)
    assert (host.strays, host.generation_in_force > generation) == ([newer.instance.id], True)
    assert sids(cloud, cloud.schedule_set(site)).isdisjoint(used)
    wait_until(lambda: cloud.billed(older.service, "exchanges") == 2, "the lost usage")
    assert (arrives(older_url, site), arrives(lost_url, site, timeout=2)) == (True, False)

    cloud.operator.hosts.remove_stray(agent.host_id, newer.instance.id)
    wait_until(lambda: not cloud.operator.hosts.get(agent.host_id).strays, "the stray to go")
    assert (len(agent.pids("gpace")), agent.usage(newer.service.id)) == (1, {})


def test_with_the_old_machine_gone_readers_carry_on_and_a_revoked_key_stays_dead(
    cloud, database, tmp_path
):
    with Worker(tmp_path, cloud.server.env):
        shop = cloud.shop()
    revoked_id, revoked_config = cloud.key(shop.service)
    on_database(cloud, "backup", tmp_path / "backup")
    cloud.tenant.keys.revoke(shop.service.id, revoked_id)
    cloud.settle(shop.service)

    with load_on(cloud.connect(shop), shop.site) as load, Postgres() as elsewhere:
        cloud.server.kill()
        keys = (cloud.server.state / "encryption-keys").read_bytes()
        shutil.rmtree(cloud.server.state)
        cloud.server.state.mkdir()
        (cloud.server.state / "encryption-keys").write_bytes(keys)
        cloud.server.env["EVENWIRE_DATABASE_URL"] = elsewhere.new_database()
        on_database(cloud, "restore", tmp_path / "backup")
        cloud.server.start()
        with pytest.raises(ApiError, match="holds this token back"):
            cloud.tenant.services.get(shop.service.id)
        load.await_a_round()

        on_database(cloud, "held", "release", "--hosts", "--tokens")
        cloud.settle(shop.service)
        load.await_a_round()
        assert arrives(cloud.connect(shop), shop.site)
        on_database(cloud, "held", "release", "--all")
        cloud.settle(shop.service)
        with pytest.raises(EvenwireError, match="no answer to the handshake"):
            cloud.connect(shop, config=revoked_config)
        assert cloud.tenant.keys.get(shop.service.id, revoked_id).revoked_at is not None
        cloud.server.stop()
    assert load.failures == []
