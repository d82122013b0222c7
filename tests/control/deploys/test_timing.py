"""Deploys time their guest, and so does a public timer."""

from datetime import timedelta

import pytest

from evenwire_control.core import clock
from evenwire_control.services.models import Service
from tests.control.deploys.test_resource import Shop
from tests.support.control import listing, ok, refusal
from tests.support.guests import PAGES, Guest, site_listing
from tests.support.servers import wait_until

pytestmark = pytest.mark.postgresql_only


class Live(Shop):
    def __init__(self, tenant, host):
        super().__init__(tenant, tenant.run(host)[0])
        self.host, self.guest = host, Guest(host)

    def start(self):
        self.host.obey(self.host.state())
        return self

    def job(self, content=None, **spec):
        if content:
            spec["corpus_id"] = self.tenant.result(self.tenant.upload(content))["id"]
        return self.guest.run(self.tenant, ok(self.ask(**spec)))

    def deploy(self, content=None, **spec):
        return self.tenant.result(self.job(content, **spec))

    def in_force(self):
        return self.tenant.get(f"/v1/schedule-sets/{self.read()['schedule_set_id']}")

    def schedules(self):
        path = f"/v1/schedule-sets/{self.read()['schedule_set_id']}"
        by_sid = {each["sid"]: each for each in self.tenant.all(f"{path}/schedules")}
        return {
            each["name"]: by_sid[each["sid"]] for each in self.tenant.all(f"{path}/assignments")
        }

    def timings(self):
        return [job for job in self.tenant.all("/v1/jobs") if job["kind"] == "timing"]

    def come_due(self, plane):
        """Let the timer run out, and return the job that it starts."""
        before = len(self.timings())
        with plane.write() as scope:
            service = scope.get(Service, self.id, lock=True)
            assert service.retime_at > clock.now() + timedelta(hours=23)
            service.retime_at = clock.now()
        wait_until(lambda: len(self.timings()) > before, "the timer")
        return self.timings()[-1]

    def rollout(self):
        return self.tenant.get(f"/v1/services/{self.id}/rollout")


@pytest.fixture
def idle(tenant, host):
    return Live(tenant, host)


@pytest.fixture
def live(idle):
    return idle.start()


def test_a_slow_guest_gets_a_longer_wait_and_a_repeat_changes_nothing(live):
    live.guest.work_us = 300_000
    deploy = live.deploy(listing(PAGES))
    assert (deploy["wait_us"], deploy["admits"]) == (400_000, 2)
    assert {each["runs"][0]["offset_us"] for each in live.schedules().values()} == {400_000}
    assert 2 in [order["concurrency"] for order in live.guest.orders]
    assert "files and not pages" in deploy["notes"][0]
    assert [len(each) for each in live.stored()] == [1, 1]
    live.guest.orders.clear()
    assert (live.deploy(listing(PAGES)), live.guest.orders) == (deploy, [])


def test_a_guest_is_timed_once_it_runs_and_the_rollout_waits_for_that(idle):
    idle.guest.work_us = 300_000
    deploy = idle.deploy(site_listing())
    assert (deploy["wait_us"], idle.rollout()["state"]) == (None, "rolling")
    [job] = idle.timings()
    idle.guest.run(idle.tenant, job)
    timed = idle.in_force()
    assert (timed["wait_us"], timed["retimed_from_id"]) == (400_000, deploy["schedule_set_id"])
    assert idle.rollout()["state"] == "complete"
    assert idle.deploy(site_listing()) == deploy
    shell, page = idle.guest.orders[0]["requests"][:2]
    assert (shell["view"], page["view"], page["recipe"] is None) == ("shell", "page", False)
    assert "shell /site.css" in idle.guest.orders[0]["site_recipe"]


def test_a_shell_that_takes_all_of_the_first_trial_gets_one_longer_trial(live, tenant):
    def answer_only_the_shell(job):
        standing = live.guest.next_stop(tenant, job)
        assert standing["state"] == "waiting", standing["error"]
        path = f"/v1/agent/crawls/{live.host.state()['crawls'][0]['id']}"
        order = live.host.get(path)
        shell = {"name": order["requests"][0]["name"], "status": 200, "ready": [[4_000_000, 900]]}
        shell["bundle"] = {"dropped": 0, "index_bytes": 200}
        ok(live.host.http.put(path, json={"traces": [shell], "most_at_once": 128}))
        return order["seconds"]

    live.deploy(site_listing())
    job = ok(live.ask(retime=True))
    assert [answer_only_the_shell(job) for _ in range(2)] == [3, 45]
    assert "served none" in tenant.result(job)["notes"][-1]

    live.guest.work_us = 300_000
    job = ok(live.ask(retime=True))
    answer_only_the_shell(job)
    assert tenant.result(live.guest.run(tenant, job))["wait_us"] == 400_000


