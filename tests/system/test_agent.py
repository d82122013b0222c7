"""The host agent carries out each change, and cleans up after itself."""

import socket
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from evenwire.errors import ApiError
from tests.support.agents import alive, children
from tests.support.servers import evenwire, wait_until
from tests.support.traffic import arrives, await_service, get


@pytest.fixture(scope="module")
def shop(shared_cloud):
    return shared_cloud.shop()


def test_hypace_runs_with_the_margins_that_the_probe_reported(shared_cloud, shop):
    probe = shared_cloud.operator.hosts.get(shop.agent.host_id).facts.probe
    (pid,) = shop.agent.pids("hypace")
    arguments = " ".join(Path(f"/proc/{pid}/cmdline").read_text().split("\0"))
    assert f"--epoch-us {probe.epoch_us} --batch {probe.batch} " in arguments
    assert f"--lead-us {probe.lead_us} --input-delay-us {probe.input_delay_us}" in arguments


def test_a_guest_stops_starts_reboots_and_recovers(shared_cloud, shop):
    instances, url = shared_cloud.tenant.instances, shared_cloud.connect(shop)
    assert instances.wait(instances.set_power(shop.instance.id, "stopped")).state == "stopped"
    assert (shop.agent.pids("gpace"), get(url, "page-03.html").status_code) == ([], 502)
    assert instances.wait(instances.set_power(shop.instance.id, "running")).state == "running"
    before = shop.agent.pids("gpace")
    assert instances.wait(instances.reboot(shop.instance.id)).state == "running"
    assert shop.agent.pids("gpace") not in ([], before)
    assert arrives(url, shop.site)
    shop.agent.kill_child("gpace")
    await_service(url, shop.site)


def test_a_key_is_dropped_when_it_is_revoked_or_expires(shared_cloud, shop):
    def keys():
        return shop.agent.usage(shop.service.id)["keys"]

    key_id, config = shared_cloud.key(shop.service)
    url = shared_cloud.connect(shop, config=config)
    assert (keys(), arrives(url, shop.site)) == (2, True)
    shared_cloud.tenant.keys.revoke(shop.service.id, key_id)
    shared_cloud.settle(shop.service)
    assert (keys(), arrives(url, shop.site, timeout=1)) == (1, False)
    expiry = datetime.now(UTC) + timedelta(seconds=2)
    shared_cloud.key(shop.service, expires_at=expiry)
    wait_until(lambda: keys() == 1, "the key to expire")
    assert datetime.now(UTC) >= expiry


def test_a_new_cell_size_comes_into_force_with_its_schedules(shared_cloud, shop):
    tenant = shared_cloud.tenant
    service = tenant.services.create("resized", schedule_set_id=shop.schedule_set.id)
    instance = tenant.instances.create(service.id, shop.instance.image)
    shared_cloud.settle(service)
    for schedule_set in (shared_cloud.schedule_set(shop.site, cell_size=4000), shop.schedule_set):
        tenant.services.update(
            service.id, cell_size=schedule_set.cell_size, schedule_set_id=schedule_set.id
        )
        key_id, config = shared_cloud.key(service)
        assert shop.agent.usage(service.id)["schedules"] == schedule_set.checksum
        assert arrives(shared_cloud.connect(shop, config=config), shop.site)
        tenant.keys.revoke(service.id, key_id)
    tenant.instances.delete(instance.id)
    tenant.instances.wait_until_gone(instance.id, timeout=60)


def test_another_tenant_reads_a_site_only_once_its_image_is_granted(shared_cloud, shop):
    operator, image = shared_cloud.operator, shop.instance.image
    other_id = operator.tenants.create("other").id
    other = shared_cloud.client(operator.tokens.create(tenant_id=other_id).token)
    peek = other.services.create("peek", mode="constant", rate=200)
    assert [*other.images()] == []
    with pytest.raises(ApiError, match=f"run the image {image} for this tenant"):
        other.instances.create(peek.id, image)

    operator.image_grants.create(image, tenant_id=other_id)
    instance = other.instances.create(peek.id, image)
    config = shared_cloud.folder / "peek.conf"
    config.write_text(other.keys.create(peek.id).config)
    other.services.wait(peek.id)
    assert arrives(shared_cloud.connect(shop, config=config), shop.site)
    other.instances.delete(instance.id)
    other.instances.wait_until_gone(instance.id, timeout=60)


