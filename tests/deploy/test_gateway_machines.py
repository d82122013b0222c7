"""The gateway module on two emulated Debian machines: one over SSH, and one through cloud-init.

The tests run in order, since each starts from what the one before left.
"""

from contextlib import suppress
from types import SimpleNamespace

import httpx
import pytest

from tests.deploy import readers
from tests.deploy.lab import GATEWAY_MODULE, PACKAGES, Lab, module, sha256
from tests.deploy.machines import BOOT_S, TEST_ADDRESS, Image, package
from tests.support.agents import Agent
from tests.support.cloud import make_site
from tests.support.servers import wait_until

pytestmark = pytest.mark.timeout(3 * BOOT_S)

ROUTES = ("ssh", "cloud")

REST = """
variable "token" { default = null }
resource "evenwire_token" "gateways" { role = "gateway" }
resource "terraform_data" "user_data" { input = module.cloud.user_data }
"""


def shop_for_machines(cloud, folder):
    """A host that the machines can reach, which one on loopback would not be."""
    site, state = make_site(folder / "site"), folder / "host"
    state.mkdir()
    cloud.grant("shop")
    token, images = cloud.operator.hosts.join_token().token, {"shop": cloud.web_server(site)}
    agent = Agent(state, cloud.server.url, token, images, ["--ca-file", cloud.ca_file])
    agent.endpoint = f"{TEST_ADDRESS}:4790"
    cloud.callback(agent.stop)
    agent.start()
    wait_until(lambda: cloud.operator.hosts.get(agent.host_id).online, "the host to connect")
    return cloud.shop_on(agent, "shop", site)


def await_listener(machine):
    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://{machine.address}/", trust_env=False)

    wait_until(answers, "the gateway to listen", BOOT_S)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateways")
    # The hosts' tests have already put a root with these packages in the cache.
    unwanted = ["nginx.service", "libvirtd.service", "libvirt-guests.service"]
    image = Image(folder, "linux-image-cloud-amd64", PACKAGES["kvm"], {}, masked=unwanted)
    tls = readers.certificate(folder)
    chain, end, key = tls.certificate.read_text().partition("-----END CERTIFICATE-----")
    with Lab(folder) as lab:
        lab.open(readers.SETTINGS)
        shop = shop_for_machines(lab.cloud, folder)
        url = readers.open_to_all(lab.cloud, shop)
        machines = {"ssh": lab.machine(image, 2), "cloud": lab.machine(image, 3)}
        machines["ssh"].start()

        def gateway(route, token, **own):
            arguments = lab.arguments(machines[route], over_ssh=route == "ssh")
            del arguments["advertise"]
            arguments |= {"certificate": chain + end, "private_key": key}
            return module(route, f"token = {token}", GATEWAY_MODULE, **arguments | own)

        built, token = package("gateway"), "evenwire_token.gateways.token"
        local = {"file": built, "sha256": sha256(built)}
        lab.tofu.write(
            gateway("ssh", f"coalesce(var.token, {token})", package=local, cpus=[0])
            + gateway("cloud", token, package=lab.publish(built))
            + REST
        )
        lab.tofu.run("apply", "-auto-approve", "-target=terraform_data.user_data")
        machines["cloud"].start(lab.tofu.state()["terraform_data.user_data"]["input"])
        output = lab.tofu.apply()
        await_listener(machines["cloud"])
        yield SimpleNamespace(
            lab=lab, machines=machines, output=output, shop=shop, url=url, ca=tls.ca
        )


@pytest.mark.parametrize("route", ROUTES)
def test_it_serves_the_client_and_relays_a_shaped_fetch(fleet, route):
    address = fleet.machines[route].address
    readers.check_client(f"{address}:443", fleet.url, fleet.ca)
    readers.check_relay(f"{address}:4790", fleet.lab.cloud, fleet.shop)


def test_a_second_plan_is_empty(fleet):
    assert fleet.lab.tofu.plan() == {}


@pytest.mark.parametrize(("route", "cpus"), [("ssh", "0"), ("cloud", "0-1")])
def test_it_is_confined_and_keeps_to_its_cpus(fleet, route, cpus):
    script = r"""
        pid=$(systemctl show -P MainPID evenwire-gateway)
        field() { sed -n "s/^$1:\s*//p" /proc/$pid/status; }
        echo "user $(id -nu "$(field Uid | cut -f 1)")"
        echo "seccomp $(field Seccomp)"
        echo "bounds $(field CapBnd)"
        echo "cpus $(field Cpus_allowed_list)"
        echo "buffers $(cat /proc/sys/net/core/rmem_max)"
        echo "etc $(findmnt -N $pid -n -o VFS-OPTIONS -T /etc | cut -d , -f 1)"
        echo "token $(stat -c '%U %a' /etc/evenwire-gateway/token)"
        echo "restarts $(systemctl show -P NRestarts evenwire-gateway)"
    """
    seen = dict(line.split(" ", 1) for line in fleet.machines[route].run(script).splitlines())
    assert seen == {
        "user": "evenwire-gateway",
        "seccomp": "2",
        "bounds": f"{0x400:016x}",
        "cpus": cpus,
        "buffers": "4194304",
        "etc": "ro",
        "token": "root 600",
        "restarts": "0",
    }


@pytest.mark.parametrize("route", ROUTES)
def test_the_token_is_in_no_log_command_line_or_environment(fleet, route):
    token = fleet.lab.tofu.state()["evenwire_token.gateways"]["token"]
    seen = fleet.machines[route].run("""
        timeout 300 sh -c 'while [ -e /var/lib/evenwire-gateway-provision ]; do sleep 1; done'
        pid=$(systemctl show -P MainPID evenwire-gateway)
        cat /proc/$pid/cmdline /proc/$pid/environ | tr '\\0' ' '
        journalctl --no-pager -o export | tr -d '\\0' | iconv -c -t ascii
        find /home /var/log/apt /var/log/cloud-init* -type f -exec cat {} + 2>/dev/null || true
    """)
    assert "--token-file" in seen
    assert "EVENWIRE_URL=" in seen
    assert token not in seen + fleet.output


def test_a_refused_token_fails_the_apply_though_saved_routes_still_serve(fleet):
    assert "Process exited with status 1" in fleet.lab.tofu.refused("apply", token="not-a-token")
    machine = fleet.machines["ssh"]
    assert "401" in machine.run("journalctl --no-pager --unit evenwire-gateway")
    readers.check_client(f"{machine.address}:443", fleet.url, fleet.ca)


def test_a_purge_stops_it_and_leaves_no_secret(fleet):
    left = fleet.machines["ssh"].run("""
        dpkg --purge evenwire-gateway >/dev/null
        pidof evenwire-gateway || true
        find /etc /var/lib /home -maxdepth 4 -name token -o -name '*evenwire*'
    """)
    assert [path for path in left.split() if not path.endswith("-step.sh")] == []
