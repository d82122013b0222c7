"""A client accepts only the service that its config names, on whichever host that runs."""

import re
import shutil

import pytest

from evenwire.errors import EvenwireError
from tests.support.cloud import Cloud
from tests.support.servers import ControlServer, wait_until
from tests.support.traffic import arrives, await_service

PIN = re.compile(r"service_key = [0-9a-f]{64}\n")


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """An installation of its own, because a test stops its control plane."""
    folder = tmp_path_factory.mktemp("service-keys")
    with ControlServer(folder / "state") as server, Cloud(server, folder) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def shop(cloud):
    shop = cloud.shop()
    assert PIN.search(shop.config.read_text())
    return shop


def with_pin(shop, line, path):
    path.touch(0o600)
    path.write_text(PIN.sub(line, shop.config.read_text()))
    return path


def test_a_config_works_with_its_own_services_key_or_with_none(cloud, shop, tmp_path):
    assert arrives(cloud.connect(shop), shop.site)
    assert arrives(cloud.connect(shop, config=with_pin(shop, "", tmp_path / "conf")), shop.site)


def test_a_config_with_another_services_key_is_refused(cloud, shop, tmp_path):
    other = cloud.tenant.services.create("other", endpoint=shop.agent.endpoint)
    line = PIN.search(cloud.tenant.keys.create(other.id).config)[0]
    with pytest.raises(EvenwireError, match="does not have the service key"):
        cloud.connect(shop, config=with_pin(shop, line, tmp_path / "conf"))


def test_the_key_outlasts_restarts_while_the_control_plane_is_down(cloud, shop):
    cloud.server.stop()
    try:
        for restart in (lambda: shop.agent.kill_child("hypace"), lambda: restart_agent(shop)):
            restart()
            wait_until(lambda: shop.agent.usage(shop.service.id).get("keys"), "the client keys")
            await_service(cloud.connect(shop), shop.site)
    finally:
        cloud.server.start()
    private = (shop.agent.state / "identities" / shop.service.id).read_bytes()[32:]
    assert private.hex() not in shop.agent.log.read_text() + cloud.server.log.read_text()


def restart_agent(shop):
    shop.agent.kill()
    shop.agent.start()


def test_a_host_whose_older_agent_saved_no_key_fetches_it(cloud, shop):
    shop.agent.stop()
    shutil.rmtree(shop.agent.state / "identities")
    shop.agent.start()
    wait_until((shop.agent.state / "identities" / shop.service.id).exists, "the key")
    cloud.key(shop.service)
    await_service(cloud.connect(shop), shop.site)


def test_the_key_moves_with_its_service(cloud):
    # A shop of its own, because the drain leaves its first host with nothing to serve.
    shop = cloud.shop()
    second = cloud.host({shop.instance.image: cloud.web_server(shop.site)})
    assert [*second.state.glob("identities/*")] == []
    cloud.operator.hosts.drain(shop.agent.host_id, force=True)
    assert cloud.operator.hosts.wait_for_drain(shop.agent.host_id, timeout=60).done
    await_service(cloud.connect(shop, second.endpoint), shop.site)
    wait_until(lambda: not [*shop.agent.state.glob("identities/*")], "the old host's copy to go")
