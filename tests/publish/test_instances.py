"""How many instances a published site has, where they go, and how they are replaced."""

import json
import os
import signal

import pytest

from evenwire.client import Client
from evenwire.errors import ApiError
from tests.support.agents import descendants
from tests.support.cloud import make_site
from tests.support.control import Operator
from tests.support.demo import kept_demo
from tests.support.servers import evenwire, wait_until
from tests.support.traffic import arrives, await_service


@pytest.fixture
def site(tmp_path):
    return make_site(tmp_path / "site")


def published(cloud, site, name="docs"):
    cloud.publish(site, name, "--public")
    return cloud.tenant.services.find(name)


def test_a_site_has_as_many_instances_as_it_asks_for_and_the_fleet_allows(new_cloud, site):
    cloud = new_cloud(hosts=1)
    cloud.operator.tenants.update(cloud.tenant_id, quotas={"cpus": 1})
    service, api = published(cloud, site), cloud.tenant.services
    rollout = api.rollout(service.id)
    assert (rollout.state, rollout.ready, rollout.wanted) == ("complete", 1, 2)
    assert "runs 1 of its 2 instances" in rollout.note
    cloud.add_host()
    cloud.await_instances(service, 2)
    loads = cloud.operator.hosts.loads()
    assert [(each.millicpus, each.disk_mb) for each in loads] == [(100, 1)] * 2

    with pytest.raises(ApiError, match="set the service's instances"):
        cloud.tenant.instances.create(service.id, "evenwire-site")
    with pytest.raises(ApiError, match="is published"):
        api.update(service.id, schedule_set_id=None)
    api.update(service.id, instances=1)
    wait_until(lambda: len([*cloud.tenant.instances.list()]) == 1, "the other instance's end")
    await_service(cloud.reader(service), site)

    api.delete(service.id)
    wait_until(lambda: not [*cloud.tenant.instances.list()], "the last instance's end")
    assert not any("nginx" in descendants(each.pgid).values() for each in cloud.agents)


def test_a_release_must_fit_its_hosts_disk(new_cloud, site):
    cloud = new_cloud(hosts=0)
    operator = Operator(cloud.server)
    able = {"capabilities": ["published-sites"]}
    hosts = [operator.host(disk_mb=size, **able) for size in (0, 1)]
    hosts.append(operator.host("evenwire-site", disk_mb=100))
    cloud.publish(site, "docs", "--no-wait")
    wait_until(lambda: [*cloud.tenant.instances.list()], "an instance")
    assert [len(host.state()["instances"]) for host in hosts] == [0, 1, 0]

    (site / "large.bin").write_bytes(bytes(2 << 20))
    refused = cloud.command("publish", site, "--service", "docs")
    assert (refused.returncode, "MB of disk" in refused.stderr) == (5, True)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_hosts_instance_starts_on_a_third_and_is_dropped_on_its_return(
    new_cloud, site, fault
):
    cloud = new_cloud(hosts=3)
    service = published(cloud, site)
    dead, other = cloud.await_instances(service, 2)
    (spare,) = {*cloud.agents} - {dead, other}
    url = cloud.reader(service)
    dead.signal(fault)
    wait_until(lambda: {*cloud.hosts_of(service)} == {other, spare}, "the replacement")
    assert cloud.operator.hosts.get(dead.host_id).lost_at

    dead.start() if fault == signal.SIGKILL else dead.signal(signal.SIGCONT)
    wait_until(lambda: not [*cloud.operator.hosts.instances(dead.host_id)], "the stale guest's end")
    assert not {"gpace", "nginx"} & {*descendants(dead.pgid).values()}
    assert cloud.operator.hosts.get(dead.host_id).lost_at is None
    other.signal(signal.SIGKILL)
    await_service(url, site)


def test_the_demo_can_be_drained_and_outlives_a_host(site, tmp_path):
    with (
        kept_demo(tmp_path / "log", "--site", site) as demo,
        Client(demo["api_url"], demo["operator_token"]) as operator,
    ):
        tenant = {"EVENWIRE_URL": demo["api_url"], "EVENWIRE_TOKEN": demo["tenant_token"]}
        result = evenwire("publish", site, "--service", "mine", "--public", "--json", env=tenant)
        assert ".localhost" in json.loads(result.stdout)["url"], result.stderr

        def ready():
            return [operator.services.rollout(each.id).ready for each in operator.services.list()]

        first, second = demo["hosts"]
        host_id = operator.hosts.find(first["name"]).id
        assert ready() == [2, 2]
        operator.hosts.drain(host_id)
        assert operator.hosts.wait_for_drain(host_id, timeout=120).done
        assert (ready(), arrives(demo["shaped_url"], site)) == ([1, 1], True)
        operator.hosts.set_cordoned(host_id, False)
        wait_until(lambda: ready() == [2, 2], "the instances to return")

        os.killpg(second["pgid"], signal.SIGKILL)
        await_service(demo["shaped_url"], site)
        (site / "page-00.html").write_text("Changed while a host is dead.")
        result = evenwire("publish", site, "--service", "mine", env=tenant)
        assert result.returncode == 0, result.stderr
