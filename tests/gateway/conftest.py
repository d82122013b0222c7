import os
from contextlib import ExitStack

import httpx
import pytest

from tests.gateway.authority import Dns
from tests.gateway.ends import KNOCK, WELCOME, Port, Reader, datagram
from tests.support.cloud import Cloud
from tests.support.control import unique
from tests.support.gateway import Gateway, control_settings, free_ports, lone_gateway, route
from tests.support.servers import ControlServer


class Installation(Cloud):
    """A cloud with a `gateway`, at whose ports its services have their names."""

    def new_gateway(self, *options, ports=None):
        token = self.operator.tokens.create(role="gateway").token
        return Gateway(
            self.folder / unique("gateway"), self.server.url, token, *options, ports=ports
        )

    def change(self, shop, **options):
        self.tenant.services.update(shop.service.id, **options)
        self.settle(shop.service)
        self.gateway.await_sync()

    def new_shop(self, **options):
        shop = self.shop()
        self.change(shop, **options)
        shop.name = self.name_of(shop.service)
        return shop

    def name_of(self, service):
        return httpx.URL(self.readers(service).url).host

    def readers(self, service):
        return self.tenant.services.readers(service.id)


@pytest.fixture(scope="session")
def dns(tmp_path_factory):
    with Dns(tmp_path_factory.mktemp("dns")) as dns:
        yield dns


@pytest.fixture(scope="session")
def cloud(tmp_path_factory, dns):
    folder, ports = tmp_path_factory.mktemp("cloud"), free_ports()
    settings = {"EVENWIRE_DNS_RESOLVER": dns.endpoint, "EVENWIRE_SWEEP_S": "0.5"}
    with (
        ControlServer(folder / "state", settings | control_settings(ports)) as server,
        Installation(server, folder) as cloud,
        cloud.new_gateway(ports=ports) as cloud.gateway,
    ):
        yield cloud


@pytest.fixture(scope="session")
def shop(cloud):
    return cloud.new_shop(public=True)


class Stage(ExitStack):
    """Gateways with two services, `localhost` and `closed.test`, whose hosts the test plays."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.host, self.closed_host = (self.enter_context(Port()) for _ in range(2))
        self.key_id, self.stamp_key = os.urandom(16), os.urandom(32)
        self.service_key, self.closed_key = os.urandom(32), os.urandom(32)

    def start(self, *options, ports=None, **terms):
        public = self.key_id, os.urandom(32), self.stamp_key
        routes = [
            route(self.service_key, [self.host.endpoint], public, **terms),
            route(self.closed_key, [self.closed_host.endpoint], names=["closed.test"]),
            route(os.urandom(32), [], public, names=["hostless.test"]),
        ]
        state = self.folder / unique("gateway")
        self.gateway = self.enter_context(lone_gateway(state, routes, *options, ports=ports))
        return self.gateway

    def reader(self, *args, **options):
        return self.enter_context(Reader(self.gateway, *args, **options)).greeted()

    def welcomed(self, key_id=None, **options):
        reader = self.reader(**options)
        reader.send(datagram(KNOCK, key_id or self.key_id))
        self.host.hear()
        self.host.answer(datagram(WELCOME))
        assert reader.recv() == datagram(WELCOME)
        return reader


@pytest.fixture
def stage(tmp_path):
    with Stage(tmp_path) as stage:
        yield stage
