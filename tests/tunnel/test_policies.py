"""Guest-named sids, `extend`, admission and libgpace."""

import os
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpace
from evenwire_host.shaping.hypace import new_ring
from tests.tunnel.rig import REQUEST_CELLS, ROOM, Client, database, eventually, new_key, schedule

DEFAULT, SHORT = 40, 5
SCHEDULES = [schedule(DEFAULT, first_ms=1000), schedule(SHORT, first_ms=1000)]


def naming_server(sock):
    request = sock.recv(4096)
    sid, delay = re.match(rb"GET /(\w+)/([\d.]+)", request).groups()
    time.sleep(float(delay))
    sock.sendall(b"HTTP/1.0 200 OK\r\nX-Evenwire-Sid: %s\r\nAfter: kept\r\n\r\nbody" % sid)


@pytest.mark.parametrize(
    ("target", "expected", "counter"),
    [
        ("/2/0", SHORT, "exchanges"),
        ("/9/0", DEFAULT, "foreign_sids"),
        ("/nonsense/0", DEFAULT, "foreign_sids"),
        ("/2/0.6", DEFAULT, "late_sids"),
    ],
)
def test_a_response_header_names_the_schedule(rig, serve_tcp, target, expected, counter):
    service = rig.service(database(SCHEDULES), serve_tcp(naming_server), sid_deadline_us=400_000)
    client = rig.connect(service, observed=True)
    response = client.fetch(target)
    assert (response.body, response.headers.items()) == (b"body", [("After", "kept")])
    assert client.cells() == (REQUEST_CELLS, expected)
    counters = rig.counters(service)
    assert (counters[counter], counters["default_schedules"]) == (1, expected == DEFAULT)


def test_the_header_is_ignored_unless_the_service_asks_for_it(rig, serve_tcp):
    client = rig.connect(rig.service(database(SCHEDULES), serve_tcp(naming_server)), observed=True)
    assert "X-Evenwire-Sid" not in client.fetch("/2/0").headers
    assert client.cells() == (REQUEST_CELLS, DEFAULT)


def test_a_schedule_starts_after_the_delay_of_a_timing_defence(rig, serve_tcp):
    schedules, upstream = database([schedule(SHORT, first_ms=20)]), serve_tcp(naming_server)
    slow = "/2/0.3"
    assert rig.connect(rig.service(schedules, upstream)).fetch(slow).status == 502

    client = rig.connect(rig.service(schedules, upstream, delay_us=900_000), observed=True)
    assert client.fetch(slow).body == b"body"
    assert client.cells() == (REQUEST_CELLS, SHORT)


def test_extend_repeats_the_schedule_and_shows_on_the_wire(rig, site):
    service = rig.service(database([schedule(20)]), rig.nginx(site), overrun="extend")
    client = rig.connect(service, observed=True)
    assert client.fetch("/small").status == 200
    assert client.cells() == (REQUEST_CELLS, 20)
    assert client.fetch("/large").body == (site / "large").read_bytes()
    assert client.cells() == (REQUEST_CELLS, 60)
    assert rig.counters(service)["extensions"] == 2


def test_exchanges_wait_for_capacity_and_then_run(rig, site):
    service = rig.service(database([schedule(600, 600)]), rig.nginx(site), memory_mb=1)
    client = rig.connect(service)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda _: client.fetch("/small").status, range(3))) == [200] * 3
    assert rig.counters(service)["admission_waits"] == 2


def test_a_new_database_leaves_running_exchanges_on_the_old_one(rig, serve_tcp):
    def swap(sock):
        sock.recv(4096)
        rig.control.set_schedules(service.name, rig.file(database([schedule(SHORT)])))
        sock.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

    service = rig.service(database(SCHEDULES), serve_tcp(swap))
    client = rig.connect(service, observed=True)
    for expected in (DEFAULT, SHORT):
        client.fetch("/")
        assert client.cells() == (REQUEST_CELLS, expected)


@pytest.fixture
def library_guest(rig):
    def start(service, answer):
        guest, stopping = gpace.Guest(service.ring_path), threading.Event()

        def serve():
            with guest:
                while not stopping.is_set():
                    if request := guest.receive(0.02):
                        answer(guest, request)

        thread = threading.Thread(target=serve)
        thread.start()
        rig.callback(thread.join)
        rig.callback(stopping.set)

    return start


def test_libgpace_carries_framed_messages(rig, library_guest):
    def answer(guest, request):
        if request.data == b"fail":
            guest.fail(request)
        else:
            guest.reply(request, random.Random(1).randbytes(int(request.data or 0)))

    long = schedule(5_000_000 // ROOM + 1, first_ms=500, spacing_ns=50_000)
    service = rig.service(database([schedule(SHORT), long], {"rows/all": 2}))
    library_guest(service, answer)
    with gpace.Client(rig.config(service)) as client:
        assert client.call("rows/1") == b""
        assert client.call("/rows/all", b"5000000") == random.Random(1).randbytes(5_000_000)
        for request, cause in [
            (b"fail", "guest-failed"),
            (b"90000", "too-large"),
            (bytes(9000), "request-too-large"),
        ]:
            with pytest.raises(gpace.GpaceError, match=f"^{cause}:"):
                client.call("rows/1", request)
    with pytest.raises(gpace.GpaceError, match="closed"):
        client.call("rows/1")


def test_libgpace_names_the_schedule(rig, library_guest):
    def answer(guest, request):
        guest.name_sid(request, int(request.data))
        guest.reply(request, b"named")

    service = rig.service(database(SCHEDULES), sid_deadline_us=300_000)
    library_guest(service, answer)
    observer = rig.observer()
    with gpace.Client(rig.config(service), observer.endpoint) as client:
        assert client.call("anything", b"2") == b"named"
        wire = Client(None, None, observer, lambda: rig.counters(service))
        wire.cells()
        assert client.call("anything", b"2") == b"named"
        assert wire.cells() == (REQUEST_CELLS, SHORT)


def test_a_guest_that_joins_midway_never_gets_half_a_request(rig):
    service = rig.service(database([schedule(SHORT, first_ms=1500)]), request_bytes=900_000)
    os.close(service.ring)
    service.ring = new_ring(256 << 10)
    rig.control.attach_ring(service.name, service.ring)
    with gpace.Client(rig.config(service)) as client, ThreadPoolExecutor(1) as pool:
        call = pool.submit(client.call, "name", bytes(900_000))
        eventually(lambda: rig.counters(service)["exchanges"], "the request")
        time.sleep(0.1)
        with gpace.Guest(service.ring_path) as guest:
            assert guest.receive(0.5) is None
        assert isinstance(call.exception(), gpace.GpaceError)


def test_libgpace_says_why_it_cannot_start(rig, tmp_path):
    with pytest.raises(gpace.GpaceError, match="No such file"):
        gpace.Guest(tmp_path / "absent")
    service = rig.service(mode="constant")
    with pytest.raises(gpace.GpaceError, match="constant mode"):
        gpace.Client(rig.config(service))
    with pytest.raises(gpace.GpaceError, match="key must be 64 hex digits"):
        gpace.Client(rig.config(service, key=(new_key()[0], b"short")))
