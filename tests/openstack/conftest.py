import pytest

from tests.openstack.cloud import Cloud, Project
from tests.openstack.fleet import Fleet
from tests.openstack.stack import HYPACE_HOSTS, Stack
from tests.support.control import Operator
from tests.support.servers import ControlServer


@pytest.fixture(scope="session")
def operator(tmp_path_factory):
    with ControlServer(tmp_path_factory.mktemp("control") / "state") as server:
        yield Operator(server)


@pytest.fixture(scope="session")
def fleet(operator):
    with Fleet(operator, HYPACE_HOSTS) as fleet:
        yield fleet


@pytest.fixture(scope="session")
def stack(tmp_path_factory, operator, fleet):
    token = operator.post("/v1/tokens", role="scheduler")["token"]
    with Stack(tmp_path_factory.mktemp("stack"), operator.server.url, token) as stack:
        stack.up()
        yield stack


@pytest.fixture(scope="session")
def cloud(stack, operator):
    return Cloud(stack, operator)


@pytest.fixture(scope="session")
def projects(cloud):
    return Project(cloud), Project(cloud)


@pytest.fixture
def shop(cloud, projects):
    """A project. Every test that has one ends with the invariant kept and nothing left behind."""
    yield projects[0]
    violations = cloud.violations()
    cloud.empty()
    assert violations == []


@pytest.fixture
def rival(shop, projects):
    return projects[1]
