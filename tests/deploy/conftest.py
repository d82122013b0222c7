"""An embedded control plane, and OpenTofu as its operator."""

import pytest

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
