"""HyPace, gpace and a server, driven by hand with no control plane."""

import hashlib
import hmac
import http.client
import json
import os
import signal
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from evenwire.demo.site import find_nginx
from evenwire.observer import Observer, split_endpoint
from evenwire_host.core import programs
from evenwire_host.shaping.hypace import Control, PublicKeys, new_ring
from tests.support.ports import free_port
from tests.support.traffic import cells

CELL = 1232
ROOM = CELL - 48
REQUEST_CELLS = 7
VIEW_CELLS = 2
PATIENCE_S = 30


def program(name):
    """`make test` points EVENWIRE_TEST_PROGRAMS at builds with sanitizers."""
    folder = os.environ.get("EVENWIRE_TEST_PROGRAMS")
    return str(Path(folder, name).absolute()) if folder else programs.find_program(name)


def eventually(condition, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def await_port(port):
    def accepts():
        with socket.socket() as sock:
            return sock.connect_ex(("127.0.0.1", port)) == 0

    eventually(accepts, f"port {port}")


def schedule(cells, first_ms=300, spacing_ns=20_000):
    return [(int(first_ms * 1000), cells, spacing_ns)]


@dataclass
class Site:
    """The pages of a database, described by hand. For example:

        site = Site({"a.html": "load /a.png\\n"}, shell=["/style.css"], keys=["id"], shell_sid=3)
        rig.service(database(schedules, {"a.html": 2, "big.zip": 4}, site=site), rig.nginx(root))

    A name of the database that is not in `recipes` is relayed plainly.
    """

    recipes: dict[str, str] = field(default_factory=dict)
    shell: Sequence[str] = ()
    keys: Sequence[str] = ()
    allowed: Sequence[str] = ()
    default_recipe: str | None = "scan\n"
    shell_sid: int = 1
    form_sid: int | None = None
    view_bytes: int = VIEW_CELLS * ROOM - 24
    form_bytes: int = 0

    @property
    def recipe(self):
        lines = {"key": self.keys, "shell": self.shell, "allow": self.allowed}
        return "".join(f"{word} {each}\n" for word, values in lines.items() for each in values)

    @property
    def names(self):
        return {"\0shell": self.shell_sid} | ({"\0form": self.form_sid} if self.form_sid else {})

    def pack(self, names):
        recipes = {"\0shell": "", "\0form": self.default_recipe, **self.recipes}
        distinct = sorted({self.default_recipe, *recipes.values()} - {None})
        number = {None: -1} | {recipe: at for at, recipe in enumerate(distinct)}
        texts = [text.encode() for text in (",".join(self.keys), self.recipe, *distinct)]
        header = self.view_bytes, self.form_bytes, number[self.default_recipe], len(distinct)
        of_names = [number[recipes.get(name)] for name in names]
        numbers = [*header, *of_names, *accumulate(map(len, texts))]
        return struct.pack(f"<{len(numbers)}i", *numbers) + b"".join(texts)


def name_hash(name):
    """A zero byte and a target stand for that address's entry."""
    digest = hashlib.sha256(name.encode()).digest()[:12]
    return name_hash("\0entry")[:6] + digest[6:] if name.startswith("\0/") else digest


def database(schedules, names=None, cell_size=CELL, site=None, concurrency=0):
    """Written from the docs alone. Sids count from 1, and the first is the default.

    A page of the `site` that is not in `names` gets the first sid.
    """
    runs = [run for each in schedules for run in each]
    sids = (dict.fromkeys(site.recipes, 1) | site.names if site else {}) | (names or {})
    table = sorted(sids, key=name_hash)
    version = 2 if site or concurrency else 1
    counts = len(schedules), len(runs), len(table)
    body = struct.pack("<8s6I", b"EVWSCHED", version, cell_size, *counts, 0)
    first = 0
    for sid, each in enumerate(schedules, 1):
        body += struct.pack("<Q4I", sid, first, len(each), 0xFFFFFFFF, 0)
        first += len(each)
    body += b"".join(struct.pack("<QII", *run) for run in runs)
    body += b"".join(struct.pack("<12sI", name_hash(name), sids[name] - 1) for name in table)
    if version == 2:
        body += struct.pack("<I", concurrency) + (site.pack(table) if site else b"")
    return body + hashlib.sha256(body).digest()


def new_key():
    return os.urandom(16), os.urandom(32)


def stamped(knock, stamp_key, tag=bytes(8)):
    """A knock as a gateway passes it on for a public reader."""
    covered = knock[:-24] + tag
    return covered + hmac.digest(stamp_key, covered, "sha256")[:16]


@dataclass
class Service:
    name: str
    database: bytes | None
    settings: dict
    keys: list = field(default_factory=lambda: [new_key()])
    ring: int = field(default_factory=new_ring)
    identity: X25519PrivateKey | None = None
    public: PublicKeys | None = None

    @property
    def service_key(self):
        return self.identity.public_key().public_bytes_raw()

    @property
    def ring_path(self):
        return f"/proc/self/fd/{self.ring}"


@dataclass
class Client:
    process: subprocess.Popen
    address: tuple[str, int]
    observer: Observer | None
    counters: Callable[[], dict]
    resent: tuple[int, int] = (0, 0)

    @property
    def url(self):
        return "http://{}:{}".format(*self.address)

    def connection(self):
        return http.client.HTTPConnection(*self.address, timeout=PATIENCE_S)

    def fetch(self, target, method="GET", body=None, headers=None):
        connection = self.connection()
        try:
            connection.request(method, target, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def socket(self):
        return socket.create_connection(self.address, timeout=PATIENCE_S)

    def cells(self, quiet=0.1):
        """What the observer saw since the last call, less the resends that a stall drew."""
        seen = cells(self.observer.take(quiet=quiet))
        before, counters = self.resent, self.counters()
        self.resent = counters["resent_bytes_in"] // CELL, counters["resent_bytes_out"] // CELL
        return tuple(n - now + then for n, now, then in zip(seen, self.resent, before, strict=True))


class Rig(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.services = []
        self.hypace = None
        self.prefix = []  # of every command, to run it in another namespace
        self._files = 0

    def spawn(self, *command, checked=True, **options):
        """A checked program must exit with 0, which also proves that no sanitizer objected."""
        command = [*self.prefix, *map(str, command)]
        process = programs.spawn(command, stdout=subprocess.PIPE, **options)
        self.callback(self._stop, process, checked)
        return process

    @staticmethod
    def _stop(process, checked):
        was_running = process.poll() is None
        process.send_signal(signal.SIGCONT)
        programs.stop(process)
        if checked and (was_running or process.returncode != -signal.SIGKILL):
            assert process.returncode == 0, process.args

    def file(self, content):
        self._files += 1
        path = self.folder / f"file-{self._files}"
        path.write_bytes(content)
        return path

    def start_hypace(self, *options, listen="127.0.0.1:0"):
        self.hypace = self.spawn(
            *(program("hypace"), "run", "--listen", listen, "--control", "control", *options),
            cwd=self.folder,
        )
        self.endpoint = json.loads(programs.first_line(self.hypace, PATIENCE_S))["endpoint"]
        self.control = self.enter_context(Control(self.folder / "control"))
        for service in self.services:
            self._install(service)

    def kill_hypace(self):
        self.hypace.kill()
        self.hypace.wait()

    def _install(self, service):
        self.control.set_service(service.name, **service.settings)
        if service.database:
            self.control.set_schedules(service.name, self.file(service.database))
        self.control.attach_ring(service.name, service.ring)
        if service.identity:
            self.control.set_identity(service.name, service.identity.private_bytes_raw())
        self.control.set_keys(service.name, service.keys)
        self.control.set_public(service.name, service.public)

    def publish(self, service):
        """Give the service a known `service_key`, and open it to readers with its `public` key."""
        service.identity = service.identity or X25519PrivateKey.generate()
        service.public = PublicKeys(*new_key(), os.urandom(32))
        self.control.set_identity(service.name, service.identity.private_bytes_raw())
        self.control.set_public(service.name, service.public)

    def swap(self, service, database):
        service.database = database
        self.control.set_schedules(service.name, self.file(database))

    def service(self, database=None, upstream=None, **settings):
        if not self.hypace:
            self.start_hypace()
        service = Service(f"service-{len(self.services)}", database, settings)
        self.callback(lambda: os.close(service.ring))
        self.services.append(service)
        self._install(service)
        if upstream:
            service.guest = self.guest(service, upstream)
        return service

    def guest(self, service, upstream):
        process = self.spawn(
            *(program("gpace"), "serve", "--ring", service.ring_path, "--upstream", upstream),
            pass_fds=[service.ring],
        )
        eventually(lambda: self.control.usage(service.name)["guest_seen"], "the guest")
        return process

    def config(self, service, key=None, endpoint=None):
        key_id, secret = key or service.keys[0]
        return self.file(
            f"version = 1\nendpoint = {endpoint or self.endpoint}\n"
            f"cell_size = {service.settings.get('cell_size', CELL)}\n"
            f"key_id = {key_id.hex()}\nkey = {secret.hex()}\n".encode()
        )

    def observer(self):
        return self.enter_context(Observer(self.endpoint))

    def connect(self, service, *options, key=None, endpoint=None, observed=False):
        observer = self.observer() if observed else None
        config = self.config(service, key, observer.endpoint if observer else endpoint)
        process = self.spawn(
            program("gpace"), "connect", "--config", config, "--listen", "127.0.0.1:0", *options
        )
        line = programs.first_line(process, PATIENCE_S)
        assert line.startswith("listening on ")
        if observer and service.database:
            self._await_ping(observer)
        return Client(
            process, split_endpoint(line.split()[-1]), observer, lambda: self.counters(service)
        )

    @staticmethod
    def _await_ping(observer):
        eventually(lambda: any(p.size == 128 for p in observer.take()), "the ping's answer")

    def counters(self, service):
        return self.control.usage(service.name)["counters"]

    def nginx(self, root, server="", wait=True):
        port = free_port()
        prefix = self.folder / f"nginx-{port}"
        prefix.mkdir()
        temporary = "".join(
            f"{kind}_temp_path {kind};"
            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        (prefix / "nginx.conf").write_text(
            "daemon off; master_process off; pid pid; error_log stderr crit;"
            f"events {{ worker_connections 4096; }} http {{ access_log off; {temporary}"
            "types { text/html html; text/css css; text/javascript js; image/svg+xml svg; }"
            f"sendfile on; server {{ listen 127.0.0.1:{port}; root {root}; {server} }} }}"
        )
        self.spawn(find_nginx(), "-p", prefix, "-c", "nginx.conf", "-e", "stderr", checked=False)
        if wait:
            await_port(port)
        return f"127.0.0.1:{port}"
