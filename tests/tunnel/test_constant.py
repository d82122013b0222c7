"""Constant mode: any TCP protocol, at a rate that no payload changes."""

import getpass
import random
import select
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from tests.tunnel.rig import PATIENCE_S, await_port, database, eventually, free_port, schedule


def echo(sock):
    while data := sock.recv(1 << 16):
        sock.sendall(data)


def round_trip(client, data):
    with client.socket() as sock, ThreadPoolExecutor(1) as pool:
        received = pool.submit(sock.makefile("rb").read)
        sock.sendall(data)
        sock.shutdown(socket.SHUT_WR)
        return received.result()


def echoes(client):
    try:
        return round_trip(client, b"again") == b"again"
    except OSError:
        return False


@pytest.fixture
def memcached(rig):
    port = free_port()
    command = ["memcached", "-l", "127.0.0.1", "-p", port, "-U", 0, "-u", getpass.getuser()]
    rig.spawn(*command, "-t", 1, checked=False)
    await_port(port)
    return f"127.0.0.1:{port}"


def test_connections_share_a_session_intact(rig, serve_tcp):
    client = rig.connect(rig.service(None, serve_tcp(echo), mode="constant", rate=10_000))
    messages = [random.Random(size).randbytes(size) for size in (0, 1, 70_000, 3_000_000, 900_000)]
    with ThreadPoolExecutor(len(messages)) as pool:
        assert list(pool.map(lambda data: round_trip(client, data), messages)) == messages


@pytest.mark.parametrize("size", [None, 200_000], ids=["idle", "busy"])
def test_a_session_sends_the_same_cells_whatever_it_carries(rig, serve_tcp, size):
    service = rig.service(None, serve_tcp(echo), mode="constant", rate=400)
    client = rig.connect(service, "--duration", 2, observed=True)
    if size:
        assert round_trip(client, bytes(size)) == bytes(size)
    assert client.process.wait(PATIENCE_S) == 0
    assert client.cells() == (1 + 800, 1 + 800)


def test_a_stalled_reader_holds_up_no_other_connection(rig, serve_tcp):
    client = rig.connect(rig.service(None, serve_tcp(echo), mode="constant", rate=20_000))
    with client.socket() as stalled:
        stalled.settimeout(0.5)
        with pytest.raises(TimeoutError):  # noqa: PT012
            for _ in range(4096):
                stalled.sendall(bytes(1 << 16))
        assert echoes(client)


def test_a_download_does_not_starve_an_older_connection(rig, serve_tcp):
    def echo_or_flood(sock):
        while data := sock.recv(1):
            with suppress(OSError):
                sock.sendall(data * (8_000_000 if data == b"F" else 1))

    client = rig.connect(rig.service(None, serve_tcp(echo_or_flood), mode="constant"))
    with client.socket() as old, client.socket() as download:
        old.sendall(b"x")
        assert old.recv(1) == b"x"
        download.sendall(b"F")
        downloaded = len(download.makefile("rb", 0).read(1))
        old.sendall(b"y")
        while old not in select.select([old, download], [], [], PATIENCE_S)[0]:
            downloaded += len(download.recv(1 << 16))
        assert downloaded < 4_000_000


def test_tls_passes_through_to_nginx(rig, site):
    certificate, key, port = rig.folder / "cert.pem", rig.folder / "key.pem", free_port()
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1"
    names = ["-subj", "/CN=shop.example", "-addext", "subjectAltName=DNS:shop.example"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    rig.nginx(
        site,
        f"listen 127.0.0.1:{port} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};",
    )
    client = rig.connect(rig.service(None, f"127.0.0.1:{port}", mode="constant"))
    context = ssl.create_default_context(cafile=certificate)
    with context.wrap_socket(client.socket(), server_hostname="shop.example") as sock:
        sock.sendall(b"GET /large HTTP/1.0\r\n\r\n")
        assert sock.makefile("rb").read().endswith((site / "large").read_bytes())


def store(address, key, value):
    with socket.create_connection(address, PATIENCE_S) as sock:
        sock.sendall(b"set %s 0 0 %d\r\n%s\r\n" % (key, len(value), value))
        assert sock.makefile("rb").readline() == b"STORED\r\n"


def test_a_guest_reaches_memcached_in_another_guest(rig, site, memcached):
    """The front guest's nginx reads its pages from the back guest, through its own gpace."""
    back = rig.connect(rig.service(None, memcached, mode="constant", rate=5000))
    page = random.Random(2).randbytes(20_000)
    store(back.address, b"/page", page)
    front = rig.nginx(
        site,
        "location / {{ set $memcached_key $uri; memcached_pass {}:{}; }}".format(*back.address),
    )
    client = rig.connect(rig.service(database([schedule(30, first_ms=500)]), front))
    assert client.fetch("/page").body == page
    assert client.fetch("/other").status == 404


def test_a_refused_upstream_resets_the_connection(rig):
    client = rig.connect(rig.service(None, f"127.0.0.1:{free_port()}", mode="constant"))
    with client.socket() as sock, pytest.raises(ConnectionResetError):
        sock.recv(1)


def test_a_session_outlives_its_guest(rig, serve_tcp):
    upstream = serve_tcp(echo)
    service = rig.service(None, upstream, mode="constant")
    client = rig.connect(service)
    with client.socket() as old:
        old.sendall(b"x")
        assert old.recv(1) == b"x"
        service.guest.kill()
        service.guest.wait()
        rig.guest(service, upstream)
        with pytest.raises(ConnectionResetError):
            old.recv(1)
    eventually(lambda: echoes(client), "the new guest")
    assert rig.counters(service)["exchanges"] == 1


def test_a_session_is_made_again_after_hypace_restarts(rig, serve_tcp):
    client = rig.connect(rig.service(None, serve_tcp(echo), mode="constant"))
    assert echoes(client)
    rig.kill_hypace()
    rig.start_hypace(listen=rig.endpoint)
    eventually(lambda: echoes(client), "a new session")
