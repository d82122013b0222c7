"""An embedded control plane, OpenTofu as its operator, and a bare root of the newest Debian."""

import pytest

from tests.deploy.machines import Root, bootstrap
from tests.support.cloud import Cloud
from tests.support.servers import ControlServer
from tests.support.tofu import Tofu


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with ControlServer(tmp_path_factory.mktemp("control") / "state") as server:
        yield server


@pytest.fixture
def cloud(server, tmp_path):
    with Cloud(server, tmp_path) as cloud:
        yield cloud


@pytest.fixture
def tofu(server, tmp_path):
    settings = {"EVENWIRE_URL": server.url, "EVENWIRE_TOKEN": server.operator_token}
    return Tofu(tmp_path / "tofu", settings)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    needs = ["ca-certificates", "python3", "systemd-standalone-sysusers"]
    return Root(bootstrap(tmp_path_factory.mktemp("debian") / "root", "trixie", needs))
