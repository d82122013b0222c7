"""Each test runs against a real `evenwire serve`, once on SQLite and once on PostgreSQL.

Tests share a server, and keep apart by each having its own tenants and hosts.
"""

from datetime import timedelta

import pytest
from sqlalchemy import select, update

from evenwire_control.core import clock
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.placement import instances
from evenwire_control.placement.models import Instance
from evenwire_control.services.models import Service
from tests.support.control import Operator
from tests.support.name_server import NameServer
from tests.support.servers import ControlServer, Postgres

GATEWAY_URL = "https://sites.test"


def pytest_collection_modifyitems(items):
    def spared(item):
        only = item.get_closest_marker("postgresql_only")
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
        # More frequent sweeps would take most of a server's processor time.
        sweeps = {"EVENWIRE_SWEEP_S": "0.8"}
        if request.param == "sqlite":
            return sweeps
        url = request.getfixturevalue("postgres").new_database()
        return sweeps | {"EVENWIRE_DATABASE_URL": url}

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
def operator(server, plane):
    """After a test, the sweeps stop seeking hosts for its guests, which would slow later tests."""
    start = clock.now()
    yield Operator(server)
    with plane.read() as scope:
        sets = select(Instance.id).filter_by(median_timing=True, deleted_at=None)
        set_ids = scope.db.scalars(sets.where(Instance.created_at >= start)).all()
        own = scope.db.scalars(select(Service.id).where(Service.created_at >= start)).all()
    # Each change has a transaction of its own, or their locks could deadlock with a sweep's.
    for instance_id in set_ids:
        with plane.write() as scope:
            instances.delete(scope, instance_id)
    for service_id in own:
        with plane.write() as scope:
            later = update(Service).values(place_after=start + timedelta(days=1))
            scope.db.execute(later.filter_by(id=service_id))


@pytest.fixture
def tenant(operator):
    return operator.tenant()


@pytest.fixture
def host(operator):
    return operator.host()
