"""Loss, NATs, replays, restarts and keys, through real sockets."""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from evenwire.observer import split_endpoint
from tests.tunnel.meddler import Meddler, udp_socket
from tests.tunnel.rig import CELL, database, eventually, new_key, program, schedule

DATABASE = database([schedule(60)])
STOCK_BUFFER = "--socket-buffer", "212992"


@pytest.fixture
def service(rig, site):
    return rig.service(DATABASE, rig.nginx(site))


def answers(sock):
    sock.settimeout(0.3)
    sizes = []
    try:
        while True:
            sizes.append(len(sock.recv(65535)))
    except TimeoutError:
        return sizes


def test_responses_survive_loss_reordering_and_copies(rig, service, site):
    meddler = rig.enter_context(Meddler(rig.endpoint, odds=0.08))
    client = rig.connect(service, endpoint=meddler.endpoint)
    with ThreadPoolExecutor(4) as pool:
        bodies = set(pool.map(lambda _: client.fetch("/large").body, range(8)))
    assert bodies == {(site / "large").read_bytes()}
    counters = rig.counters(service)
    assert counters["exchanges"] == 8
    assert counters["resent_bytes_out"] > 0


def test_a_tunnel_follows_a_nat_to_its_new_port(rig, service):
    meddler = rig.enter_context(Meddler(rig.endpoint))
    client = rig.connect(service, endpoint=meddler.endpoint)
    assert client.fetch("/small").status == 200
    meddler.rebind()
    assert client.fetch("/small").status == 200
    assert rig.control.status()["tunnels"] == 1


@pytest.mark.parametrize("options", [(), STOCK_BUFFER])
def test_a_flow_that_a_router_has_killed_gets_a_new_port(rig, service, options):
    meddler = rig.enter_context(Meddler(rig.endpoint))
    client = rig.connect(service, *options, endpoint=meddler.endpoint)
    assert client.fetch("/small").status == 200
    meddler.kill_flow()
    assert client.fetch("/small").status == 200
    assert (rig.counters(service)["exchanges"], rig.control.status()["tunnels"]) == (2, 1)


def test_a_stock_socket_buffer_is_drained_into_a_ring_that_wraps(rig, site):
    body = os.urandom(12_000_000)
    (site / "film").write_bytes(body)
    service = rig.service(database([schedule(11_000, 2000, 50_000)]), rig.nginx(site))
    client = rig.connect(service, *STOCK_BUFFER, "--cipher", "chacha20-poly1305")
    assert client.fetch("/film").body == body
    threads = Path(f"/proc/{client.process.pid}/task").iterdir()
    assert "gpace-drain\n" in [(each / "comm").read_text() for each in threads]


def test_a_replay_draws_one_cell_and_neither_moves_nor_repeats_anything(rig, service):
    meddler = rig.enter_context(Meddler(rig.endpoint))
    client = rig.connect(service, endpoint=meddler.endpoint)
    client.fetch("/small")
    eventually(lambda: len(meddler.from_client[-1]) == 128, "the last acknowledgement")
    recorded = list(meddler.from_client[:-1])
    with udp_socket() as other:
        for datagram in recorded:
            other.sendto(datagram, split_endpoint(rig.endpoint))
        assert client.fetch("/small").status == 200
        assert answers(other) == [CELL] * sum(datagram[0] == 1 for datagram in recorded)
    assert (rig.counters(service)["exchanges"], rig.control.status()["tunnels"]) == (2, 1)


def test_a_flood_of_one_knock_is_mostly_ignored(rig, service):
    meddler = rig.enter_context(Meddler(rig.endpoint))
    rig.connect(service, endpoint=meddler.endpoint)
    began = time.monotonic()
    with udp_socket() as other:
        for _ in range(600):
            other.sendto(meddler.from_client[0], split_endpoint(rig.endpoint))
            time.sleep(0.0002)
        allowed = 50 * (1 + time.monotonic() - began) + 2
        eventually(lambda: rig.control.status()["refused_datagrams"], "a refusal")
    assert rig.counters(service)["protocol_bytes_out"] // CELL <= allowed + 2
    assert rig.connect(service).fetch("/small").status == 200


