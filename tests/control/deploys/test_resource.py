"""`/v1/deploys` over plain HTTP: the steps, the record, and deploys that race."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.control import SITE, Party, listing, ok, refusal
from tests.support.servers import wait_until

GROWN = {name: size for name, size in SITE.items() if name != "page-12.html"} | {
    "page-03.html": 90_000,
    "new.html": 5000,
}


class Shop:
    """A tenant's service, and the ways to deploy to it."""

    def __init__(self, tenant, service):
        self.tenant, self.id = tenant, service["id"]

    def read(self):
        return self.tenant.get(f"/v1/services/{self.id}")

    def corpus(self, sizes):
        return self.tenant.result(self.tenant.upload(listing(sizes)))["id"]

    def ask(self, **spec):
        return self.tenant.http.post("/v1/deploys", json={"service_id": self.id, **spec})

    def deploy(self, sizes=None, **spec):
        content = {"corpus_id": self.corpus(sizes)} if sizes else {}
        return self.tenant.result(ok(self.ask(**content, **spec)))

    def stored(self):
        return [self.tenant.all(f"/v1/{kind}") for kind in ("clusterings", "schedule-sets")]

    def at_once(self, *specs, path=None):
        """Send each request on its own connection, all at one moment."""
        barrier = threading.Barrier(len(specs))

        def send(spec):
            with Party(self.tenant.server, self.tenant.token).http as http:
                ok(http.get("/v1/identity"))
                barrier.wait()
                body = spec if path else {"service_id": self.id, **spec}
                return http.post(path or "/v1/deploys", json=body)

        with ThreadPoolExecutor(len(specs)) as pool:
            return [*pool.map(send, specs)]


@pytest.fixture
def shop(tenant):
    return Shop(tenant, tenant.service())


@pytest.fixture
def live(tenant, host):
    """A service with two sets and a running guest. A check of it waits for the host's answer."""
    shop = Shop(tenant, tenant.run(host)[0])
    shop.first = shop.deploy(SITE)["schedule_set_id"]
    shop.second = shop.deploy(SITE | {"large.bin": 900_000})["schedule_set_id"]
    host.obey(host.state())
    return shop


def waiting(shop, job):
    wait_until(lambda: shop.tenant.get(f"/v1/jobs/{job['id']}")["state"] == "waiting", "the crawl")
    return job


def release(shop, host, job):
    """Answer the job's crawl with a failure, which holds up no deploy."""
    waiting(shop, job)
    ok(host.http.put(f"/v1/agent/crawls/{job['id']}", json={"error": "No guest."}))
    return shop.tenant.finished(job)


def test_the_history_tells_what_each_deploy_changed(shop, tenant):
    first = shop.deploy(SITE, min_size=10, objective="bytes")
    both = shop.deploy(GROWN)
    finished = shop.deploy(finish=True)
    back = shop.deploy(rollback=True)

    history = [first, both, finished, back]
    assert tenant.all("/v1/deploys", service_id=shop.id, limit=3) == history
    assert {(each["min_size"], each["objective"]) for each in history} == {(10, "bytes")}
    sets = [each["schedule_set_id"] for each in history]
    assert [each["previous_schedule_set_id"] for each in history] == [None, *sets[:-1]]
    assert sets[1] == sets[3] == shop.read()["schedule_set_id"]
    assert [each["fits_old_sizes"] for each in history] == [False, True, False, True]
    assert [(each["added"], each["removed"]) for each in history] == [
        (40, 0),
        (1, 1),
        *[(0, 0)] * 2,
    ]
    assert (both["added_names"], both["removed_names"]) == (["new.html"], ["page-12.html"])
    assert (both["moved"], both["most_exposed"][0]) == (1, "page-03.html")

    tenant.delete(f"/v1/schedule-sets/{first['schedule_set_id']}")
    assert tenant.get(f"/v1/deploys/{first['id']}") == first


def test_equal_content_in_a_new_corpus_is_the_same_deploy(shop):
    first = shop.deploy(SITE)
    assert shop.deploy(SITE) == shop.deploy(finish=True) == first
    assert shop.read()["version"] == 2


