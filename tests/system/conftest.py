import pytest

from tests.support.cloud import Cloud
from tests.support.servers import ControlServer


@pytest.fixture(scope="session")
def embedded(tmp_path_factory):
    with ControlServer(tmp_path_factory.mktemp("control") / "state") as server:
        yield server


@pytest.fixture
def cloud(embedded, tmp_path):
    with Cloud(embedded, tmp_path) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def shared_cloud(embedded, tmp_path_factory):
    with Cloud(embedded, tmp_path_factory.mktemp("cloud")) as cloud:
        yield cloud
