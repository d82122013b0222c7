"""Videos, plans, comparisons, profiles and audits, as jobs."""

import json
import random
from xml.etree import ElementTree

import pytest

from tests.support.control import SITE, listing, ok, refusal


@pytest.fixture
def corpus(tenant):
    return tenant.result(tenant.upload(listing(SITE)))


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def trace(name, sizes, jitter):
    ready = [[jitter.randrange(300, 900), sizes[name] + 200]]
    return {"name": name, "status": 200, "ready": ready}


def answer_crawl(host, sizes=SITE):
    """Answer the next crawl as a quick guest with these sizes would, and return its order."""
    with host.watch() as states:
        [crawl] = next(state["crawls"] for state in states if state["crawls"])
    path, jitter = f"/v1/agent/crawls/{crawl['id']}", random.Random(0)
    order = host.get(path)
    traces = [trace(request["name"], sizes, jitter) for request in order["requests"]]
    ok(host.http.put(path, json={"traces": traces}))
    assert refusal(host.http.put(path, json={"traces": traces})) == (404, "not_found")
    assert host.state()["crawls"] == []
    return order


def first_cells(tenant, schedule_set_id):
    schedules = tenant.all(f"/v1/schedule-sets/{schedule_set_id}/schedules")
    return [schedule["runs"][0]["offset_us"] for schedule in schedules[:-1]]