def test_the_timer_spoils_neither_a_rollback_nor_an_unfinished_deploy(live, plane):
    first = live.deploy(site_listing())
    second = live.deploy(site_listing(PAGES | {"page-00.html": 90_000}))
    before = live.read()
    live.guest.run(live.tenant, live.come_due(plane))
    assert live.read() == before

    for live.guest.work_us, wait_us in ((300_000, 400_000), (700_000, 1_000_000)):
        live.guest.run(live.tenant, live.come_due(plane))
        assert live.in_force()["wait_us"] == wait_us
    assert live.in_force()["retimed_from_id"] == second["schedule_set_id"]
    assert live.in_force()["also_fits_clustering_id"] == first["clustering_id"]
    assert live.read() | {"schedule_set_id": second["schedule_set_id"]} == before
    assert len(live.stored()[1]) == 3

    assert live.deploy(rollback=True)["schedule_set_id"] == first["schedule_set_id"]
    live.guest.run(live.tenant, live.timings()[-1])
    assert live.in_force()["wait_us"] == 1_000_000


def test_a_deploy_takes_over_from_the_timer_and_a_stale_crawl_counts_for_nothing(live, plane):
    live.deploy(site_listing())
    timing = live.guest.next_stop(live.tenant, live.come_due(plane))
    job = live.guest.next_stop(live.tenant, ok(live.ask(retime=True)))
    assert live.tenant.finished(timing)["state"] == "cancelled"
    live.guest.answer()
    live.guest.next_stop(live.tenant, job)
    assert refusal(live.host.http.put(f"/v1/agent/crawls/{job['id']}", json={}))[0] == 404
    assert not live.tenant.result(live.guest.run(live.tenant, job))["changed"]


@pytest.mark.parametrize("first_cell_us", [420_000, 3_000_000])
def test_a_tenant_can_allow_more_time_than_a_crawl_finds(live, first_cell_us):
    def first_offsets():
        return {each["runs"][0]["offset_us"] for each in live.schedules().values()}

    live.guest.work_us = 300_000
    live.deploy(listing(PAGES))
    for spec in ({"first_cell_us": first_cell_us}, {"retime": True}):
        live.deploy(**spec)
        assert min(first_offsets()) >= first_cell_us


def test_a_set_that_was_put_in_force_by_hand_is_left_alone(live, plane):
    live.deploy(listing(PAGES))
    live.tenant.patch(f"/v1/services/{live.id}", schedule_set_id=live.tenant.schedule_set()["id"])
    assert (live.start().rollout()["state"], live.timings()) == ("complete", [])
    with plane.read() as scope:
        assert scope.get(Service, live.id).retime_at is None


def test_larger_bundles_raise_whole_clusters_and_larger_heads_raise_them_all(live):
    live.deploy(site_listing())
    before = live.schedules()
    live.guest.sizes = {"page-00.html": 70_000}
    assert "outgrew 1 of" in live.deploy(retime=True)["notes"][-1]
    raised = {
        name for name, each in live.schedules().items() if each["cells"] > before[name]["cells"]
    }
    assert raised == {name for name in before if before[name] == before["page-00.html"]}
    assert len(raised) >= 8
    assert live.schedules()["page-00.html"]["capacity_bytes"] > 70_216

    live.guest.head_bytes = 3000
    live.deploy(retime=True)
    assert 2500 <= live.in_force()["extra_header_bytes"] <= 3100
    assert all(
        live.schedules()[name]["capacity_bytes"] > PAGES[name] + 3016 for name in [*PAGES][::8]
    )


def test_old_programs_are_named_with_their_remedy(live, tenant):
    live.guest.bundles = False
    error = live.job(site_listing())["error"]
    assert (error["code"], "current gpace" in error["detail"]) == ("outdated", True)
    live.guest.most_at_once = 0
    assert "upgrade it" in live.job(site_listing())["error"]["detail"]
    assert live.stored() == [[], []]

    live.guest.work_us, live.guest.workers = 300_000, 100
    deploy = live.deploy(listing(PAGES))
    assert (deploy["wait_us"], deploy["admits"]) == (400_000, 0)
    database = tenant.http.get(f"/v1/schedule-sets/{deploy['schedule_set_id']}/database")
    assert database.content.startswith(b"EVWSCHED\x01")


def test_an_old_guest_that_starts_after_the_deploy_fails_the_rollout(idle):
    idle.guest.bundles = False
    idle.deploy(site_listing())
    idle.guest.run(idle.tenant, idle.timings()[0])
    assert (idle.rollout()["state"], "gpace" in idle.rollout()["error"]) == ("failed", True)


def test_a_profile_of_a_site_crawls_bundles_and_admits_only_its_own_load(live, tenant):
    live.deploy(site_listing())
    live.guest.orders.clear()
    job = tenant.post("/v1/profiles", crawl={"service_id": live.id, "requests": 200})
    tighter = tenant.result(live.guest.run(tenant, job))["result"]
    recipes = {each["name"]: each["recipe"] for each in live.guest.orders[0]["requests"]}
    assert {name for name, recipe in recipes.items() if recipe is not None} == {*PAGES}
    assert "site.css" not in recipes
    tenant.patch(f"/v1/services/{live.id}", schedule_set_id=tighter["schedule_set_id"])
    assert live.in_force()["admits"] == 6

    later = live.deploy(site_listing(PAGES | {"new.html": 3000}))
    assert (later["wait_us"], later["admits"]) == (None, 6)
    assert live.schedules()["new.html"]["runs"][0]["offset_us"] < 10_000
