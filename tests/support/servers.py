"""Real servers for tests, on loopback: PostgreSQL, Redis, `evenwire serve` and its workers.

Each is a context manager, and can be killed and started again on the same port.
"""

import json
import os
import pwd
import secrets
import select
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import psycopg
import redis

from tests.support.ports import free_port

Result = TypeVar("Result")

EVENWIRE = str(Path(sys.executable).with_name("evenwire"))
PATIENCE_S = 90


def wait_until(look: Callable[[], Result], what: str, seconds: float = PATIENCE_S) -> Result:
    """Return the first true thing that `look` returns."""
    deadline = time.monotonic() + seconds
    while not (result := look()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}."
        time.sleep(0.05)
    return result


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Leave out the developer's own settings, which could point at a real database."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("EVENWIRE_")}
    return own | dict(settings)


def evenwire(*args: object, env: Mapping[str, str] = {}) -> subprocess.CompletedProcess[str]:
    """Run a verb to its end."""
    command = [EVENWIRE, *map(str, args)]
    return subprocess.run(
        command, env=environment(env), capture_output=True, text=True, timeout=PATIENCE_S
    )


class _Process:
    stop_signal = signal.SIGTERM
    process: subprocess.Popen[str]
    log: Path

    def start(self) -> None:
        raise NotImplementedError

    def stop(self) -> int:
        self.process.send_signal(self.stop_signal)
        try:
            self.process.wait(PATIENCE_S)
        finally:
            self.kill()
        return self.process.returncode

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()
        if self.process.stdout:
            self.process.stdout.close()

    def restart(self) -> None:
        self.stop()
        self.start()

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            if hasattr(self, "process"):
                self.kill()
            raise
        return self

    def __exit__(self, *_error: object) -> None:
        if self.process.poll() is None:
            self.stop()

    def _spawn(self, command: Sequence[object], **options: Any) -> None:
        with self.log.open("a") as log:
            options.setdefault("stdout", log)
            self.process = subprocess.Popen([*map(str, command)], stderr=log, text=True, **options)

    def _await(self, answers: Callable[[], object], refusal: type[Exception]) -> None:
        def up() -> bool:
            assert self.process.poll() is None, self.log.read_text()
            try:
                answers()
            except refusal:
                return False
            return True

        wait_until(up, type(self).__name__)


class Postgres(_Process):
    stop_signal = signal.SIGINT

    def __init__(self) -> None:
        self.port = free_port()
        # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
        self._folder = Path(tempfile.mkdtemp(prefix="evenwire-postgres-"))
        self._password = secrets.token_hex(16)
        self._as_user: dict[str, Any] = {"cwd": self._folder}
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(self._folder, nobody.pw_uid, nobody.pw_gid)
            self._as_user |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        self.log = self._folder / "log"

    def start(self) -> None:
        data = self._folder / "data"
        if not data.exists():
            self._initialise(data)
        settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off"]
        options = [f"--{setting}" for setting in (*settings, "max_connections=200")]
        self._spawn(
            [_postgres_tool("postgres"), "-D", data, "-p", self.port, *options], **self._as_user
        )
        self._await(lambda: psycopg.connect(self.url("postgres")).close(), psycopg.OperationalError)

    def url(self, database: str) -> str:
        return f"postgresql://evenwire:{self._password}@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """Create an empty database, and return its URL."""
        name = f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def __exit__(self, *error: object) -> None:
        super().__exit__(*error)
        shutil.rmtree(self._folder)

    def _initialise(self, data: Path) -> None:
        password_file = self._folder / "password"
        password_file.write_text(self._password)
        password_file.chmod(0o644)
        options = ["--username=evenwire", "--auth=scram-sha-256", f"--pwfile={password_file}"]
        options += ["--encoding=UTF8", "--no-locale", "--no-sync"]
        command = [_postgres_tool("initdb"), *options, data]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as_user)


def _postgres_tool(name: str) -> Path:
    """Debian keeps the server's programs off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    found = shutil.which(name) or (debian and debian[-1])
    assert found, "PostgreSQL is not installed. Run `make setup`."
    return Path(found)


class Redis(_Process):
    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.log = folder / f"redis-{self.port}.log"

    def start(self) -> None:
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", ""]
        self._spawn(["redis-server", *options], cwd=self.log.parent)
        self._await(lambda: socket.create_connection(("127.0.0.1", self.port)).close(), OSError)

    def empty(self) -> None:
        with redis.Redis.from_url(self.url) as client:
            client.flushall()


class ControlServer(_Process):
    """`evenwire serve`. Processes of one installation share `state` and `env`."""

    def __init__(self, state: Path, env: Mapping[str, str] = {}, args: Sequence[str] = ()) -> None:
        self.state, self.env, self.args = state, dict(env), args
        self.log = state.with_name(f"serve-{secrets.token_hex(3)}.log")
        self.port = free_port()

    def start(self) -> None:
        options = ["--listen", f"127.0.0.1:{self.port}", "--state", self.state, "--json"]
        command = [EVENWIRE, "serve", *options, *self.args]
        self._spawn(command, env=environment(self.env), stdout=subprocess.PIPE)
        assert select.select([self.process.stdout], [], [], PATIENCE_S)[0], self.log.read_text()
        line = self.process.stdout.readline()
        assert line, self.log.read_text()
        self.ready = json.loads(line)
        self.url = self.ready["url"]
        self.port = httpx.URL(self.url).port

    @property
    def operator_token(self) -> str:
        return (self.state / "operator-token").read_text().strip()

    def client(self, token: str | None = None) -> httpx.Client:
        """Return a client for `token`, or for the operator."""
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if "ca_file" in self.ready:
            trust = ssl.create_default_context(cafile=self.ready["ca_file"])
        return httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {token or self.operator_token}"},
            timeout=PATIENCE_S,
            verify=trust,
            trust_env=False,
        )


class Worker(_Process):
    """`evenwire worker`. Killing it kills its pool too."""

    def __init__(self, folder: Path, env: Mapping[str, str], processes: int = 1) -> None:
        self.env, self.processes = dict(env), processes
        self.log = folder / f"worker-{secrets.token_hex(3)}.log"

    def start(self) -> None:
        command = [EVENWIRE, "worker", "--processes", self.processes]
        self._spawn(command, env=environment(self.env))


def all_pointed(server: ControlServer) -> bool:
    """Return whether every service's name points at its host. The server must use PostgreSQL."""
    with psycopg.connect(server.env["EVENWIRE_DATABASE_URL"]) as database:
        return not database.execute("SELECT 1 FROM replicas WHERE awaits_name").fetchall()


def production_settings(postgres: Postgres, broker: Redis) -> dict[str, str]:
    """Return the environment of a new installation, which recovers from faults within seconds."""
    return {
        "EVENWIRE_DATABASE_URL": postgres.new_database(),
        "EVENWIRE_BROKER_URL": broker.url,
        "EVENWIRE_JOB_LEASE_S": "5",
        "EVENWIRE_SWEEP_S": "0.5",
    }
