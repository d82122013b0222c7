"""HyPace as its operator meets it: refusals, privileges, threads and hostile guests."""

import mmap
import os
import random
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evenwire_control.services.specs import ServiceSettings
from evenwire_host.shaping.hypace import RefusedError, probe
from tests.tunnel.rig import REQUEST_CELLS, database, eventually, new_key, program, schedule

CELLS = 60
DATABASE = database([schedule(CELLS)])


def fails_with(*command, cwd=None):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    return result.stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a schedule database"),
        (DATABASE[:-1], "checksum"),
        (DATABASE[:40] + b"\xff" + DATABASE[41:], "checksum"),
        (DATABASE[:8] + b"\x03" + DATABASE[9:], "version"),
        (database([[(5, 2, 9000), (6, 1, 0)]]), "overlap"),
        (database([schedule(2_000_000)]), "1.25 GiB"),
        (database([schedule(1)], {"a": 2}), "not there"),
        (database([schedule(1)], cell_size=1400), "cells of 1400"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_database_leaves_the_last_good_one(rig, content, cause):
    service = rig.service(DATABASE)
    with pytest.raises(RefusedError, match=cause):
        rig.control.set_schedules(service.name, rig.file(content))
    assert rig.control.usage(service.name)["schedules"] == DATABASE[-32:].hex()


def test_hypace_takes_the_most_memory_that_the_api_does(rig):
    name = rig.service(DATABASE).name
    most = ServiceSettings.model_json_schema()["properties"]["memory_mb"]["maximum"]
    rig.control.set_service(name, memory_mb=most)
    with pytest.raises(RefusedError, match=f"1 to {most}, not"):
        rig.control.set_service(name, memory_mb=most + 1)


def test_bad_commands_name_their_cause(rig):
    name = rig.service(DATABASE).name
    for command, cause in [
        ("usage nobody", "no service named nobody"),
        (f"service {name} cell_size=9", "256 to 8972"),
        (f"service {name} mode=fast", "exchange or constant"),
        (f"service {name} colour=red", "colour=red"),
        (f"service {name} share=9000000", "left to reserve"),
        (f"keys {name}", "descriptor"),
        ('list"', "letters"),
        ("halt", "the commands are"),
    ]:
        with pytest.raises(RefusedError, match=cause):
            rig.control.command(command)
    assert rig.control.services() == [name]


def test_a_ring_is_sealed_or_refused(rig):
    service = rig.service(DATABASE)
    with pytest.raises(PermissionError):
        os.ftruncate(service.ring, 0)
    with os.fdopen(os.memfd_create("unsealable"), "wb") as file:
        file.truncate(1 << 20)
        with pytest.raises(RefusedError, match="sealed"):
            rig.control.attach_ring(service.name, file.fileno())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("bytes=8388608", "its whole file"),
        ("bytes=1048576", "its whole file"),
        ("bytes=", "at most bytes=NUMBER"),
        ("pages=1024", "at most bytes=NUMBER"),
        ("bytes=4194304 more", "at most bytes=NUMBER"),
    ],
)
def test_a_ring_whose_stated_size_is_wrong_is_refused(rig, words, cause):
    service = rig.service(DATABASE)
    with pytest.raises(RefusedError, match=cause):
        rig.control.command("ring", service.name, words, fd=service.ring)


def test_a_detached_ring_is_let_go_and_can_come_back(rig):
    service = rig.service(DATABASE, rig.nginx(rig.folder, "return 200 shaped;"))
    client = rig.connect(service)
    rig.control.detach_ring(service.name)
    assert not rig.control.usage(service.name)["guest_seen"]
    assert client.fetch("/").headers["X-Evenwire-Error"] == "no-guest"
    rig.control.attach_ring(service.name, service.ring, os.fstat(service.ring).st_size)
    assert client.fetch("/").body == b"shaped"


@pytest.mark.parametrize("threads", [1, 2])
def test_a_busy_port_is_one_message(rig, threads):
    rig.start_hypace("--threads", 2)
    options = ["--listen", rig.endpoint, "--control", "other", "--threads", threads]
    assert "already in use" in fails_with(program("hypace"), "run", *options, cwd=rig.folder)


def test_gpace_names_what_is_wrong(rig):
    config = rig.config(rig.service(DATABASE))
    connect = [program("gpace"), "connect", "--config"]
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert "already in use" in fails_with(*connect, config, "--listen", f"127.0.0.1:{port}")
    secret = config.read_text().split()[-1]
    for content, cause in [
        (config.read_bytes().replace(b"version = 1", b"version = 2"), "later gpace"),
        (config.read_bytes()[:-3], "line 5: key must be 64 hex digits"),
        (config.read_bytes() + secret.encode(), "line 6"),
        (b"version = 1", "does not set endpoint"),
        (config.read_text().encode("utf-16"), "not UTF-8"),
    ]:
        message = fails_with(*connect, rig.file(content), "--listen", "127.0.0.1:0")
        assert cause in message
        assert secret[:32] not in message


