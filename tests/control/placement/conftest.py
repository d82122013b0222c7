import pytest

from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from tests.support.timed_fleet import TimedFleet


@pytest.fixture(scope="session")
def idle_plane(new_settings, tmp_path_factory):
    """With no server on it, so that nothing moves unless a test says so."""
    url = new_settings().get("EVENWIRE_DATABASE_URL")
    state = tmp_path_factory.mktemp("idle")
    plane = ControlPlane(Config(state=state, database_url=url, gateway_url="https://sites.test"))
    plane.prepare()
    return plane


@pytest.fixture
def timed(idle_plane, monkeypatch):
    """Return a function that makes a fleet whose first hosts run its service."""

    def make(hosts, instances, disk_mb=0, gateway=True):
        if not gateway:
            config = idle_plane.config.model_copy(update={"gateway_url": None})
            monkeypatch.setattr(idle_plane, "config", config)
        return TimedFleet(idle_plane, monkeypatch, disk_mb).grow(hosts, instances)

    return make
