"""A report that is asked to be complete waits for the hosts that still owe part of it."""

from datetime import timedelta

from sqlalchemy import update

from evenwire_control.core import clock
from evenwire_control.fleet.models import Host
from evenwire_control.services.models import Service
from tests.support.control import Party, refusal, traffic


def test_a_complete_report_is_refused_until_its_hosts_have_reported(server, plane, operator):
    late, lost, prompt = (operator.host() for _ in range(3))
    owed, other = operator.tenant(), operator.tenant()
    services = [owed.run(late)[0], owed.run(lost)[0], other.run(prompt)[0]]
    end = clock.hour_of(clock.now())
    start = end - timedelta(hours=3)
    with plane.database.write() as db:
        old = Service.id.in_([service["id"] for service in services])
        db.execute(update(Service).where(old).values(created_at=start))
        behind = Host.id.in_([late.id, lost.id])
        db.execute(update(Host).where(behind).values(usage_complete_before=start))
    biller = Party(server, operator.post("/v1/tokens", role="billing")["token"])

    def report(party, tenant=owed, path="/v1/usage", end=end):
        query = {"start": start.isoformat(), "end": end.isoformat(), "complete": True}
        return party.http.get(path, params=query, headers={"Evenwire-Tenant": tenant.id})

    assert refusal(report(biller)) == (409, "usage_missing")
    assert refusal(report(biller, path="/v1/usage.csv")) == (409, "usage_missing")
    assert refusal(report(biller, other, end=end + timedelta(hours=2))) == (409, "usage_missing")
    assert report(biller, other).is_success
    assert late.name not in report(owed).text
    one = {"service_id": services[0]["id"], "end": end.isoformat(), "complete": True}
    named = biller.http.get("/v1/usage", params=one).text
    assert (late.name in named, lost.name in named) == (True, False)

    late.meter(services[0], {start.isoformat(): traffic(7, 100)}, end.isoformat())
    assert refusal(report(biller)) == (409, "usage_missing")
    with plane.database.write() as db:
        db.get_one(Host, lost.id).deleted_at = clock.now()
    assert [row["exchanges"] for row in report(biller).json()["items"]] == [7]
