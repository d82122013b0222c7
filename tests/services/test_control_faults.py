"""The control plane as it runs in production, with each of its parts failing in turn."""

import gzip
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psycopg
import pytest

from tests.support.control import SITE, Operator, Party, Tenant, listing, ok, refusal, traffic
from tests.support.servers import (
    ControlServer,
    Postgres,
    Redis,
    Worker,
    production_settings,
    wait_until,
)

LARGE_OBJECTS = 400_000


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """PostgreSQL, Redis and two API processes, which start together on an empty database."""
    folder = tmp_path_factory.mktemp("cloud")
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis(folder))
        env = production_settings(postgres, redis)
        servers = [ControlServer(folder / "state", env) for _ in range(2)]
        first, second = pool.map(stack.enter_context, servers)
        yield SimpleNamespace(
            folder=folder, env=env, postgres=postgres, redis=redis, first=first, second=second
        )
    assert '"level": "error"' not in first.log.read_text() + second.log.read_text()


@pytest.fixture(scope="module")
def large():
    return gzip.compress(listing({f"object-{n}": n for n in range(LARGE_OBJECTS)}), 1)


@pytest.fixture
def worker(cloud):
    with Worker(cloud.folder, cloud.env) as running:
        yield running


@pytest.fixture
def tenant(cloud):
    return Operator(cloud.first).tenant()


@pytest.fixture
def host(cloud):
    """A host that talks to the other API process than the tenant does."""
    return Operator(cloud.second).host()


def job_row(tenant, job):
    return tenant.get(f"/v1/jobs/{job['id']}")


def await_running(tenant, job):
    wait_until(lambda: job_row(tenant, job)["stage"], "the job to run")


def await_ready(*servers):
    for server in servers:
        with server.client() as http:
            wait_until(lambda http=http: http.get("/readyz").status_code == 200, "readiness")


def metric(server, name):
    lines = Operator(server).http.get("/metrics").text.splitlines()
    return float(next(line.split()[1] for line in lines if line.startswith(f"{name} ")))


def test_processes_that_start_together_make_one_operator(cloud):
    tokens = Operator(cloud.second).all("/v1/tokens")
    assert [token["role"] for token in tokens].count("operator") == 1


def test_a_change_in_one_process_wakes_only_its_host_in_another(cloud, tenant, host):
    bystander = Operator(cloud.second).host()
    with host.watch() as states, bystander.watch() as other_states:
        next(states), next(other_states)
        pushes = metric(cloud.second, "evenwire_pushes_total")
        service, _ = tenant.run(host)
        assert [one["id"] for one in next(states)["services"]] == [service["id"]]
        assert metric(cloud.second, "evenwire_pushes_total") == pushes + 1


def test_a_revocation_reaches_every_process(cloud, tenant):
    token = tenant.post("/v1/tokens")
    elsewhere = Party(cloud.second, token["token"])
    elsewhere.get("/v1/identity")
    tenant.delete(f"/v1/tokens/{token['id']}")
    # Sooner than the process would forget the token by itself.
    wait_until(lambda: elsewhere.http.get("/v1/identity").status_code == 401, "revocation", 20)


def test_a_killed_workers_job_finishes_once(cloud, tenant, worker, large):
    job = tenant.upload(large)
    await_running(tenant, job)
    worker.kill()
    worker.start()
    assert tenant.all("/v1/corpora") == []
    corpus = tenant.result(job)
    assert (corpus["objects"], job_row(tenant, job)["attempts"]) == (LARGE_OBJECTS, 2)
    assert tenant.all("/v1/corpora") == [corpus]


def test_a_killed_workers_deploy_makes_nothing_twice(cloud, tenant, worker):
    service = tenant.service()
    spec = {
        "service_id": service["id"],
        "corpus_id": tenant.result(tenant.upload(listing(SITE)))["id"],
    }
    with psycopg.connect(cloud.env["EVENWIRE_DATABASE_URL"]) as database:
        # A schedule set needs this row, so the deploy stops between its first two steps.
        database.execute("SELECT FROM settings WHERE name = 'next_sid' FOR UPDATE")
        job = tenant.post("/v1/deploys", **spec)
        wait_until(lambda: tenant.all("/v1/clusterings"), "the first step")
        worker.kill()
    elsewhere = Party(cloud.second, tenant.token)
    assert elsewhere.post("/v1/deploys", **spec)["id"] == job["id"]
    worker.start()
    deploy = tenant.result(job)
    assert job_row(tenant, job)["attempts"] == 2
    assert [each["id"] for each in tenant.all("/v1/clusterings")] == [deploy["clustering_id"]]
    assert [each["id"] for each in tenant.all("/v1/schedule-sets")] == [deploy["schedule_set_id"]]
    assert tenant.get(f"/v1/services/{service['id']}")["version"] == 2


