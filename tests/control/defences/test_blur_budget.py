"""A tenant's budget of blurred time, as its hosts are told of it."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import update

from evenwire_control.billing.models import UsageEntry
from evenwire_control.core import clock
from evenwire_control.placement.models import Instance
from tests.support.control import unique
from tests.support.defences import await_sweeps, defended
from tests.support.servers import wait_until


class Blurrer:
    """A tenant with 60 seconds a day, and a host of its own."""

    def __init__(self, operator):
        self.tenant, image = operator.tenant(blur_seconds_per_day=60), unique("image")
        self.host = operator.host(image, **defended(image, "time-blurring"))

    def create(self, service=None, **spec):
        wish = {"image": self.host.image, "time_blurring": True} | spec
        service = service or self.tenant.service()
        return service, self.tenant.post("/v1/instances", service_id=service["id"], **wish)

    def delete(self, instance):
        self.tenant.delete(f"/v1/instances/{instance['id']}")

    def spend(self, service, so_far_ms, ago=timedelta(0)):
        hour = (clock.day_of(clock.now()) - ago).isoformat()
        self.host.meter(service, {hour: {"blurred_ms": so_far_ms}})

    def shares(self):
        return [each["blur_ms_per_day"] for each in self.host.state()["instances"]]

    def await_shares(self, *shares):
        wait_until(lambda: self.shares() == [*shares], f"the shares {shares}")


@pytest.fixture
def blurrer(operator):
    """The budget starts afresh at midnight, so no test begins in the day's last two minutes."""
    day = clock.day_of(clock.now() + timedelta(minutes=2))
    wait_until(lambda: clock.now() >= day, "midnight", 130)
    return Blurrer(operator)


def test_instances_share_the_budget_and_each_change_is_pushed(operator, blurrer):
    def pushed():
        return [each["blur_ms_per_day"] for each in next(states)["instances"]]

    blurrer.create(time_blurring=False)
    assert blurrer.create()[1]["blur_ms_per_day"] == 60_000
    with blurrer.host.watch() as states:
        assert pushed() == [None, 60_000]
        _, second = blurrer.create()
        assert pushed() == [None, 30_000, 30_000]
        operator.patch(f"/v1/tenants/{blurrer.tenant.id}", quotas={"blur_seconds_per_day": 10})
        assert pushed() == [None, 5000, 5000]
    blurrer.delete(second)
    blurrer.await_shares(None, 10_000)


def test_instances_created_at_once_stay_within_the_budget(blurrer):
    with ThreadPoolExecutor(7) as pool:
        assert len([*pool.map(lambda _: blurrer.create(), range(7))]) == 7
    assert blurrer.shares() == [60_000 // 7] * 7


def test_spending_within_a_share_disturbs_no_host(plane, blurrer):
    (service, _), _ = blurrer.create(), blurrer.create()
    before = blurrer.host.state()
    blurrer.spend(service, 29_000)
    blurrer.spend(service, 60_000, ago=timedelta(hours=1))
    await_sweeps(plane, 1)
    assert blurrer.host.state() == before


def test_a_new_instance_brings_no_new_time(blurrer):
    service, first = blurrer.create()
    blurrer.spend(service, 40_000)
    blurrer.create()
    assert blurrer.shares() == [40_000 + 10_000, 10_000]
    blurrer.delete(first)
    blurrer.await_shares(20_000)
    _, again = blurrer.create(service)
    assert blurrer.shares() == [10_000, 10_000]

    blurrer.delete(again)
    blurrer.tenant.delete(f"/v1/services/{service['id']}")
    blurrer.spend(service, 55_000)
    blurrer.await_shares(5000)


def test_a_spent_budget_is_zero_until_the_next_day_for_that_tenant_alone(plane, operator, blurrer):
    neighbour = Blurrer(operator)
    neighbour.create()
    service, _ = blurrer.create()
    blurrer.spend(service, 60_000)
    blurrer.await_shares(0)
    blurrer.create()
    assert (blurrer.shares(), neighbour.shares()) == ([0, 0], [60_000])

    yesterday = clock.day_of(clock.now()) - timedelta(days=1)
    with plane.write() as scope:
        for model, times in (
            (UsageEntry, ("hour", "booked_hour")),
            (Instance, ("created_at", "blur_day")),
        ):
            own = update(model).filter_by(tenant_id=blurrer.tenant.id)
            scope.db.execute(own.values(dict.fromkeys(times, yesterday)))
    blurrer.await_shares(30_000, 30_000)
