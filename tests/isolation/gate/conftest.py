"""A module's network has the control plane on a bridge, and each host in a namespace of its own."""

import itertools
import os

import pytest

from tests.guests.hosts import BRIDGE, BRIDGE_ADDRESS
from tests.isolation.gate import guests
from tests.support.agents import Agent
from tests.support.cloud import Cloud, make_site
from tests.support.control import unique
from tests.support.network import private_network
from tests.support.servers import ControlServer, wait_until


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("files") / "srv", pages=16)


@pytest.fixture(scope="package")
def image(site, tmp_path_factory):
    return guests.build(tmp_path_factory.mktemp("image"), site.parent)


@pytest.fixture(scope="module")
def network():
    with private_network(BRIDGE, BRIDGE_ADDRESS):
        yield


@pytest.fixture(scope="module")
def cloud(network, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cloud")
    server = ControlServer(folder / "state", args=["--listen", f"{BRIDGE_ADDRESS}:0"])
    with server, Cloud(server, folder) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def add_host(cloud, image):
    numbers = itertools.count(11)

    def add(*more):
        number, state = next(numbers), cloud.folder / unique("host")
        state.mkdir()
        options = ["--gate", "--vm-image", f"site={image}", "--guest-bridge", BRIDGE]
        options += ["--replica-listen", f"192.0.2.{number}:4791", "--allow-http", *more]
        enter = ["unshare", "--net", "--mount", guests.FILES / "enter-host", os.getpid(), number]
        token = cloud.operator.hosts.join_token().token
        agent = Agent(state, cloud.server.url, token, {}, options, enter)
        agent.endpoint = f"192.0.2.{number}:4790"
        cloud.callback(agent.stop)
        agent.start()
        wait_until(lambda: cloud.operator.hosts.get(agent.host_id).online, "the host to connect")
        return agent

    return add
