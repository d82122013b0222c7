import pytest

from tests.support.servers import Postgres
from tests.upgrade import release


@pytest.fixture(scope="session")
def old(tmp_path_factory):
    return release.build(tmp_path_factory.mktemp("built") / "release")


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def new_settings(request, tmp_path):
    """Return a function that gives the environment of a control plane with an empty database."""

    def settings(name):
        env = {"EVENWIRE_STATE": str(tmp_path / name), "EVENWIRE_SWEEP_S": "0.3"}
        if request.param == "postgresql":
            env["EVENWIRE_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
        return env

    return settings
