"""A database path that fails in silence, an API process that vanishes, and disks that fill."""

import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from evenwire_control.core import outages, postgresql
from evenwire_control.core.database import Database
from tests.services.database_paths import PgBouncer, Relay, through
from tests.support.control import Operator, Party, refusal
from tests.support.servers import ControlServer, Postgres, environment, evenwire, wait_until

# Well under the 30 s for which a process remembers a token.
PROMPTLY_S = 15
TAKE_PLACEMENT = """
import pathlib, time
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet import generations
with ControlPlane(Config.from_environment(pathlib.Path())).write() as scope:
    generations.lock_placement(scope)
    print("locked", flush=True)
    time.sleep(600)
"""


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def url(postgres):
    return postgres.new_database()


def serve(tmp_path, url, **settings):
    """No job runs here, so no broker has to answer. Naming one lets processes share their state."""
    settings |= {
        "EVENWIRE_DATABASE_URL": url,
        "EVENWIRE_BROKER_URL": f"redis+socket://{tmp_path}/none",
    }
    return ControlServer(tmp_path / "state", settings)


def revocations_cross(first, second, before=lambda: None):
    """Revoke a key and a token in `first`, and see that `second` learns of both."""
    tenant, host = Operator(first).tenant(), Operator(second).host()
    service, _ = tenant.run(host)
    keys = f"/v1/services/{service['id']}/keys"
    key, token = tenant.post(keys), tenant.post("/v1/tokens")
    elsewhere = Party(second, token["token"])
    with host.watch() as states, ThreadPoolExecutor(1) as pool:
        revision = next(states)["services"][0]["keys_revision"]
        before()
        elsewhere.get("/v1/identity")
        tenant.delete(f"/v1/tokens/{token['id']}")
        tenant.delete(f"{keys}/{key['id']}")
        pushed = pool.submit(next, states)
        try:
            refused = lambda: elsewhere.http.get("/v1/identity").status_code == 401  # noqa: E731
            wait_until(refused, "the token's revocation", PROMPTLY_S)
            assert pushed.result(PROMPTLY_S)["services"][0]["keys_revision"] == revision + 1
        except BaseException:
            second.kill()
            raise


def logged(server, words):
    wait_until(lambda: words in server.log.read_text(), f"a log line with {words!r}", PROMPTLY_S)


def test_revocations_pass_a_listen_that_has_died_in_silence(postgres, url, tmp_path):
    with (
        Relay(postgres.port) as relay,
        serve(tmp_path, url) as first,
        serve(tmp_path, through(url, relay.port)) as second,
    ):
        revocations_cross(first, second, lambda: setattr(relay, "swallows", "listen"))
        logged(second, "Lost the database's notifications")
        relay.swallows = None
        wait_until(lambda: "arrive again" in second.log.read_text(), "notifications to return")


def test_revocations_pass_a_pooler_in_transaction_mode(url, tmp_path):
    with (
        PgBouncer(url, pool_mode="transaction") as pooler,
        serve(tmp_path, pooler.url) as first,
        serve(tmp_path, pooler.url) as second,
    ):
        for _ in range(3):
            revocations_cross(first, second)
        logged(second, "pooler in transaction mode")
    assert '"level": "error"' not in first.log.read_text() + second.log.read_text()


def test_a_process_that_is_cut_off_sends_its_hosts_away_and_trusts_no_token(
    postgres, url, tmp_path
):
    with Relay(postgres.port) as relay, serve(tmp_path, through(url, relay.port)) as server:
        operator = Operator(server)
        with operator.host().watch() as states:
            next(states)
            operator.get("/v1/identity")
            relay.swallows = "all"
            assert [*states] == []
        assert refusal(operator.http.get("/v1/identity")) == (503, "unavailable")
        relay.cut()


def test_the_charts_api_pods_fit_a_default_pgbouncer_after_a_burst(url, tmp_path):
    """Two pods, and a third as in an upgrade. Each could open 17 of the pooler's 20 connections."""
    with PgBouncer(url) as pooler, ExitStack() as stack:
        servers = [stack.enter_context(serve(tmp_path, pooler.url)) for _ in range(3)]
        for server in servers:
            operator = Operator(server)
            with ThreadPoolExecutor(16) as pool:
                [
                    *pool.map(
                        lambda _, operator=operator: operator.tenant().get("/v1/services"),
                        range(48),
                    )
                ]
        revocations_cross(servers[0], servers[2])
        assert evenwire("migrate", "--check", env=servers[0].env).returncode == 0


def test_a_pooler_with_no_connection_free_is_named(url, tmp_path):
    with PgBouncer(url, default_pool_size=1) as pooler, psycopg.connect(pooler.url) as other:
        other.execute("SELECT 1")
        env = {"EVENWIRE_DATABASE_URL": pooler.url, "EVENWIRE_DATABASE_TIMEOUT_S": "2"}
        result = evenwire("migrate", "--state", tmp_path, env=env)
    assert (result.returncode, "pooler" in result.stderr) == (1, True), result.stderr


def test_a_vanished_process_loses_the_placement_lock_and_waiters_hear_why(url, tmp_path):
    with serve(tmp_path, url, EVENWIRE_DATABASE_TIMEOUT_S="8") as server:
        operator = Operator(server)
        tenant, host = operator.tenant(), operator.host()
        request = {"service_id": tenant.service()["id"], "image": host.image}
        command, env = [sys.executable, "-c", TAKE_PLACEMENT], environment(server.env)
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE) as lost:
            try:
                assert lost.stdout.readline() == b"locked\n"
                lost.send_signal(signal.SIGSTOP)
                answers = []

                def placed():
                    answers.append(tenant.http.post("/v1/instances", json=request))
                    return answers[-1].is_success

                wait_until(placed, "the lock to be freed", 60)
            finally:
                lost.kill()
    assert refusal(answers[0]) == (503, "unavailable")
    assert "held a database lock for too long" in answers[0].json()["detail"]
    assert "held a database lock for too long" in server.log.read_text()