@pytest.mark.usefixtures("service")
def test_strangers_get_silence(rig):
    sizes = (1, 128, CELL, 9000, 65000)
    with udp_socket() as stranger:
        for kind in range(1, 5):
            for size in sizes:
                datagram = (bytes([kind, 2]) + os.urandom(size))[:size]
                stranger.sendto(datagram, split_endpoint(rig.endpoint))
        eventually(
            lambda: rig.control.status()["refused_datagrams"] >= 4 * len(sizes), "the refusals"
        )
        assert answers(stranger) == []
    assert rig.control.status()["refused_datagrams"] == 4 * len(sizes)


def test_a_first_handshake_that_fails_names_the_likely_causes(rig, service):
    narrow = rig.enter_context(Meddler(rig.endpoint, mtu=1000))
    closed = rig.enter_context(udp_socket())
    closed.connect(closed.getsockname())  # so that it keeps the port, and refuses all others
    configs = {
        "may block UDP, the key may be wrong": rig.config(
            service, key=(service.keys[0][0], new_key()[1])
        ),
        "path's MTU": rig.config(service, endpoint=narrow.endpoint),
        "Nothing listens": rig.config(service, endpoint="{}:{}".format(*closed.getsockname())),
        "posing as the service": rig.file(
            rig.config(service).read_bytes() + b"service_key = " + b"ab" * 32
        ),
    }

    def connect(config):
        command = [program("gpace"), "connect", "--config", config, "--listen", "127.0.0.1:0"]
        return subprocess.run(command, capture_output=True, text=True)

    with ThreadPoolExecutor(len(configs)) as pool:
        for result, cause in zip(pool.map(connect, configs.values()), configs, strict=True):
            assert (result.returncode, result.stderr.count("\n")) == (1, 1)
            assert [each for each in configs if each in result.stderr] == [cause]


def test_a_revoked_or_changed_key_ends_its_tunnels(rig, service):
    revoked, changed, kept = service.keys = [new_key() for _ in range(3)]
    rig.control.set_keys(service.name, service.keys)
    clients = [rig.connect(service, key=key) for key in (revoked, revoked, changed, kept)]
    eventually(lambda: rig.control.status()["tunnels"] == 4, "four tunnels")
    rig.control.set_keys(service.name, [(changed[0], new_key()[1]), kept])
    assert rig.control.status()["tunnels"] == 1
    with ThreadPoolExecutor(4) as pool:
        responses = list(pool.map(lambda client: client.fetch("/small"), clients))
    assert [r.headers["X-Evenwire-Error"] for r in responses] == ["unreachable"] * 3 + [None]


def test_the_first_request_after_a_restart_succeeds(rig, service):
    client = rig.connect(service, endpoint=rig.endpoint.replace("127.0.0.1", "localhost"))
    assert client.fetch("/small").status == 200
    rig.kill_hypace()
    rig.start_hypace(listen=rig.endpoint)
    time.sleep(0.5)  # the client can place the restart only to within a round trip
    assert client.fetch("/small").status == 200
    assert rig.counters(service)["exchanges"] == 1


def test_a_request_that_the_guest_may_have_seen_is_not_repeated(rig, serve_tcp):
    seen = []

    def crash(sock):
        seen.append(sock.recv(4096))
        rig.kill_hypace()

    client = rig.connect(rig.service(database([schedule(5, first_ms=5000)]), serve_tcp(crash)))
    with ThreadPoolExecutor(1) as pool:
        fetch = pool.submit(client.fetch, "/pay", "POST")
        rig.hypace.wait()
        rig.start_hypace(listen=rig.endpoint)
        assert fetch.result().headers["X-Evenwire-Error"] == "tunnel-lost"
    assert len(seen) == 1


def test_without_gso(rig, site):
    rig.start_hypace("--no-gso")
    client = rig.connect(rig.service(DATABASE, rig.nginx(site)), "--no-gso")
    assert client.fetch("/large").body == (site / "large").read_bytes()
    assert not rig.control.status()["gso"]


@pytest.mark.parametrize("ending", [" # x\r\n\r\n", "\r"])
def test_a_config_as_editors_save_it(rig, service, ending):
    text = rig.config(service).read_text().upper().replace(" = ", '="').replace("\n", '"' + ending)
    config = rig.file(text.encode("utf-8-sig"))
    process = rig.spawn(program("gpace"), "connect", "--config", config, "--listen", "127.0.0.1:0")
    assert process.stdout.readline().startswith(b"listening on")
