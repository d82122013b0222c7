"""`gpace connect` where UDP does not get through, with the real gateway, HyPace and nginx."""

import os
import random
import socket

import pytest

from evenwire.observer import StreamObserver, split_endpoint
from evenwire_api.tls import from_private_ca
from evenwire_host.core import programs
from tests.support.gateway import free_ports, lone_gateway, route
from tests.support.ports import free_port
from tests.tunnel.rig import (
    CELL,
    PATIENCE_S,
    REQUEST_CELLS,
    Client,
    Rig,
    database,
    eventually,
    program,
    schedule,
)

NAME = "shop.localhost"
SIZES = {"small": 10, "large": 40_000, "huge": 3_000_000}
CLUSTER_CELLS, HUGE_CELLS = 40, 2600


class World:
    """A service that is not public, and whose gateways reach its host through an observer."""

    def __init__(self, rig):
        self.rig, self.site = rig, rig.folder / "site"
        self.site.mkdir()
        for name, size in SIZES.items():
            (self.site / name).write_bytes(random.Random(size).randbytes(size))
        schedules = [schedule(CLUSTER_CELLS), schedule(HUGE_CELLS, first_ms=500)]
        self.service = rig.service(database(schedules, {"huge": 2}), rig.nginx(self.site))
        rig.publish(self.service)
        rig.control.set_public(self.service.name, None)
        self.observer = rig.observer()
        self.refusing = f"127.0.0.1:{free_port()}"
        hole = rig.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        hole.bind(("127.0.0.1", 0))
        self.dropping = "{}:{}".format(*hole.getsockname())

    def gateway(self, certified=None, ports=None):
        """With the name that its certificate is for, it speaks TLS, and `ca` is its CA's file."""
        state = self.rig.folder / f"gateway-{free_port()}"
        routes = [route(self.service.service_key, [self.observer.endpoint], names=[NAME])]
        options = []
        if certified:
            tls = from_private_ca(self.rig.folder, [certified])
            pair = self.rig.file(tls.certificate.read_bytes())
            self.ca, options = tls.ca, ["--cert-file", pair, "--key-file", pair]
        ports = ports or free_ports("https" if certified else "http")
        return self.rig.enter_context(lone_gateway(state, routes, *options, ports=ports))

    def start(self, endpoint, gateway_url, *options, trust=None, checked=True):
        """Return a `gpace connect`, and the file of its messages."""
        config, log = self.rig.config(self.service, endpoint=endpoint), self.rig.file(b"")
        with config.open("a") as file:
            file.write(f"gateway = {gateway_url}\nservice_key = {self.service.service_key.hex()}\n")
        command = [program("gpace"), "connect", "--config", config, "--listen", "127.0.0.1:0"]
        env = {name: value for name, value in os.environ.items() if not name.startswith("SSL_")}
        env |= {"SSL_CERT_FILE": str(trust)} if trust else {}
        with log.open("w") as messages:
            return self.rig.spawn(
                *command, *options, checked=checked, stderr=messages, env=env
            ), log

    def connect(self, endpoint, gateway_url, **options):
        process, log = self.start(endpoint, gateway_url, **options)
        line = programs.first_line(process, PATIENCE_S)
        assert line.startswith("listening on "), log.read_text()
        address = split_endpoint(line.split()[-1])
        return Client(process, address, self.observer, lambda: self.rig.counters(self.service)), log

    def arrives(self, client, name):
        response = client.fetch(f"/{name}")
        return (response.status, response.body) == (200, (self.site / name).read_bytes())


@pytest.fixture
def world(tmp_path):
    with Rig(tmp_path) as rig:
        yield World(rig)


@pytest.mark.parametrize("network", ["dropping", "refusing"])
def test_a_websocket_carries_the_tunnel_and_gpace_says_so(world, network):
    url, endpoint = world.gateway().url(NAME), getattr(world, network)
    client, log = world.connect(endpoint, url)
    assert world.arrives(client, "large")
    said = f"UDP to {endpoint} does not get through, so the tunnel uses a WebSocket to {url}\n"
    assert log.read_text().count(said) == 1


