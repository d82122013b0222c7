"""Real hosts under a production control plane: PostgreSQL, Redis, an API and a worker."""

import pytest

from tests.support.cloud import Cloud
from tests.support.servers import ControlServer, Postgres, Redis, Worker, production_settings


@pytest.fixture(scope="session")
def database():
    with Postgres() as postgres:
        yield postgres


@pytest.fixture(scope="session")
def production(database, tmp_path_factory):
    folder = tmp_path_factory.mktemp("production")
    with Redis(folder) as broker:
        settings = production_settings(database, broker)
        with ControlServer(folder / "state", settings) as server, Worker(folder, settings):
            yield server


@pytest.fixture
def cloud(production, tmp_path):
    with Cloud(production, tmp_path) as cloud:
        yield cloud
