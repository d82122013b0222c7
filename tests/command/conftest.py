import pytest

from tests.support.cloud import Cloud, make_site
from tests.support.command import Command
from tests.support.name_server import NameServer
from tests.support.servers import ControlServer


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with NameServer() as names:
        env = {
            "EVENWIRE_GATEWAY_URL": "https://sites.localhost",
            "EVENWIRE_DNS_RESOLVER": names.endpoint,
        }
        with ControlServer(tmp_path_factory.mktemp("control") / "state", env) as server:
            yield server


@pytest.fixture
def cloud(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Cloud(server, tmp_path) as cloud:
        yield cloud


@pytest.fixture
def tenant(cloud, capsys):
    return Command(capsys, cloud.server.url, cloud.token)


@pytest.fixture
def operator(tenant, server):
    return tenant.using(server.operator_token)


@pytest.fixture
def site(tmp_path):
    return make_site(tmp_path / "site")
