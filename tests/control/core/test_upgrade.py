"""A database from before the timing defences opens whole.

`schema_0003.json` holds rows that a server of that schema wrote, and what its API then answered.
"""

import json
from datetime import datetime
from pathlib import Path

from alembic import command
from sqlalchemy import DateTime, MetaData, insert, update

from evenwire_control.access import tokens
from evenwire_control.core import clock
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.images.models import ImageGrant
from evenwire_control.migrations import alembic_config, migrate
from evenwire_control.placement.models import Instance
from evenwire_control.tenants import models
from tests.support.control import Gateway, Host, Operator, Tenant, facts, ok
from tests.support.defences import defended
from tests.support.servers import ControlServer, evenwire

OLD = json.loads(Path(__file__).with_name("schema_0003.json").read_text())
# These are not stored, and the test looks at them by themselves.
WORKED_OUT = {"timing_defences", "protection", "error"}


def write_old_database(plane):
    plane.make_state_folder()
    with plane.database.engine.begin() as connection:
        command.upgrade(alembic_config(connection), "0003")
        schema = MetaData()
        schema.reflect(connection)
        for table in schema.sorted_tables:
            times = [column.name for column in table.c if isinstance(column.type, DateTime)]
            for row in OLD["tables"].get(table.name, []):
                parsed = {name: row[name] and datetime.fromisoformat(row[name]) for name in times}
                connection.execute(insert(table).values(row | parsed))
        connection.execute(update(schema.tables["hosts"]).values(seen_at=clock.now()))
        closing = update(schema.tables["settings"]).filter_by(name="closed_before")
        connection.execute(closing.values(value=OLD["closed_before"]))


def old_installation(new_settings, tmp_path):
    env, state = new_settings(), tmp_path / "state"
    plane = ControlPlane(Config(state=state, database_url=env.get("EVENWIRE_DATABASE_URL")))
    write_old_database(plane)
    return env, state, plane


def test_what_runs_keeps_its_image_its_size_its_network_and_its_emulator(new_settings, tmp_path):
    *_, plane = old_installation(new_settings, tmp_path)
    with plane.database.engine.begin() as connection:
        for statement in (
            "UPDATE instances SET network = true",
            "UPDATE replicas SET cpus = 10",
            "INSERT INTO offers SELECT 'capability', 'qemu', id FROM hosts",
        ):
            connection.exec_driver_sql(statement)
    migrate(plane.database)
    with plane.read() as scope:
        replicated, gated = scope.db.scalars(scope.select(Instance).order_by(Instance.id))
        [grant] = scope.db.scalars(scope.select(ImageGrant))
        assert (grant.image, grant.tenant_id) == ("shop", gated.tenant_id)
        quotas = scope.get(models.Tenant, gated.tenant_id).quotas
        assert (quotas.cpus, quotas.networked_instances) == (40, 2)
        assert (replicated.allow_emulation, replicated.disk_mb) == (True, None)
        assert (gated.allow_emulation, gated.disk_mb) == (True, 0)


def keeps(new, old):
    """Whether an answer still says all that it did, whatever it has gained."""
    if isinstance(old, dict):
        return all(keeps(new[name], old[name]) for name in old.keys() - WORKED_OUT)
    return new == old


def test_instances_usage_and_a_closed_month_survive(new_settings, tmp_path):
    env, state, plane = old_installation(new_settings, tmp_path)
    assert evenwire("migrate", "--state", state, env=env).returncode == 0

    with ControlServer(state, env) as server:
        operator = Operator(server)
        for path, answers in OLD["answers"].items():
            assert all(keeps(*pair) for pair in zip(operator.all(path), answers, strict=True)), path
        assert operator.http.get("/v1/months/2024-01/usage.csv").text == OLD["closed_csv"]
        for service in operator.all("/v1/services"):
            assert (service["public"], service["domains"], service["url"]) == (False, [], None)
            assert service["daily_budget_mb"] == 10_240
        assert Gateway(operator).sync()["services"] == []
        replicated, gated = operator.all("/v1/instances")
        assert (replicated["median_timing"], replicated["timing_defences"]) == (False, [])
        assert gated["timing_defences"] == ["mitigation-domain"]
        assert (gated["protection"], "no schedules" in gated["error"]) == ("inactive", True)

        # A host that has not reported its facts again still serves. It gets a new guest in a domain
        # only once it has measured its speed.
        [replica] = operator.all("/v1/replicas", instance_id=gated["id"])
        with plane.write() as scope:
            _, secret = tokens.mint(scope, tokens.Role.HOST, host_id=replica["host_id"])
        host = Host(operator, secret, replica["host_id"], "", "shop")
        assert gated["id"] in [each["id"] for each in host.state()["instances"]]
        token = operator.post("/v1/tokens", tenant_id=gated["tenant_id"])["token"]
        tenant = Tenant(server, token, gated["tenant_id"])
        wish = {"service_id": tenant.service()["id"], "image": "shop", "mitigation_domain": "slow"}
        assert "measured its speed" in tenant.http.post("/v1/instances", json=wish).text
        ok(
            host.http.put(
                "/v1/agent/facts", json=facts("shop", **defended("shop", "mitigation-domain"))
            )
        )
        assert tenant.post("/v1/instances", **wish)["state"] == "pending"
