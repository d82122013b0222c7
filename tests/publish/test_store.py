"""The store in a folder and in a real S3 server: large uploads, faults and backups."""

import random
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from evenwire.client import Client
from evenwire.client.uploads import Sent, hash_file
from evenwire.errors import EvenwireError
from evenwire_control.backups import content
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.store import bucket, packs, reading
from tests.support.blobs import absent, frames, put_part, sha256, upload
from tests.support.control import Operator, Tenant, ok, refusal
from tests.support.s3 import Minio
from tests.support.servers import ControlServer, Postgres, evenwire, wait_until

MIB = 1 << 20
LARGE = random.Random(1).randbytes(30 * MIB + 17)
SWEEPING = {"EVENWIRE_SWEEP_S": "0.3"}


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with Minio(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as running:
        yield running


@pytest.fixture(scope="module", params=["folder", "s3"])
def server(request, tmp_path_factory):
    """A trial's SQLite and state folder, or production's PostgreSQL and S3."""
    env = dict(SWEEPING)
    if request.param == "s3":
        env |= request.getfixturevalue("minio").settings()
        env["EVENWIRE_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with ControlServer(tmp_path_factory.mktemp("store") / "state", env) as running:
        yield running
    assert '"level": "error"' not in running.log.read_text()


@pytest.fixture
def tenant(server):
    return Operator(server).tenant()


@pytest.fixture
def client(server, tenant):
    with Client(server.url, tenant.token) as opened:
        yield opened


def plane_of(state: Path, env: dict[str, str]) -> ControlPlane:
    settings = {name.removeprefix("EVENWIRE_").lower(): value for name, value in env.items()}
    return ControlPlane(Config(state=state, **settings))


def read(server: ControlServer, tenant: Tenant, data: bytes) -> bytes:
    return b"".join(reading.stream(plane_of(server.state, server.env), tenant.id, sha256(data)))


def stored_sizes(server: ControlServer, tenant: Tenant) -> list[int]:
    sizes = bucket.of(plane_of(server.state, server.env)).sizes()
    return [size for key, size in sizes.items() if key.startswith(tenant.id)]


def written(path: Path, data: bytes):
    path.write_bytes(data)
    return hash_file(path)


def test_many_small_files_take_few_objects_and_only_changes_are_sent(
    server, tenant, client, tmp_path
):
    contents = [b"%d " % n * 50 for n in range(12_000)]
    files = [written(tmp_path / str(n), data) for n, data in enumerate(contents)]
    assert client.blobs.upload_files(files) == Sent(12_000, sum(map(len, contents)))
    assert len(stored_sizes(server, tenant)) == 2
    files[7], contents[7] = written(files[7].path, b"changed"), b"changed"
    assert client.blobs.upload_files(files) == Sent(1, 7)
    plane = plane_of(server.state, server.env)
    found = reading.read_many(plane, tenant.id, (file.sha256 for file in files))
    assert {h: b"".join(pieces) for h, _, pieces in found} == {sha256(c): c for c in contents}


def test_an_upload_outlives_its_connection_and_the_api(server, tenant, client, tmp_path):
    file, cut = written(tmp_path / "large", LARGE), 11 * MIB + 5
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        head = f"PUT /v1/blobs/{file.sha256} HTTP/1.1\r\nHost: x\r\nContent-Length: {file.size}\r\n"
        connection.sendall(f"{head}Authorization: Bearer {tenant.token}\r\n\r\n".encode())
        connection.sendall(LARGE[:cut])
    wait_until(lambda: "A client left" in server.log.read_text(), "the API to notice")
    kept = client.blobs.get(file.sha256).received
    assert 8 * MIB <= kept <= cut
    server.kill()
    server.start()
    reports = []
    sent = client.blobs.upload_files([file], lambda done, total: reports.append(done))
    assert sent == Sent(1, file.size - kept)
    assert (reports[0], reports[-1]) == (kept, file.size)
    assert read(server, tenant, LARGE) == LARGE


def test_two_processes_can_take_the_same_file_at_once(postgres, minio, tmp_path):
    env = minio.settings() | SWEEPING | {"EVENWIRE_DATABASE_URL": postgres.new_database()}
    env["EVENWIRE_ENCRYPTION_KEY_FILE"] = str(tmp_path / "keys")
    file = written(tmp_path / "large", LARGE)
    with ExitStack() as stack:
        servers = [stack.enter_context(ControlServer(tmp_path / name, env)) for name in "ab"]
        tenant = Operator(servers[0]).tenant()
        clients = [stack.enter_context(Client(each.url, tenant.token)) for each in servers]
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda client: client.blobs.upload_files([file]), clients))
        assert read(servers[0], tenant, LARGE) == LARGE
        assert tenant.get("/v1/storage")["file_bytes"] == file.size
        wait_until(lambda: sum(stored_sizes(servers[0], tenant)) == file.size, "the spare parts")


@pytest.mark.parametrize("size", [100, 5 * MIB])
@pytest.mark.parametrize("growth", [-1, 0])
def test_a_file_that_changes_under_the_upload_is_named(tenant, client, tmp_path, size, growth):
    file = written(tmp_path / "page.html", b"a" * size)
    file.path.write_bytes(b"b" * (size + growth))
    with pytest.raises(EvenwireError, match=r"page\.html changed while"):
        client.blobs.upload_files([file])
    assert client.blobs.missing([file.sha256]).missing == [file.sha256]


