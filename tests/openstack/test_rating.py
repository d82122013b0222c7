"""The collector and the fetcher, run by a real cloudkitty-processor."""

import json
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from tests.openstack.daemons import BIN, HERE, Daemons
from tests.support.control import Operator, traffic
from tests.support.servers import ControlServer

pytestmark = pytest.mark.timeout(900)

SHIPPED_METRICS = HERE.parents[1] / "services/openstack/metrics.yml"
MORE_METRICS = """
  exchanges:
    unit: exchange
"""
THIS_HOUR = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
HOURS = [THIS_HOUR - timedelta(hours=ago) for ago in (6, 5, 3)]
DEFENCE_TIME = {"gated_ms": 3_600_000, "replica_ms": 9000, "blurred_ms": 250, "min_run_ms": 1500}
CONFIG = ("--config-file", "cloudkitty.conf")


class CloudKitty(Daemons):
    def set_up(self, operator, metrics):
        (self.folder / "metrics.yml").write_text(metrics)
        token = operator.post("/v1/tokens", role="billing")["token"]
        values = self.places | {"url": operator.server.url, "token": token}
        self.configure("cloudkitty.conf", values | {"metrics": self.folder / "metrics.yml"})
        self.start_mariadb("cloudkitty")
        self.run(BIN / "cloudkitty-dbsync", *CONFIG, "upgrade")
        self.run(BIN / "cloudkitty-storage-init", *CONFIG)

    def query(self, statement):
        return [row.split("\t") for row in self.sql(f"USE cloudkitty; {statement}").splitlines()]

    def skip_to(self, project, hour):
        """CloudKitty would otherwise go through every hour since the month began."""
        self.query(
            "INSERT INTO cloudkitty_storage_states (identifier, last_processed_timestamp,"
            f" active, scope_key, fetcher, collector) VALUES ('{project}',"
            f" '{hour - timedelta(hours=1):%F %T}', 1, 'project_id', 'evenwire', 'evenwire')"
        )

    def has_rated(self, hour):
        [(oldest,)] = self.query(
            "SELECT min(last_processed_timestamp) FROM cloudkitty_storage_states"
        )
        return oldest >= f"{hour:%F %T}"

    def totals(self):
        totals = Counter()
        rows = self.query("SELECT tenant_id, res_type, `desc`, qty FROM rated_data_frames")
        for project, metric, labels, quantity in rows:
            totals[project, metric, json.loads(labels).get("service_id")] += float(quantity)
        return totals


@pytest.fixture
def operator(tmp_path):
    with ControlServer(tmp_path / "state") as server:
        yield Operator(server)


def test_cloudkittys_totals_equal_the_usage_report(operator, tmp_path):
    host, projects = operator.host(), [uuid4().hex, uuid4().hex]
    tenants = [operator.tenant() for _ in range(3)]
    for tenant, project in zip(tenants, projects, strict=False):
        operator.patch(f"/v1/tenants/{tenant.id}", keystone_project_id=project)
    for number, tenant in enumerate([*tenants, tenants[0]], start=1):
        service, _ = tenant.run(host)
        # CloudKitty's SQL storage keeps five decimals, which these mebibytes do not exceed.
        counts = {hour.isoformat(): 2048 * (number + hour.hour) for hour in HOURS}
        usage = {hour: traffic(count, 1000, **DEFENCE_TIME) for hour, count in counts.items()}
        host.meter(service, usage)

    expected = Counter()
    for tenant, project in zip(tenants, projects, strict=False):
        for row in tenant.all("/v1/usage"):
            expected[project, "exchanges", None] += row["exchanges"]
            for way in ("out", "in"):
                mebibytes = row[f"wire_bytes_{way}"] / 2**20
                expected[project, f"evenwire.{way}", row["service_id"]] += mebibytes
            for column in DEFENCE_TIME:
                metric = f"evenwire.{column.removesuffix('_ms')}"
                expected[project, metric, row["service_id"]] += row[column] / 1000
    assert len(+expected) == 20

    with CloudKitty(tmp_path) as cloudkitty:
        cloudkitty.set_up(operator, SHIPPED_METRICS.read_text() + MORE_METRICS)
        for project in projects:
            cloudkitty.skip_to(project, HOURS[0] - timedelta(hours=1))
        cloudkitty.start("processor", BIN / "cloudkitty-processor", *CONFIG)
        cloudkitty.wait_until(lambda: cloudkitty.has_rated(HOURS[-1]), "the hours to be rated")
        assert cloudkitty.totals() == expected


def test_an_outage_is_not_rated_as_no_traffic(operator, tmp_path):
    project = uuid4().hex
    with CloudKitty(tmp_path) as cloudkitty:
        cloudkitty.set_up(operator, SHIPPED_METRICS.read_text())
        cloudkitty.skip_to(project, HOURS[0])
        operator.server.stop()
        cloudkitty.env |= {"OS_FETCHER__BACKEND": "source", "OS_FETCHER_SOURCE__SOURCES": project}
        cloudkitty.query("UPDATE cloudkitty_storage_states SET fetcher = 'source'")
        cloudkitty.start("processor", BIN / "cloudkitty-processor", *CONFIG)
        cloudkitty.wait_for_log("processor", "we will try it again later")
        assert "control plane gave no answer" in cloudkitty.log("processor")
        assert not cloudkitty.has_rated(HOURS[0])


def test_an_hour_that_a_host_still_owes_is_not_rated(operator, tmp_path):
    project, tenant, host = uuid4().hex, operator.tenant(), operator.host()
    operator.patch(f"/v1/tenants/{tenant.id}", keystone_project_id=project)
    service, _ = tenant.run(host)
    with closing(sqlite3.connect(operator.server.state / "control.db")) as database, database:
        since = [f"{HOURS[0]:%F %T}.000000"]
        database.execute("UPDATE hosts SET usage_complete_before = ?", since)
        database.execute("UPDATE services SET created_at = ?", since)

    with CloudKitty(tmp_path) as cloudkitty:
        cloudkitty.set_up(operator, SHIPPED_METRICS.read_text() + MORE_METRICS)
        cloudkitty.skip_to(project, HOURS[0])
        cloudkitty.start("processor", BIN / "cloudkitty-processor", *CONFIG)
        cloudkitty.wait_for_log("processor", "we will try it again later")
        assert f"These hosts still owe it: {host.name}" in cloudkitty.log("processor")
        assert not cloudkitty.has_rated(HOURS[0])

        host.meter(service, {HOURS[0].isoformat(): traffic(7, 1000)}, THIS_HOUR.isoformat())
        # A running processor would pause for a whole period before it asked again.
        cloudkitty.start("later", BIN / "cloudkitty-processor", *CONFIG)
        cloudkitty.wait_until(lambda: cloudkitty.has_rated(HOURS[0]), "the hour to be rated")
        assert cloudkitty.totals()[project, "exchanges", None] == 7