def test_a_constant_service_needs_no_schedules(shared_cloud, shop):
    tenant = shared_cloud.tenant
    service = tenant.services.create("stream", mode="constant", rate=200)
    instance = tenant.instances.create(service.id, shop.instance.image)
    _, config = shared_cloud.key(service)
    assert arrives(shared_cloud.connect(shop, config=config), shop.site)
    assert shop.agent.usage(service.id)["schedules"] is None
    tenant.instances.delete(instance.id)
    tenant.instances.wait_until_gone(instance.id, timeout=60)


def test_no_secret_or_object_name_is_in_a_log_or_a_childs_environment(shared_cloud, shop):
    assert arrives(shared_cloud.connect(shop), shop.site)
    key = shop.config.read_text().partition("\nkey = ")[2][:64]
    seen = shop.agent.log.read_text() + shared_cloud.server.log.read_text()
    for pid in shop.agent.pids("gpace"):
        seen += Path(f"/proc/{pid}/environ").read_text() + Path(f"/proc/{pid}/cmdline").read_text()
    assert len(key) == 64
    for secret in (key, shop.agent.token(), shop.agent.join_token, "page-03"):
        assert secret not in seen


def test_deleting_an_instance_removes_its_guest_keys_and_schedules(cloud):
    shop = cloud.shop()
    assert arrives(cloud.connect(shop), shop.site)
    cloud.tenant.instances.delete(shop.instance.id)
    cloud.tenant.instances.wait_until_gone(shop.instance.id, timeout=60)
    assert (shop.agent.pids("gpace"), shop.agent.usage(shop.service.id)) == ([], {})
    assert cloud.billed(shop.service, "exchanges") == 1
    state = shop.agent.state
    wait_until(lambda: not [*state.glob("keys/*"), *state.glob("schedules/*")], "the files to go")


def test_a_stopped_agent_leaves_no_child_and_loses_no_usage(cloud):
    shop = cloud.shop()
    started = children(shop.agent.process.pid)
    assert arrives(cloud.connect(shop), shop.site)
    assert shop.agent.stop() == 0
    assert sorted(started.values()) == ["gpace", "hypace"]
    assert not any(map(alive, started))
    assert cloud.billed(shop.service, "exchanges") == 1


def refusal(cloud, *options, token="", state="state"):
    result = evenwire(
        *("host", "run", "--state", cloud.folder / state, "--url", cloud.server.url),
        *("--listen", "127.0.0.1:0", "--probe-seconds", "0.1", *options),
        env={"EVENWIRE_JOIN_TOKEN": token},
    )
    assert result.returncode != 0
    (message,) = result.stderr.splitlines()
    return message


def test_a_missing_or_wrong_join_token_gets_one_message(cloud):
    assert "has not enrolled" in refusal(cloud)
    assert "refused this host" in refusal(cloud, token="not-the-token")


def test_a_busy_port_gets_one_message(cloud):
    with socket.socket(type=socket.SOCK_DGRAM) as busy:
        busy.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        message = refusal(cloud, "--listen", address, token="unused")
    assert address in message
    assert "in use" in message


def test_a_state_folder_in_use_gets_one_message(cloud, shop):
    assert "Another agent uses" in refusal(cloud, state=shop.agent.state)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--image", "shop"], "is not NAME=HOST:PORT"),
        (["--url", "control:8470"], "is not a URL"),
        (["--ca-file", "missing.pem"], "Cannot read CA certificates"),
    ],
)
def test_a_bad_option_gets_one_message(cloud, options, cause):
    assert cause in refusal(cloud, *options, token="unused")