def test_hypace_gives_up_its_privileges(rig):
    rig.service(DATABASE)
    for task in Path(f"/proc/{rig.hypace.pid}/task").iterdir():
        status = dict(line.split(":", 1) for line in (task / "status").read_text().splitlines())
        assert "0" not in status["Uid"].split()
        assert (int(status["CapPrm"], 16), int(status["NoNewPrivs"])) == (0, 1)
    assert (rig.folder / "control").stat().st_mode & 0o777 == 0o600


def test_keys_and_maps_are_locked_in_memory(rig, monkeypatch):
    monkeypatch.delenv("EVENWIRE_TEST_PROGRAMS", raising=False)  # sanitizers ignore mlock
    service = rig.service(database([schedule(1)], {str(name): 1 for name in range(30_000)}))
    rig.control.set_keys(service.name, [new_key() for _ in range(10_000)])
    status = Path(f"/proc/{rig.hypace.pid}/status").read_text()
    assert int(status.split("VmLck:")[1].split()[0]) * 1024 >= 30_000 * 16 + 10_000 * 48
    may_lock_all = subprocess.run(["sh", "-c", "ulimit -l unlimited"]).returncode == 0
    assert rig.control.status()["memory_locked"] == may_lock_all


def test_services_on_several_threads_keep_their_own_keys_and_cells(rig, site):
    rig.start_hypace("--threads", 3)
    upstream = rig.nginx(site)
    clients = []
    for cell_size in (1232, 512, 8972, 1400):
        schedules = database([schedule(70_000 // (cell_size - 48), 400)], cell_size=cell_size)
        service = rig.service(schedules, upstream, cell_size=cell_size)
        clients += [rig.connect(service), rig.connect(service)]
    with ThreadPoolExecutor(len(clients)) as pool:
        bodies = set(pool.map(lambda client: client.fetch("/large").body, clients * 2))
    assert bodies == {(site / "large").read_bytes()}
    assert [rig.counters(service)["exchanges"] for service in rig.services] == [4] * 4
    assert rig.control.status()["tunnels"] == 8


def test_a_stuck_or_hostile_guest_changes_nothing(rig, site):
    upstream = rig.nginx(site)
    stuck, hostile, neighbour = (rig.service(DATABASE, upstream) for _ in range(3))
    stuck.guest.send_signal(signal.SIGSTOP)
    hostile.guest.kill()
    clients = [rig.connect(service, observed=True) for service in (stuck, hostile, neighbour)]
    generator = random.Random(3)
    with mmap.mmap(hostile.ring, 0) as ring, ThreadPoolExecutor(3) as pool:
        fetches = [pool.submit(client.fetch, "/large") for client in clients]
        while not all(fetch.done() for fetch in fetches):
            ring[:8192] = generator.randbytes(8192)
            os.sched_yield()
    assert [fetch.result().status for fetch in fetches] == [502, 502, 200]
    assert [client.cells() for client in clients] == [(REQUEST_CELLS, CELLS)] * 3
    assert [rig.counters(service)["ring_faults"] > 0 for service in rig.services] == [0, 1, 0]


def test_the_counters_add_up_to_the_wire(rig, site):
    service = rig.service(DATABASE, rig.nginx(site))
    observer = rig.observer()
    client = rig.connect(service, endpoint=observer.endpoint)
    client.fetch("/large")
    packets = observer.take(quiet=0.1)
    counters = rig.control.remove(service.name)["counters"]
    for way in ("in", "out"):
        assert counters[f"wire_bytes_{way}"] == sum(p.size for p in packets if p.direction == way)
    assert 60_000 < counters["payload_bytes_out"] < 61_000
    assert counters["payload_bytes_out"] + counters["padding_bytes_out"] == CELLS * 1184


def test_a_crawl_is_traced_and_never_billed(rig, site):
    service = rig.service(DATABASE, rig.nginx(site))
    trace = rig.control.crawl(service.name, b"GET /huge HTTP/1.1\r\nHost: a\r\n\r\n")
    assert (trace["outcome"], bytes.fromhex(trace["head"])[:12]) == ("ok", b"HTTP/1.1 200")
    assert trace["ready"] == sorted(trace["ready"])
    assert 6_000_000 < trace["ready"][-1][1] == trace["bytes"]
    assert not any(rig.counters(service).values())


def test_a_guest_may_restart(rig, site):
    upstream = rig.nginx(site)
    service = rig.service(DATABASE, upstream)
    client = rig.connect(service)
    service.guest.kill()
    assert client.fetch("/small").status == 502
    rig.guest(service, upstream)
    eventually(lambda: client.fetch("/small").status == 200, "the new guest")


def test_the_probe_grades_the_host_and_its_margins_run(rig):
    result = probe(seconds=0.2)
    assert result["grade"] == "best-effort"
    assert "no core of its own" in result["reasons"][0]
    assert result["batches"] > 0
    margins = {name: result[name] for name in ("epoch_us", "batch", "lead_us", "input_delay_us")}
    rig.start_hypace(*(f"--{name.replace('_', '-')}={value}" for name, value in margins.items()))
    assert margins.items() <= rig.control.status().items()