def test_only_what_is_rolled_out_or_asked_for_is_kept(shop, tenant):
    shop.deploy(SITE)
    before, service, grown = shop.stored(), shop.read(), shop.corpus(GROWN)
    costly = tenant.finished(ok(shop.ask(corpus_id=grown, max_overhead=0.01)))
    assert costly["error"]["code"] == "over_budget"
    assert shop.deploy(corpus_id=grown, dry_run=True)["clustering_id"] is None
    assert (shop.stored(), shop.read()) == (before, service)

    previewed = shop.deploy(corpus_id=grown, dry_run=True, keep_clustering=True)["clustering_id"]
    assert shop.stored()[1] == before[1]
    assert shop.deploy(clustering_id=previewed)["clustering_id"] == previewed
    assert len(tenant.all("/v1/deploys", dry_run=False)) == 2


def test_a_full_storage_quota_stops_a_deploy_and_no_rollback(shop, operator, tenant):
    first = shop.deploy(SITE)
    shop.deploy(GROWN)
    operator.patch(f"/v1/tenants/{tenant.id}", quotas={"storage_mb": 0})
    assert tenant.finished(ok(shop.ask(finish=True)))["error"]["code"] == "quota_exceeded"
    assert shop.deploy(rollback=True)["schedule_set_id"] == first["schedule_set_id"]


def test_a_request_that_cannot_work_is_refused_at_once(shop, tenant):
    for spec in (
        {},
        {"rollback": True, "finish": True},
        {"clustering_id": "x", "min_size": 2},
        {"finish": True, "keep_clustering": True},
    ):
        assert refusal(shop.ask(**spec)) == (422, "invalid")
    assert refusal(shop.ask(finish=True)) == refusal(shop.ask(rollback=True)) == (409, "conflict")
    assert refusal(shop.ask(finish=True, version=7)) == (409, "stale_version")
    assert refusal(shop.ask(corpus_id="x")) == (404, "not_found")
    constant = Shop(tenant, tenant.service(mode="constant"))
    assert "constant mode" in constant.ask(corpus_id="x").text
    assert tenant.all("/v1/jobs") == []


@pytest.mark.parametrize("rival", ["deploy", "rollback"])
def test_of_two_different_requests_at_once_one_is_refused(live, host, rival):
    other = (
        {"rollback": True} if rival == "rollback" else {"corpus_id": live.corpus(SITE | {"a": 1})}
    )
    version = live.read()["version"]
    answers = live.at_once({"corpus_id": live.corpus(GROWN)}, other)
    won, lost = sorted(answers, key=lambda answer: answer.status_code)
    assert refusal(lost) == (409, "conflict")
    assert ok(won)["id"] in lost.text
    deploy = live.tenant.result(release(live, host, ok(won)))
    service = live.read()
    assert service["schedule_set_id"] == deploy["schedule_set_id"]
    assert service["version"] == version + 1


def test_rollbacks_at_once_are_one_rollback(live, host):
    version = live.read()["version"]
    answers = live.at_once(*[{"rollback": True}] * 4)
    assert len({ok(answer)["id"] for answer in answers}) == 1
    assert release(live, host, ok(answers[0]))["state"] == "succeeded"
    assert refusal(live.ask(rollback=True, version=version)) == (409, "stale_version")
    late = live.tenant.http.post(f"/v1/services/{live.id}/rollback", json={"version": version})
    assert refusal(late) == (409, "stale_version")
    assert live.read()["schedule_set_id"] == live.first


def test_a_deploy_does_not_undo_a_direct_rollback(live, host):
    before = live.stored()
    job = waiting(live, ok(live.ask(corpus_id=live.corpus(GROWN))))
    live.tenant.post(f"/v1/services/{live.id}/rollback")
    assert release(live, host, job)["error"]["code"] == "stale_version"
    assert (live.read()["schedule_set_id"], live.stored()) == (live.first, before)


def test_a_waiting_deploy_holds_no_worker_and_a_cancelled_one_keeps_nothing(live, tenant):
    before, grown = live.stored(), live.corpus(GROWN)
    job = waiting(live, ok(live.ask(corpus_id=grown)))
    # The tenant may use one worker at a time, so this job ends only if the deploy holds none.
    assert live.deploy(corpus_id=grown, dry_run=True, force=True)["changed"]
    assert live.stored() != before
    tenant.post(f"/v1/jobs/{job['id']}/cancel")
    wait_until(lambda: live.stored() == before, "the sweep")
    assert live.read()["schedule_set_id"] == live.second


def test_direct_rollbacks_of_one_version_swap_once(live):
    path, version = f"/v1/services/{live.id}/rollback", live.read()["version"]
    answers = live.at_once(*[{"version": version}] * 4, path=path)
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409]
    assert live.read()["schedule_set_id"] == live.first