def test_a_large_response_arrives_over_tls(world):
    url = world.gateway(certified=NAME).url(NAME)
    client, _ = world.connect(world.refusing, url, trust=world.ca)
    assert world.arrives(client, "huge")


def test_on_a_system_with_no_folder_of_debians_it_finds_the_systems_cas(world):
    url = world.gateway(certified=NAME).url(NAME)
    script = (
        'mount -t tmpfs none /usr/lib/ssl; mount --bind "$0" /etc/ssl/certs/ca-certificates.crt'
    )
    private = ["unshare", "--map-root-user", "--mount"]
    world.rig.prefix = [*private, "sh", "-ec", f'{script}; exec "$@"', str(world.ca)]
    client, _ = world.connect(world.refusing, url)
    assert world.arrives(client, "small")


def test_the_pages_of_a_cluster_draw_equal_cells_and_another_cluster_does_not(world):
    stream = world.rig.enter_context(StreamObserver(world.gateway().http))
    client, _ = world.connect(world.refusing, f"http://{NAME}:{split_endpoint(stream.endpoint)[1]}")
    assert world.arrives(client, "small")
    client.cells()

    def drawn(name):
        stream.take()
        assert world.arrives(client, name)
        cells = client.cells()
        carried = sum(packet.size for packet in stream.take() if packet.direction == "out")
        assert carried > cells[1] * CELL, "Dummies must cross the WebSocket too."
        return cells

    assert drawn("small") == drawn("large") == (REQUEST_CELLS, CLUSTER_CELLS)
    assert drawn("huge") == (REQUEST_CELLS, HUGE_CELLS)


def test_where_udp_works_the_gateway_hears_nothing(world):
    stream = world.rig.enter_context(StreamObserver(world.gateway().http))
    url = f"http://{NAME}:{split_endpoint(stream.endpoint)[1]}"
    client, log = world.connect(world.rig.endpoint, url)
    assert world.arrives(client, "large")
    assert (stream.take(), log.read_text()) == ([], "")


def test_it_comes_back_after_the_gateway_has_crashed(world):
    gateway = world.gateway()
    client, _ = world.connect(world.refusing, gateway.url(NAME))
    gateway.kill()
    gateway.start()
    eventually(lambda: world.arrives(client, "large"), "a new tunnel")


def test_its_next_tunnel_uses_udp_if_that_works_again(world):
    gateway = world.gateway()
    client, log = world.connect(world.refusing, gateway.url(NAME))
    world.gateway(ports={"udp": split_endpoint(world.refusing)[1]})
    gateway.kill()
    eventually(lambda: world.arrives(client, "large"), "a new tunnel")
    assert log.read_text().endswith(f"the tunnel uses UDP to {world.refusing} again\n")


def test_with_no_way_through_it_names_the_causes(world):
    """Each of these waits for its knocks to give up, so they all run at once."""
    stream = world.rig.enter_context(StreamObserver(world.gateway().http))
    working = f"http://{NAME}:{split_endpoint(stream.endpoint)[1]}"
    secure, misnamed = (world.gateway(certified=name).url(NAME) for name in (NAME, "a.localhost"))
    causes = {
        (secure, None): "its certificate is not trusted: unable to get local issuer",
        (misnamed, world.ca): "its certificate is not trusted: hostname mismatch",
        (f"http://{NAME}:{free_port()}", None): "Connection refused",
        (f"http://{world.rig.nginx(world.site)}", None): "it answers with status 404",
        (world.gateway().url("other.localhost"), None): "it knows of no host that runs the service",
    }
    started = [world.start(world.refusing, url, trust=ca, checked=False) for url, ca in causes]
    alone = world.start(world.rig.endpoint, working, "--endpoint", world.refusing, checked=False)

    def last_words(process, log):
        assert process.wait(PATIENCE_S) == 1
        return log.read_text()

    udp = f"no answer to the handshake from {world.refusing}. Nothing listens on that UDP port"
    for ((url, _), cause), each in zip(causes.items(), started, strict=True):
        assert f"cannot use the gateway {url}: {cause}" in last_words(*each)
        assert f"UDP failed too: {udp}" in last_words(*each)
    assert last_words(*alone).startswith(f"gpace: {udp}")
    assert stream.take() == [], "--endpoint allows no fallback."
    assert world.observer.take() == []