def test_limits_end_ordinary_work_and_spare_long_work(url):
    parsed, nap = postgresql.parse_url(url), text("SELECT pg_sleep(3.2)")
    database, of_worker = (
        Database(parsed, timeout_s=1),
        Database(parsed, timeout_s=1, for_jobs=True),
    )

    def stall(db):
        threading.Event().wait(2)
        db.execute(text("SELECT 1"))

    def cause(opened, work):
        try:
            with opened() as db:
                work(db)
        except OperationalError as error:
            return outages.explain(error).detail
        return "none"

    @contextmanager
    def patient():
        with database.write() as db:
            db.take_time()
            yield db

    cases = [
        (database.write, lambda db: db.execute(nap), "time limit"),
        (database.read, lambda db: db.execute(nap), "time limit"),
        (database.write, stall, "had stalled"),
        (of_worker.write, stall, "had stalled"),
        (of_worker.write, lambda db: db.execute(nap), "none"),
        *(
            (opened, work, "none")
            for opened in (patient, database.snapshot)
            for work in (stall, lambda db: db.execute(nap))
        ),
    ]
    with ThreadPoolExecutor(len(cases)) as pool:
        causes = [*pool.map(lambda case: cause(*case[:2]), cases)]
    assert [
        (want, got) for (*_, want), got in zip(cases, causes, strict=True) if want not in got
    ] == []
    database.drop_connections()
    of_worker.drop_connections()


class OnSmallDisk:
    """Runs the server in a namespace of its own, in which `self.disk` is a small file system."""

    def _spawn(self, command, **options):
        # The second namespace hides that it is root of the first, which PostgreSQL would refuse.
        script = """cd "$0" && mount -t tmpfs -o size=96m,mode=700 tmpfs "$0" && cp -a . "$0" &&
            cd "$0" && touch filler && exec unshare --map-user=1 --map-group=1 "$@" """
        super()._spawn(["unshare", "-rm", "sh", "-c", script, self.disk, *command], **options)

    def inside(self, name):
        return Path(f"/proc/{self.process.pid}/root{self.disk}/{name}")

    def fill(self):
        with (
            self.inside("filler").open("r+b", buffering=0) as filler,
            pytest.raises(OSError, match="No space"),
        ):
            filler.writelines(bytes(1 << 16) for _ in range(2000))

    def free(self):
        self.inside("filler").open("r+b").truncate(0)


class SmallServer(OnSmallDisk, ControlServer):
    disk = property(lambda self: self.state)
    operator_token = property(lambda self: self.inside("operator-token").read_text().strip())


class SmallPostgres(OnSmallDisk, Postgres):
    disk = property(lambda self: self._folder / "data")


def first_refusal(answers):
    return next(answer for answer in answers if not answer.is_success)


def test_a_full_state_folder_is_named_at_once_and_fails_readiness(tmp_path):
    (tmp_path / "state").mkdir()
    with SmallServer(tmp_path / "state") as server:
        operator = Operator(server)
        tokens = [operator.post("/v1/tokens", role="billing") for _ in range(20)]
        server.fill()
        answer = first_refusal(operator.http.delete(f"/v1/tokens/{one['id']}") for one in tokens)
        assert refusal(answer) == refusal(operator.http.get("/readyz")) == (507, "disk_full")
        assert "state folder is full" in answer.json()["detail"]
        assert "state folder is full" in server.log.read_text()
        env = {"EVENWIRE_URL": server.url, "EVENWIRE_TOKEN": server.operator_token}
        result = evenwire("tokens", "revoke", tokens[-1]["id"], env=env)
        assert (result.returncode != 0, "state folder is full" in result.stderr) == (True, True)

        server.free()
        assert operator.get("/readyz") == {"status": "ok"}
        operator.delete(f"/v1/tokens/{tokens[-1]['id']}")


def test_a_full_state_folder_does_not_stop_a_revocation_on_postgresql(url, tmp_path):
    (tmp_path / "state").mkdir()
    with SmallServer(tmp_path / "state", {"EVENWIRE_DATABASE_URL": url}) as server:
        operator = Operator(server)
        token = operator.post("/v1/tokens", role="billing")
        server.fill()
        operator.delete(f"/v1/tokens/{token['id']}")
        assert Party(server, token["token"]).http.get("/v1/identity").status_code == 401
        assert refusal(operator.http.get("/readyz")) == (507, "disk_full")
    assert "Cannot record a revocation" in server.log.read_text()


def test_postgresqls_full_disk_is_named_at_once_and_fails_readiness(tmp_path):
    with SmallPostgres() as postgres, serve(tmp_path, postgres.new_database()) as server:
        tenant = Operator(server).tenant()
        keys = f"/v1/services/{tenant.service(endpoint='127.0.0.1:4790')['id']}/keys/batch"
        postgres.fill()
        answer = first_refusal(tenant.http.post(keys, json={"count": 100}) for _ in range(20))
        assert refusal(answer) == refusal(tenant.http.get("/readyz")) == (507, "disk_full")
        assert "PostgreSQL's disk is full" in answer.json()["detail"]
        assert "PostgreSQL's disk is full" in server.log.read_text()

        postgres.free()
        assert tenant.get("/readyz") == {"status": "ok"}
        tenant.post(keys, count=100)
