"""A reader whose host dies, with the real gateway, HyPace and gpace, and no control plane."""

import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler

import pytest

from tests.support.gateway import lone_gateway, route
from tests.support.ports import free_port
from tests.support.web_server import WebServer
from tests.tunnel.rig import PATIENCE_S, Rig, Site, database, new_key, schedule

NAME = "shop.localhost"
DEATHS = pytest.mark.parametrize("death", [signal.SIGKILL, signal.SIGSTOP], ids=["kill", "stop"])


class Handler(BaseHTTPRequestHandler):
    """Answers with its host's number. That host dies at the first request for /fatal."""

    def answer(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hosts, number = self.server.hosts, self.server.number
        hosts.heard.append((number, self.command, self.path))
        if self.path == "/fatal" and (death := hosts.deaths and hosts.deaths.pop()):
            hosts.rigs[number].hypace.send_signal(death)
        self.send_response(200)
        self.send_header("Content-Length", "1")
        self.end_headers()
        self.wfile.write(b"%d" % number)

    do_GET = do_POST = do_DELETE = answer

    def log_message(self, *_arguments):
        pass


class Hosts(Rig):
    """Two hosts of one site, and a gateway that lists both for ever."""

    def open(self, is_stateless=True):
        self.heard, self.deaths, self.rigs, self.key = [], [], [], new_key()
        schedules, identity = database([schedule(20, first_ms=700)], site=Site()), None
        for number in range(2):
            (self.folder / str(number)).mkdir()
            rig = self.enter_context(Rig(self.folder / str(number)))
            self.service = rig.service(schedules, self._server(number))
            self.service.identity, self.service.keys = identity, [self.key]
            rig.publish(self.service)
            rig.control.set_keys(self.service.name, [self.key])
            identity = self.service.identity
            self.rigs.append(rig)
        listed = route(self.service.service_key, [r.endpoint for r in self.rigs], names=[NAME])
        routes = [listed | {"stateless": is_stateless}]
        self.gateway = self.enter_context(lone_gateway(self.folder / "gateway", routes))

    def _server(self, number):
        server = self.enter_context(WebServer(("127.0.0.1", 0), Handler))
        server.hosts, server.number = self, number
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.callback(server.shutdown)
        return f"127.0.0.1:{server.server_port}"

    def config(self, service, key=None, endpoint=None):
        config = super().config(service, key, endpoint)
        with config.open("a") as file:
            file.write(f"service_key = {service.service_key.hex()}\n")
            if endpoint == self.ways["websocket"]:
                file.write(f"gateway = {self.gateway.url(NAME)}\n")
        return config

    def reader(self, way):
        self.ways = {
            "udp": self.gateway.udp,
            "websocket": f"127.0.0.1:{free_port()}",
            "list": ", ".join(rig.endpoint for rig in self.rigs),
        }
        return self.connect(self.service, endpoint=self.ways[way])


@pytest.fixture
def hosts(tmp_path):
    with Hosts(tmp_path) as hosts:
        yield hosts


@DEATHS
@pytest.mark.parametrize("way", ["udp", "websocket", "list"])
def test_a_view_in_flight_and_a_new_reader_are_answered_by_the_other_host(hosts, way, death):
    hosts.open()
    reader = hosts.reader(way)
    hosts.deaths.append(death)
    response = reader.fetch("/fatal")
    (dead, *asked), (live, *again) = hosts.heard
    assert (response.status, response.body) == (200, b"%d" % live)
    assert (dead + live, asked, again) == (1, ["GET", "/fatal"], ["GET", "/fatal"])
    assert hosts.reader(way).fetch("/").body == b"%d" % live


@pytest.mark.parametrize(("method", "body"), [("POST", b"a=1"), ("POST", b""), ("DELETE", None)])
def test_a_form_in_flight_fails_and_only_its_stand_in_reaches_the_other_host(hosts, method, body):
    hosts.open()
    reader = hosts.reader("udp")
    hosts.deaths.append(signal.SIGKILL)
    assert reader.fetch("/fatal", method, body).headers["X-Evenwire-Error"] == "tunnel-lost"
    ((dead, *_),) = hosts.heard
    assert hosts.rigs[1 - dead].counters(hosts.service)["exchanges"] == 1
    assert reader.fetch("/", method, body).body == b"%d" % (1 - dead)


@pytest.mark.parametrize("way", ["udp", "websocket"])
@pytest.mark.parametrize("is_stateless", [True, False], ids=["stateless", "with-logins"])
def test_readers_of_one_key_and_address_spread_unless_hosts_keep_state(hosts, way, is_stateless):
    hosts.open(is_stateless)
    readers = [hosts.reader(way) for _ in range(32 if is_stateless else 8)]
    with ThreadPoolExecutor(8) as pool:
        answers = set(pool.map(lambda each: each.fetch("/").body, readers, timeout=PATIENCE_S))
    assert answers <= {b"0", b"1"}
    assert len(answers) == 1 + is_stateless