def test_pruning_empties_the_store(server, tenant):
    upload(tenant, b"small")
    ok(put_part(tenant, LARGE))
    assert sum(stored_sizes(server, tenant)) == len(LARGE) + 5
    assert tenant.post("/v1/storage/prune")["file_bytes"] == 0
    wait_until(lambda: not stored_sizes(server, tenant), "the store to be empty")


def test_an_outage_of_the_store_stops_only_uploads(tmp_path):
    with Minio(tmp_path) as minio, ControlServer(tmp_path / "state", minio.settings()) as server:
        tenant = Operator(server).tenant()
        minio.kill()
        server.restart()
        answer = tenant.http.post("/v1/blobs", content=frames(b"page"))
        assert refusal(answer) == (503, "unavailable")
        assert str(minio.port) not in answer.text
        assert absent(tenant, b"page") == [b"page"]
        minio.start()
        upload(tenant, b"page")
        assert minio.secret not in server.log.read_text()


@pytest.mark.parametrize(
    "mistake",
    [{"EVENWIRE_STORE_URL": "s3://other"}, {"EVENWIRE_STORE_SECRET_ACCESS_KEY": "mistyped"}],
)
def test_a_wrong_bucket_or_key_stops_the_start(minio, tmp_path, mistake):
    options = ["--state", tmp_path / "state", "--listen", "127.0.0.1:0"]
    result = evenwire("serve", *options, env=minio.settings() | mistake)
    assert result.returncode == 1
    assert "Check that the bucket exists" in result.stderr


def test_a_worker_finds_the_folder_of_the_api(postgres, tmp_path):
    env = {"EVENWIRE_DATABASE_URL": postgres.new_database()}
    with ControlServer(tmp_path / "state", env) as server:
        tenant = Operator(server).tenant()
        upload(tenant, b"page")
    worker = plane_of(tmp_path / "elsewhere", env)
    assert list(reading.stream(worker, tenant.id, sha256(b"page"))) == [b"page"]


@pytest.fixture
def filled(tmp_path):
    with ControlServer(tmp_path / "state", SWEEPING) as running:
        tenant = Operator(running).tenant()
        upload(tenant, b"one", b"two")
        ok(put_part(tenant, LARGE))
        yield running, tenant


def restore(old: ControlServer, backup: Path, state: Path, env: dict[str, str] | None = None):
    keys = {"EVENWIRE_ENCRYPTION_KEY_FILE": str(old.state / "encryption-keys")}
    return evenwire("restore", backup, "--state", state, env=keys | (env or {}))


def test_a_backup_carries_the_files_from_a_trial_to_production(filled, minio, postgres, tmp_path):
    server, tenant = filled
    made = evenwire("backup", tmp_path / "backup", "--state", server.state)
    assert "includes tenants' files, which take 31.5 MB" in made.stderr
    env = minio.settings() | {"EVENWIRE_DATABASE_URL": postgres.new_database()}
    restored = restore(server, tmp_path / "backup", tmp_path / "new", env)
    assert (restored.returncode, "lacks" in restored.stderr) == (0, False), restored.stderr
    checked = evenwire("check-store", "--state", tmp_path / "new", env=env)
    assert (checked.returncode, checked.stderr) == (0, "Checked 3 files.\n")
    pieces = reading.stream(plane_of(tmp_path / "new", env), tenant.id, sha256(LARGE))
    assert b"".join(pieces) == LARGE

    damaged = bytearray((tmp_path / "backup").read_bytes())
    damaged[damaged.index(LARGE[MIB : MIB + 8])] ^= 1
    (tmp_path / "damaged").write_bytes(damaged)
    assert "is damaged" in restore(server, tmp_path / "damaged", tmp_path / "other").stderr


def test_a_backup_without_content_says_what_to_copy(filled, tmp_path):
    server, _ = filled
    made = evenwire("backup", tmp_path / "backup", "--no-content", "--state", server.state)
    assert f"copy all of {server.state}/content" in made.stderr
    assert (tmp_path / "backup").stat().st_size < 2 * MIB
    restored = restore(server, tmp_path / "backup", tmp_path / "new")
    assert restored.returncode == 0
    assert "before you start the API" in restored.stderr
    (server.state / "content").rename(tmp_path / "new/content")
    assert evenwire("check-store", "--state", tmp_path / "new").returncode == 0


def test_nothing_is_erased_while_a_backup_runs(filled):
    server, tenant = filled
    plane = plane_of(server.state, server.env)

    def all_retired() -> bool:
        with plane.read() as scope:
            return not scope.exists(packs.LIVE)

    with content.sparing(plane):
        tenant.post("/v1/storage/prune")
        wait_until(all_retired, "the prune")
        with plane.write() as scope:
            packs.hurry(scope, tenant.id)
        packs.erase_due(plane)
        assert sum(stored_sizes(server, tenant)) == len(LARGE) + 6


def test_damage_is_found_and_a_repair_lets_the_tenant_upload_again(filled, tmp_path):
    server, tenant = filled
    small, part, *_ = sorted((server.state / "content" / tenant.id).iterdir())
    small.write_bytes(b"oneTWO")
    part.rename(part.with_name("pack_00"))
    assert "lacks 1 packs" in evenwire("backup", tmp_path / "b", "--state", server.state).stderr
    found = evenwire("check-store", "--state", server.state)
    assert found.returncode == 1
    assert f"{tenant.id} has 2 files" in found.stderr
    assert absent(tenant, b"one", b"two", LARGE) == []
    assert evenwire("check-store", "--repair", "--state", server.state).returncode == 0
    assert absent(tenant, b"one", b"two", LARGE) == [b"two", LARGE]
    upload(tenant, b"two")
    assert evenwire("check-store", "--state", server.state).stderr == "Checked 2 files.\n"
