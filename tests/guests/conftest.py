"""Each module gets a network namespace, with a bridge, a control plane and one host on it."""

import pytest

from tests.guests.guest import Guest
from tests.guests.hosts import BRIDGE, BRIDGE_ADDRESS, build_image, dhcp_server
from tests.support.cloud import Cloud, make_site
from tests.support.network import private_network
from tests.support.servers import ControlServer, wait_until

pytest.register_assert_rewrite("tests.guests.machines")


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    addresses = "start 192.0.2.100\nend 192.0.2.199"
    with private_network(BRIDGE, BRIDGE_ADDRESS), dhcp_server(folder, addresses):
        yield


@pytest.fixture(scope="module")
def cloud(network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    server = ControlServer(folder / "state", args=["--listen", f"{BRIDGE_ADDRESS}:0"])
    with server, Cloud(server, folder) as cloud:
        yield cloud


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("files") / "srv", pages=16)


@pytest.fixture(scope="session")
def images(site, tmp_path_factory):
    """`site` has a disk too. No hypervisor can start `broken`."""
    folder = tmp_path_factory.mktemp("images")
    built = build_image(tmp_path_factory.mktemp("built") / "site", site.parent)
    image = built.rename(folder / "site")
    (image / "disk").write_bytes(b"fresh".ljust(1 << 20, b"\0"))
    (folder / "broken").mkdir()
    (folder / "broken/kernel").write_text("no kernel")
    return folder


@pytest.fixture(scope="module")
def host(request, cloud, images, tmp_path_factory):
    with request.module.HOST(tmp_path_factory.mktemp("host"), images) as host:
        host.boot()
        host.start_agent(cloud.server.url, cloud.operator.hosts.join_token().token)
        wait_until(lambda: cloud.operator.hosts.get(host.host_id).online, "the host to connect")
        yield host
        (host.folder / "agent.log").write_text(host.sh("cat /var/log/agent.log"))


@pytest.fixture(scope="module")
def schedule_set(cloud, host, site):
    return cloud.schedule_set(site, first_cell_us=host.first_cell_us, default_bytes=8192)


@pytest.fixture(scope="module")
def create(cloud, host, site, schedule_set):
    return lambda **fields: Guest(cloud, host, site, schedule_set, **fields)


@pytest.fixture(scope="module")
def guest(create):
    return create()


@pytest.fixture(scope="module")
def url(guest):
    url = guest.connect()
    guest.serves(url)
    return url
