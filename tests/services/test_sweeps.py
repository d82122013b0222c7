"""One worker sweeps and runs the operator's hook, however many processes there are."""

import pytest

from tests.support.control import Operator
from tests.support.servers import (
    ControlServer,
    Postgres,
    Redis,
    Worker,
    all_pointed,
    production_settings,
    wait_until,
)


@pytest.fixture
def server(tmp_path):
    hook = tmp_path / "hook"
    hook.write_text(f'#!/bin/sh\necho "$RUN_BY $EVENWIRE_SERVICE_ID" >> {tmp_path}/runs\n')
    hook.chmod(0o755)
    (tmp_path / "runs").touch()
    with Postgres() as postgres, Redis(tmp_path) as redis:
        env = production_settings(postgres, redis) | {
            "EVENWIRE_REPOINT_HOOK": str(hook),
            "EVENWIRE_SERVICE_DOMAIN": "shaped.test:4790",
            "RUN_BY": "api",
        }
        with ControlServer(tmp_path / "state", env) as running:
            yield running


def place(server):
    operator = Operator(server)
    service, _ = operator.tenant().run(operator.host())
    return service["id"]


def runs(tmp_path):
    return (tmp_path / "runs").read_text().splitlines()


def test_a_worker_runs_the_hook_once_and_another_takes_over(server, tmp_path):
    early = place(server)
    first, second = (Worker(tmp_path, server.env | {"RUN_BY": name}) for name in "12")
    with first:
        wait_until(lambda: all_pointed(server), "the first worker's hook")
        first.kill()
    with second:
        late = place(server)
        wait_until(lambda: f"2 {late}" in runs(tmp_path), "the second worker's hook")
    assert runs(tmp_path) == [f"1 {early}", f"2 {late}"]


@pytest.mark.parametrize("missing", ["EVENWIRE_REPOINT_HOOK", "EVENWIRE_SERVICE_DOMAIN"])
def test_a_worker_without_the_apis_settings_points_no_name(server, tmp_path, missing):
    place(server)
    with Worker(tmp_path, server.env | {missing: ""}) as worker:
        wait_until(lambda: missing in worker.log.read_text(), "the worker's complaint")
    assert (runs(tmp_path), all_pointed(server)) == ([], False)
