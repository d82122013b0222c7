"""From an upload to cluster and schedule IDs."""

import csv
import gzip
import hashlib
import io
import json
import subprocess

import pytest

from evenwire_clustering.documents import cluster_documents
from evenwire_clustering.schedule_db import read_schedule_db
from tests.support.control import SITE, listing, refusal


def test_curl_alone_gets_cluster_and_schedule_ids(server, tenant, tmp_path):
    (tmp_path / "site.csv").write_bytes(listing(SITE))

    def curl(path, *options):
        command = ["curl", "-sSf", "--noproxy", "*", "-H", "@-", *options, server.url + path]
        header = f"Authorization: Bearer {tenant.token}".encode()
        return json.loads(subprocess.check_output(command, input=header, cwd=tmp_path))

    def made(job):
        assert curl(f"/v1/jobs/{job['id']}?wait=60")["state"] == "succeeded"
        return job["resource_id"]

    corpus = made(curl("/v1/corpora", "--data-binary", "@site.csv"))
    spec = json.dumps({"corpus_id": corpus, "min_size": 8})
    clustering = made(curl("/v1/clusterings", "--json", spec))
    spec = json.dumps({"clustering_id": clustering})
    schedule_set = made(curl("/v1/schedule-sets", "--json", spec))

    rows = curl(f"/v1/schedule-sets/{schedule_set}/assignments")["items"]
    assert {row["name"]: row["size"] for row in rows} == SITE
    assert (
        len({(row["cluster"], row["sid"]) for row in rows})
        == len({row["sid"] for row in rows})
        == 5
    )


@pytest.mark.parametrize("objective", ["relative", "bytes"])
def test_a_clustering_is_the_librarys_optimum(tenant, objective):
    sizes = {f"{n:03}": n**3 for n in range(1, 60)}
    expected = cluster_documents([*sizes.values()], 8, objective)
    clustering = tenant.clustering(sizes, objective=objective)
    path = f"/v1/clusterings/{clustering['id']}"

    assert clustering["mean_overhead"] == pytest.approx(expected.mean_overhead)
    assert [row["cluster"] for row in tenant.all(f"{path}/assignments")] == [*expected.labels]
    assert [row["ceiling_bytes"] for row in tenant.all(f"{path}/clusters")] == [*expected.ceilings]


def test_the_database_agrees_with_the_listed_sids_and_no_two_sets_share_one(tenant):
    first = tenant.schedule_set()
    second = tenant.make("schedule-sets", clustering_id=first["clustering_id"], cell_size=512)
    path = f"/v1/schedule-sets/{second['id']}"
    database = read_schedule_db(tenant.http.get(f"{path}/database").content)
    capacity = {row["sid"]: row["capacity_bytes"] for row in tenant.all(f"{path}/schedules")}

    assert (database.checksum, database.cell_size) == (second["checksum"], 512)
    assert database.sid_of("unknown") == second["default_sid"]
    for row in tenant.all(f"{path}/assignments"):
        assert database.sid_of(row["name"]) == row["sid"]
        assert capacity[row["sid"]] > row["size"]
    earlier = tenant.all(f"/v1/schedule-sets/{first['id']}/schedules")
    assert capacity.keys().isdisjoint(row["sid"] for row in earlier)


def test_assignments_page_download_and_look_up_across_stored_pages(tenant):
    sizes = {f"dir/é-{n:05}": n for n in range(9000)}
    path = f"/v1/clusterings/{tenant.clustering(sizes)['id']}/assignments"

    paged = tenant.all(path, limit=1000)
    assert [row["name"] for row in paged] == [*sizes]
    downloaded = csv.DictReader(io.StringIO(tenant.http.get(f"{path}.csv").text))
    assert [*downloaded] == [{key: str(value) for key, value in row.items()} for row in paged]
    for at in (0, 4095, 4096, 8999):
        assert tenant.get(path, name=f"/./dir//é-{at:05}")["items"] == [paged[at]]
    for absent in ("a", "dir/é-04095x", "z", "\0"):
        assert tenant.get(path, name=absent)["items"] == []


def test_a_download_holds_no_formula(tenant):
    clustering = tenant.clustering({"=1+1": 1, "@x": 2, "'q": 3, "plain": 4}, min_size=2)
    text = tenant.http.get(f"/v1/clusterings/{clustering['id']}/assignments.csv").text
    assert [row[0] for row in csv.reader(io.StringIO(text))][1:] == ["''q", "'=1+1", "'@x", "plain"]


def test_the_digest_follows_the_content_and_not_its_form(tenant):
    def digest(content):
        return tenant.result(tenant.upload(content))["digest"]

    plain = digest(listing(SITE))
    assert digest(iter([gzip.compress(listing(dict(reversed(SITE.items()))))])) == plain
    assert digest(listing(SITE | {"page-00.html": 1})) != plain
    assert len(tenant.all("/v1/corpora", digest=plain)) == 2
    assert plain == hashlib.sha256(listing(SITE).replace(b"\n", b"\r\n")).hexdigest()


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"name,size\na,1\nb,many\n", "3"), (b"name,size\na,1\n./a,2\n", "one object")],
)
def test_a_bad_corpus_fails_its_job_with_the_cause(tenant, content, cause):
    job = tenant.finished(tenant.upload(content))
    assert (job["state"], job["error"]["code"]) == ("failed", "bad_corpus")
    assert cause in job["error"]["detail"]
    assert tenant.all("/v1/corpora") == []


def test_a_corpus_smaller_than_min_size_is_refused(tenant):
    corpus = tenant.result(tenant.upload(b"name,size\nempty,0\n"))
    job = tenant.finished(tenant.post("/v1/clusterings", corpus_id=corpus["id"], min_size=2))
    assert job["error"]["code"] == "too_few_objects"


def test_nothing_in_use_can_be_deleted(tenant):
    schedule_set = tenant.schedule_set()
    clustering = tenant.get(f"/v1/clusterings/{schedule_set['clustering_id']}")
    users_first = [
        f"/v1/services/{tenant.service(schedule_set_id=schedule_set['id'])['id']}",
        f"/v1/schedule-sets/{schedule_set['id']}",
        f"/v1/clusterings/{clustering['id']}",
        f"/v1/corpora/{clustering['corpus_id']}",
    ]
    for path in users_first[1:]:
        assert refusal(tenant.http.delete(path)) == (409, "in_use")
    for path in users_first:
        tenant.delete(path)
        assert refusal(tenant.http.get(path)) == (404, "not_found")
