import pytest

from tests.support.cloud import Cloud
from tests.support.command import Command
from tests.support.servers import ControlServer


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with ControlServer(tmp_path_factory.mktemp("control") / "state") as server:
        yield server


@pytest.fixture
def cloud(embedded, tmp_path):
    with Cloud(embedded, tmp_path) as cloud:
        yield cloud


@pytest.fixture
def evenwire(cloud, capsys):
    return Command(capsys, cloud.server.url, cloud.token)
