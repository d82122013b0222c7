"""What runs where a tenant's scripts do can reach nothing of the server's."""

import json
import os
import socket
import subprocess
import sys

import pytest

from evenwire_clustering.corpus.sites.answers import Answer
from evenwire_control.core.config import Config
from evenwire_control.releases import sandbox

HOME = "http://site.localhost/"
PROBE = """
import json, os, pathlib, socket, sys
port, secret, outside, pid = sys.argv[1:]

def can(act):
    try:
        return bool(act())
    except OSError:
        return False

def environments():
    files = pathlib.Path("/proc").glob("*/environ")
    return any(can(lambda: b"hunter2" in each.read_bytes()) for each in files)

print("ready")
print(json.dumps({
    "connect": can(lambda: socket.create_connection(("127.0.0.1", int(port)))),
    "read the state": can(pathlib.Path(secret).read_text),
    "write": can(lambda: pathlib.Path(outside).write_text("x")),
    "read the environment": environments(),
    "see the worker": can(lambda: b"pytest" in pathlib.Path(f"/proc/{pid}/cmdline").read_bytes()),
}))
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "state").mkdir()
    return Config(state=tmp_path / "state")


def test_the_sandbox_stops_all_that_the_same_program_can_do_outside(config, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENWIRE_DATABASE_URL", "hunter2")
    # The state folder lies inside one that the sandbox is shown, as it may under /usr.
    monkeypatch.setattr(sandbox, "_FONT_CACHE", str(tmp_path))
    config.operator_token_file.write_text("secret")
    with socket.create_server(("127.0.0.1", 0)) as server:
        given = (server.getsockname()[1], config.operator_token_file, tmp_path / "x", os.getpid())
        arguments = ["-c", PROBE, *map(str, given)]
        with sandbox.started(config, arguments, 60) as (said, _):
            confined = json.loads(said.readline())
        free = json.loads(subprocess.check_output([sys.executable, *arguments]).split(b"\n")[1])
    assert (set(free.values()), len(free)) == ({True}, 5)
    assert confined == dict.fromkeys(free, False)


def test_a_page_in_the_sandbox_gets_the_site_and_no_other_server(config):
    with socket.create_server(("127.0.0.1", 0)) as server:
        other = f"127.0.0.1:{server.getsockname()[1]}"
        page = (
            f"<script>fetch('/a'); fetch('http://{other}/'); new WebSocket('ws://{other}')</script>"
        )
        home = Answer(200, "text/html", len(page), page.encode)
        (visit,) = sandbox.browse(config, [HOME], lambda url: home if url == HOME else None)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (visit.requests, visit.finished) == ({f"{HOME}a", f"http://{other}/"}, True)


def test_a_program_that_hangs_is_ended(config):
    hanging = ["-c", "print('ready', flush=True); input()"]
    with sandbox.started(config, hanging, 5) as (said, _):
        assert said.read() == b""