def test_videos_are_clustered_by_title(tenant):
    rows = [f"film-{n},{at},{9000 * n + at}\n" for n in range(1, 7) for at in range(3 + n // 4)]
    corpus = tenant.result(tenant.upload("".join(["name,segment,size\n", *rows]).encode()))
    clustering = tenant.make("clusterings", corpus_id=corpus["id"], min_size=3, effort=0.01)
    assignments = tenant.all(f"/v1/clusterings/{clustering['id']}/assignments")

    assert (corpus["kind"], corpus["titles"]) == ("videos", 6)
    assert [row["name"] for row in assignments] == [f"film-{n}" for n in range(1, 7)]
    assert [row["cluster"] == assignments[0]["cluster"] for row in assignments].index(False) == 3
    assert tenant.make("schedule-sets", clustering_id=clustering["id"])["schedules"] == 3 + 4 + 1


def test_a_budget_buys_what_the_plan_says(tenant, corpus):
    plan = tenant.make("plans", corpus_id=corpus["id"], overhead_budget=0.3)["result"]
    clustering = tenant.make("clusterings", corpus_id=corpus["id"], overhead_budget=0.3)

    assert [row["min_size"] for row in plan["rows"]] == [2, 4, 8, 16, 32, 40]
    assert clustering["min_size"] == plan["within_budget"]["min_size"]
    assert clustering["mean_overhead"] <= 0.3
    for row in plan["rows"]:
        assert (row["mean_overhead"] <= 0.3) == (row["min_size"] <= clustering["min_size"])


def test_a_comparison_lists_the_baselines(tenant, corpus):
    comparison = tenant.make("comparisons", corpus_id=corpus["id"], min_size=8)
    ours, greedy, *roundings = comparison["result"]["methods"]
    assert ours["mean_overhead"] <= greedy["mean_overhead"]
    assert len(roundings) == 2


def test_a_crawl_tightens_the_timing_and_later_sets_can_reuse_it(tenant, host):
    sizes = SITE | {"a b?.html": 1500, "film.mp4#bytes=0-999": 1000}
    original = tenant.schedule_set(sizes)
    service, _ = tenant.run(host, schedule_set_id=original["id"])
    job = tenant.post("/v1/profiles", crawl={"service_id": service["id"], "requests": 42 * 5})
    requests = answer_crawl(host, sizes)["requests"]
    profile = tenant.result(job)

    assert len(requests) == 42 * 5
    asked = {(each["name"], each["target"], each["range"], each["sample"]) for each in requests}
    assert ("a b?.html", "/a%20b%3F.html", None, False) in asked
    assert ([*sizes][-1], "/film.mp4", "bytes=0-999", False) in asked
    assert profile["result"]["held_out"]["overruns"] == 0
    assert max(first_cells(tenant, profile["result"]["schedule_set_id"])) < 10_000
    assert max(first_cells(tenant, tenant.schedule_set(profile_id=profile["id"])["id"])) < 10_000
    assert min(first_cells(tenant, original["id"])) == 150_000


def test_traces_can_be_uploaded(tenant):
    spec = {"schedule_set_id": tenant.schedule_set()["id"], "rule": "paper"}

    def upload(content):
        return ok(tenant.http.post("/v1/profiles/upload", params=spec, content=content))

    jitter = random.Random(0)
    profile = tenant.result(upload(lines(trace(name, SITE, jitter) for name in [*SITE] * 4)))
    assert max(first_cells(tenant, profile["result"]["schedule_set_id"])) < 10_000
    assert tenant.finished(upload(b"{}\n"))["error"]["code"] == "bad_traces"


def test_a_crawl_can_fail_or_be_cancelled(operator, tenant, host):
    service, _ = tenant.run(host, schedule_set_id=tenant.schedule_set()["id"])
    jobs = [tenant.post("/v1/profiles", crawl={"service_id": service["id"]}) for _ in range(2)]
    failing, cancelled = (f"/v1/agent/crawls/{job['id']}" for job in jobs)
    with host.watch() as states:
        next(state for state in states if len(state["crawls"]) == 2)
    assert refusal(operator.host().http.get(failing)) == (404, "not_found")

    ok(host.http.put(failing, json={"error": "The guest is not answering."}))
    assert tenant.post(f"/v1/jobs/{jobs[1]['id']}/cancel")["state"] == "cancelled"
    assert tenant.finished(jobs[0])["error"]["code"] == "crawl_failed"
    assert refusal(host.http.get(cancelled)) == (404, "not_found")
    assert host.state()["crawls"] == []


@pytest.mark.parametrize("overrun", ["fail", "extend"])
def test_an_audit_finds_a_leak_only_where_there_is_one(tenant, host, overrun):
    sizes = dict([*SITE.items()][:8])
    service, _ = tenant.run(host, schedule_set_id=tenant.schedule_set(sizes)["id"], overrun=overrun)
    job = tenant.post("/v1/audits", crawl={"service_id": service["id"], "rounds": 20})
    served = sizes | {"page-00.html": 12_000, "page-01.html": 30_000}
    answer_crawl(host, served)
    audit = tenant.result(job)
    result = audit["result"]

    assert result["direct"]["leaks"]
    assert result["replayed"]["leaks"] == (overrun == "extend")
    assert [one["name"] for one in result["overruns"]] == ["page-00.html", "page-01.html"]
    assert result["failures"][0].startswith("40 of 160 fetches would have been 502s")
    plot = tenant.http.get(f"/v1/audits/{audit['id']}/plot.svg")
    assert ElementTree.fromstring(plot.text).tag.endswith("svg")

    totals = {"direct": {}, "replayed": {}}
    for one in tenant.all(f"/v1/audits/{audit['id']}/traces"):
        totals[one["attack"]][one["name"]] = one["points"][-1][1]
    assert totals["direct"] == {name: size + 200 for name, size in served.items()}
    assert totals["replayed"].keys() == sizes.keys()
    assert (len({*totals["replayed"].values()}) > 1) == (overrun == "extend")


def test_an_audit_of_objects_that_share_nothing_says_so(tenant, host):
    alone = tenant.make("schedule-sets", clustering_id=tenant.clustering(min_size=1)["id"])
    service, _ = tenant.run(host, schedule_set_id=alone["id"])
    job = tenant.finished(tenant.post("/v1/audits", crawl={"service_id": service["id"]}))
    assert "No two objects share a schedule" in job["error"]["detail"]


def test_recordings_can_be_uploaded(tenant):
    sizes = dict([*SITE.items()][:8])
    recordings = [{"name": name, "packets": [[0, -90], [9, sizes[name]]]} for name in [*sizes] * 4]
    spec = {"schedule_set_id": tenant.schedule_set(sizes)["id"]}
    job = ok(tenant.http.post("/v1/audits/upload", params=spec, content=lines(recordings)))
    audit = tenant.result(job)
    assert audit["result"]["recorded"]["leaks"]
    assert tenant.all(f"/v1/audits/{audit['id']}/traces") == [
        {"cluster": 0, "attack": "recorded", "name": name, "points": [[0, size]]}
        for name, size in sizes.items()
    ]
