"""Quotas, rate limits, and sharing the workers."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from tests.support.control import SITE, listing, refusal
from tests.support.servers import PATIENCE_S, wait_until

OVER = (403, "quota_exceeded")


@pytest.fixture(scope="module")
def large():
    """A corpus that takes many seconds to read."""
    rows = b"".join(b"%d,1\n" % n for n in range(2_000_000))
    return gzip.compress(b"name,size\n" + rows, 1)


def test_each_quota_refuses_by_name(operator, host):
    quotas = {
        "services": 2,
        "instances": 1,
        "reserved_cells_per_second": 2500,
        "keys_per_service": 3,
    }
    tenant = operator.tenant(storage_mb=1, **quotas)
    running, idle = tenant.run(host)[0], tenant.service()
    path = f"/v1/services/{running['id']}"
    second_instance = {"service_id": idle["id"], "image": host.image}
    answers = {
        "services": tenant.http.post("/v1/services", json={"name": "third"}),
        "instances": tenant.http.post("/v1/instances", json=second_instance),
        "reserved_cells_per_second": tenant.http.patch(path, json={"share": 1501}),
        "keys_per_service": tenant.http.post(f"{path}/keys/batch", json={"count": 4}),
        "storage_mb": tenant.http.post("/v1/corpora", content=iter([b"x" * (2**20 + 1)])),
    }
    for quota, answer in answers.items():
        assert refusal(answer) == OVER
        assert quota in answer.json()["detail"]
    assert tenant.all("/v1/jobs") == []

    operator.patch(f"/v1/tenants/{tenant.id}", quotas={"keys_per_service": 4})
    assert len(tenant.post(f"{path}/keys/batch", count=4)["items"]) == 4
    assert tenant.get("/v1/quotas")["services"] == 2


def test_a_tenant_over_its_rate_is_told_when_to_return(operator, tenant):
    hasty = operator.tenant(requests_per_minute=2)
    answers = [hasty.http.get("/v1/services") for _ in range(3)]
    assert [answer.status_code for answer in answers] == [200, 200, 429]
    assert 1 <= int(answers[-1].headers["Retry-After"]) <= 30
    assert tenant.all("/v1/services") == []


def test_large_jobs_show_progress_starve_nobody_and_can_be_cancelled(operator, tenant, large):
    greedy = operator.tenant(unfinished_jobs=3)
    jobs = [greedy.upload(large)]
    wait_until(lambda: greedy.get(f"/v1/jobs/{jobs[0]['id']}")["progress"], "progress")
    jobs += [greedy.upload(large), greedy.upload(listing(SITE))]
    assert refusal(greedy.http.post("/v1/corpora", content=b"x")) == OVER

    tenant.result(tenant.upload(listing(SITE)))
    assert [job["state"] for job in greedy.all("/v1/jobs")] == ["running", "queued", "queued"]

    for job in reversed(jobs[:2]):
        assert greedy.post(f"/v1/jobs/{job['id']}/cancel")["state"] == "cancelled"
    survivor = greedy.result(jobs[2])
    assert greedy.all("/v1/corpora") == [survivor]
    assert refusal(greedy.http.post(f"/v1/jobs/{jobs[2]['id']}/cancel")) == (409, "conflict")


def test_a_form_is_refused_with_the_way_to_send_a_file(tenant):
    answer = tenant.http.post("/v1/corpora", files={"file": b"name,size\na,1\n"})
    assert refusal(answer) == (422, "invalid")
    assert "--data-binary" in answer.json()["detail"]


def stall_an_upload(tenant):
    """Return an upload that the server has begun to read, as its `100 Continue` shows."""
    upload = HTTPConnection("127.0.0.1", tenant.server.port, timeout=PATIENCE_S)
    headers = {"Authorization": f"Bearer {tenant.token}", "Expect": "100-continue"}
    upload.request("POST", "/v1/corpora", headers=headers | {"Content-Length": "14"})
    assert upload.sock.recv(4096).startswith(b"HTTP/1.1 100 ")
    upload.send(b"name,size\n")
    return upload


def test_stalled_uploads_hold_up_only_their_own_tenants_uploads(operator, tenant):
    slow = operator.tenant()
    with ThreadPoolExecutor(1) as pool, ExitStack() as uploads:
        stalled = [uploads.enter_context(closing(stall_an_upload(slow))) for _ in "ab"]
        third = pool.submit(slow.upload, listing(SITE))
        tenant.result(tenant.upload(listing(SITE)))
        assert slow.http.post("/v1/services", json={"name": "shop"}).status_code == 201
        assert not third.done()
        for upload in stalled:
            upload.send(b"a,1\n")
        assert [upload.getresponse().status for upload in stalled] == [202, 202]
    assert third.result()["kind"] == "corpus"
