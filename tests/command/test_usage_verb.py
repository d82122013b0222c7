"""`evenwire usage`, for someone whose token may read nothing else."""

from datetime import UTC, datetime

from evenwire.errors import ExitCode
from tests.support.control import Operator, traffic, unique


def test_a_billing_token_finds_a_service_by_the_name_in_its_usage(server, operator):
    fleet, name = Operator(server), unique("shop")
    billing = operator.using(operator("tokens create --role billing")["token"])

    def bill(exchanges):
        host, tenant = fleet.host(), fleet.tenant()
        service = tenant.post("/v1/services", name=name)
        tenant.post("/v1/instances", service_id=service["id"], image=host.image)
        host.meter(service, {f"{datetime.now(UTC):%Y-%m-%dT%H}:00:00Z": traffic(exchanges, 100)})
        return service["id"]

    assert "No usage" in billing.fails(f"usage --service {name}", ExitCode.NOT_FOUND)
    first = bill(3)
    assert [row["exchanges"] for row in billing(f"usage --service {name}")] == [3]
    second = bill(5)
    assert f"{first}, {second}" in billing.fails(f"usage --service {name}")
    assert [row["exchanges"] for row in billing(f"usage --service {second}")] == [5]
