"""Each test runs against a real `evenwire serve`, once on SQLite and once on PostgreSQL.

Tests share a server, and keep apart by each having its own tenants and hosts.
"""

import pytest

from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from tests.support.control import Operator
from tests.support.name_server import NameServer
from tests.support.servers import ControlServer, Postgres

GATEWAY_URL = "https://sites.test"


def pytest_collection_modifyitems(items):
    """A module that sets POSTGRESQL_ONLY is too slow to run twice."""

    def spared(item):
        only = getattr(getattr(item, "module", None), "POSTGRESQL_ONLY", False)
        return only and item.callspec.params["new_settings"] == "sqlite"

    items[:] = [item for item in items if not spared(item)]


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_settings(request):
    """Return a function that gives the environment of a new installation."""

    def settings() -> dict[str, str]:
        if request.param == "sqlite":
            return {"EVENWIRE_SWEEP_S": "0.3"}
        url = request.getfixturevalue("postgres").new_database()
        return {"EVENWIRE_SWEEP_S": "0.3", "EVENWIRE_DATABASE_URL": url}

    return settings


@pytest.fixture(scope="session")
def name_server():
    with NameServer() as running:
        yield running


@pytest.fixture(scope="session")
def server(new_settings, name_server, tmp_path_factory):
    gateways = {"EVENWIRE_GATEWAY_URL": GATEWAY_URL, "EVENWIRE_DNS_RESOLVER": name_server.endpoint}
    state = tmp_path_factory.mktemp("control") / "state"
    with ControlServer(state, new_settings() | gateways, ["--log-level", "debug"]) as running:
        yield running
    assert '"level": "error"' not in running.log.read_text()


@pytest.fixture(scope="session")
def plane(server):
    """The server's database, for looking at what is stored and for moving rows back in time."""
    url = server.env.get("EVENWIRE_DATABASE_URL")
    return ControlPlane(Config(state=server.state, database_url=url, gateway_url=GATEWAY_URL))


@pytest.fixture
def operator(server):
    return Operator(server)


@pytest.fixture
def tenant(operator):
    return operator.tenant()


@pytest.fixture
def host(operator):
    return operator.host()