def test_a_worker_that_only_seemed_dead_changes_nothing(cloud, tenant, worker, large):
    job = tenant.upload(large)
    await_running(tenant, job)
    pid = worker.process.pid
    [child] = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    os.kill(child, signal.SIGSTOP)
    try:
        with Worker(cloud.folder, cloud.env):
            finished = wait_until(
                lambda: (row := tenant.finished(job))["finished_at"] and row, "the second attempt"
            )
    finally:
        os.kill(child, signal.SIGCONT)
    later = tenant.result(tenant.upload(listing(SITE)))
    assert (finished["state"], finished["attempts"]) == ("succeeded", 2)
    assert job_row(tenant, job) == finished
    assert [one["id"] for one in tenant.all("/v1/corpora")] == [job["resource_id"], later["id"]]


def test_a_job_that_keeps_killing_its_worker_fails(cloud, tenant):
    job = tenant.upload(listing(SITE))
    with psycopg.connect(cloud.env["EVENWIRE_DATABASE_URL"]) as database:
        lost = "UPDATE jobs SET state = 'running', workers_lost = 2, due_at = now() WHERE id = %s"
        database.execute(lost, [job["id"]])
    with Worker(cloud.folder, cloud.env):
        assert tenant.finished(job)["error"]["code"] == "worker_lost"


def test_jobs_survive_an_emptied_or_absent_redis(cloud, tenant):
    jobs = [tenant.upload(listing(SITE))]
    cloud.redis.empty()
    with Worker(cloud.folder, cloud.env):
        tenant.result(jobs[0])
        cloud.redis.kill()
        jobs.append(tenant.upload(listing(SITE)))
        cloud.redis.start()
        tenant.result(jobs[1])
    assert [job["attempts"] for job in tenant.all("/v1/jobs")] == [1, 1]


def test_everything_resumes_after_postgresql_restarts(cloud, tenant, host, worker, large):
    job = tenant.upload(large)
    await_running(tenant, job)
    with host.watch() as states:
        next(states)
        cloud.postgres.stop()
        assert refusal(tenant.http.get("/v1/services")) == (503, "unavailable")
        assert [tenant.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        assert metric(cloud.first, "evenwire_database_up") == 0
        cloud.postgres.start()
        await_ready(cloud.first, cloud.second)
        service, _ = tenant.run(host)
        # The stream either outlived the restart, or ended so that the host would connect again.
        state = next(states, None) or host.state()
    assert [one["id"] for one in state["services"]] == [service["id"]]
    assert [tenant.result(job)] == tenant.all("/v1/corpora")


def test_retries_across_a_killed_api_process_act_once(cloud, tenant, host, worker):
    service, _ = tenant.run(host)
    survivor = Tenant(cloud.second, tenant.token, tenant.id)
    parties = [(tenant, Party(cloud.first, host.token)), (survivor, host)]

    def upload_and_report(n):
        record = {"service_id": service["id"], "meter": f"m{n}", "counters": traffic(1, 1)}
        for owner, agent in parties:
            with suppress(httpx.TransportError):
                key = {"Idempotency-Key": str(n)}
                job = ok(owner.http.post("/v1/corpora", content=listing(SITE), headers=key))
                agent.post("/v1/agent/usage", records=[record | {"hour": "2024-01-01T00:00:00Z"}])
                if n == 12:
                    cloud.first.kill()
        return job

    with ThreadPoolExecutor(8) as pool:
        jobs = [*pool.map(upload_and_report, range(40))]
    cloud.first.start()

    assert len({survivor.result(job)["id"] for job in jobs}) == len(survivor.all("/v1/jobs")) == 40
    assert [row["exchanges"] for row in survivor.all("/v1/usage")] == [40]


def test_a_host_that_was_cut_off_gets_only_the_latest_generation(cloud, tenant, host):
    service, _ = tenant.run(host, mode="constant")
    host.obey(before := host.state())
    for share in (10, 20, 30):
        tenant.patch(f"/v1/services/{service['id']}", share=share)
    operator = Operator(cloud.first)
    assert operator.get(f"/v1/hosts/{host.id}")["generation_lag"] == 3

    host.obey(after := host.state(before["generation"]))
    assert after["services"][0]["settings"]["share"] == 30
    assert tenant.get(f"/v1/services/{service['id']}/rollout")["state"] == "complete"


def test_100_000_keys_reach_a_host_and_a_revocation_is_one_record(tenant, host):
    service, _ = tenant.run(host)
    path = f"/v1/services/{service['id']}/keys"
    batches = (tenant.post(f"{path}/batch", count=10_000)["items"] for _ in range(10))
    issued = {key["id"]: key["config"].split()[-1] for batch in batches for key in batch}
    assert refusal(tenant.http.post(path)) == (403, "quota_exceeded")

    feed, held, page = f"/v1/agent/services/{service['id']}/keys", {}, {"revision": 0, "more": True}
    while page["more"]:
        page = host.get(feed, since=page["revision"])
        held |= {change["key_id"]: change["key"] for change in page["changes"]}
    assert held == issued
    assert len(held) == 100_000
    tenant.delete(f"{path}/{min(issued)}")
    changes = host.get(feed, since=page["revision"])["changes"]
    assert [(one["key_id"], one["key"]) for one in changes] == [(min(issued), None)]
