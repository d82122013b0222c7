"""A drain moves a served site to another host, and a client that is already running follows it."""

import socket
import subprocess

from evenwire_host.core import programs
from tests.support.agents import Agent
from tests.support.cloud import Cloud, make_site
from tests.support.control import unique
from tests.support.servers import ControlServer, free_port, wait_until
from tests.support.traffic import arrives, await_service

# The client's resolver reads only this hook's file.
HOOK = """#!/bin/sh
echo "${EVENWIRE_HOST_ENDPOINT%:*} ${EVENWIRE_SERVICE_NAME%:*}" > "$(dirname "$0")/hosts"
"""
OWN_RESOLVER = (
    'mount --bind "$0/hosts" /etc/hosts && mount --bind "$0/nsswitch.conf" /etc/nsswitch.conf'
    ' && exec "$@"'
)


def start_host(cloud, images, endpoint):
    for image in images:
        cloud.grant(image)
    token = cloud.operator.hosts.join_token().token
    agent = Agent(cloud.folder / unique("host"), cloud.server.url, token, images)
    agent.endpoint = endpoint
    cloud.callback(agent.stop)
    agent.start()
    wait_until(lambda: cloud.operator.hosts.get(agent.host_id).online, "the host to connect")
    return agent


def start_client(cloud, config):
    port = free_port()
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", OWN_RESOLVER, cloud.folder]
    command += [programs.find_program("gpace"), "connect", "--config", config]
    client = programs.spawn(
        [*map(str, command), "--listen", f"127.0.0.1:{port}"], stdout=subprocess.DEVNULL
    )
    cloud.callback(programs.stop, client)
    return f"http://127.0.0.1:{port}"


def free_udp_port():
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.2", 0))
        return probe.getsockname()[1]


def test_a_client_config_outlives_a_drain_and_a_lost_host(tmp_path):
    hook, port = tmp_path / "hook", free_udp_port()
    hook.write_text(HOOK)
    hook.chmod(0o755)
    (tmp_path / "nsswitch.conf").write_text("hosts: files\n")
    settings = {
        "EVENWIRE_REPOINT_HOOK": str(hook),
        "EVENWIRE_SERVICE_DOMAIN": f"shaped.test:{port}",
        "EVENWIRE_SWEEP_S": "0.3",
    }
    with ControlServer(tmp_path / "state", settings) as server, Cloud(server, tmp_path) as cloud:
        site, hosts = make_site(tmp_path / "site"), cloud.operator.hosts
        images = {"shop": cloud.web_server(site)}
        first = start_host(cloud, images, f"127.0.0.2:{port}")
        shop = cloud.shop_on(first, "shop", site)
        wait_until((tmp_path / "hosts").exists, "the service's name")
        url = start_client(cloud, shop.config)
        await_service(url, site)

        second = start_host(cloud, images, f"127.0.0.3:{port}")
        hosts.drain(first.host_id)
        assert hosts.wait_for_drain(first.host_id, timeout=120).done
        assert (first.pids("gpace"), first.usage(shop.service.id)) == ([], {})
        await_service(url, site)
        assert second.usage(shop.service.id)["counters"]["exchanges"] > 0

        hosts.set_cordoned(first.host_id, False)
        second.kill()
        assert not arrives(url, site, timeout=1)
        hosts.drain(second.host_id)
        await_service(url, site)
        hosts.delete(second.host_id)
        assert cloud.tenant.instances.get(shop.instance.id).endpoint == first.endpoint
