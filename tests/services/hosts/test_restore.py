"""A restore from a backup, under a host that keeps running."""

import pytest

from tests.support.cloud import Cloud, make_site
from tests.support.servers import (
    ControlServer,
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
