"""The host module on two emulated Debian machines: one over SSH, and one through cloud-init.

The tests run in order, since each starts from what the one before left.
"""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.deploy.lab import PACKAGES, Lab, module, next_revision, sha256
from tests.deploy.machines import BOOT_S, Image, package
from tests.support.cloud import make_site
from tests.support.servers import wait_until
from tests.support.tofu import TOFU

pytestmark = pytest.mark.timeout(3 * BOOT_S)

ODD_TEXT = """a "b" 'c' \\ $(touch /odd) `touch /odd` %d {{ 1 }} é"""
ROUTES = ("ssh", "cloud")

# As a cloud's server resource would, this hands the user data to the machine.
REST = """
variable "package" {}
variable "zone" {}
resource "terraform_data" "machine" {
  triggers_replace = module.cloud.user_data
  provisioner "local-exec" {
    command     = "printenv USER_DATA >part && mv part user-data"
    environment = { USER_DATA = module.cloud.user_data }
  }
}
output "ids" { value = { ssh = module.ssh.host_id, cloud = module.cloud.host_id } }
"""


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    site = make_site(folder / "site")
    image = Image(folder, "linux-image-cloud-amd64", PACKAGES["kvm"], {"var/www/html": site})
    with Lab(folder) as lab, ThreadPoolExecutor() as pool:
        lab.open()
        machines = {"ssh": lab.machine(image, 2), "cloud": lab.machine(image, 3)}
        machines["ssh"].start()
        over_ssh = module(
            "ssh",
            "package = var.package\nzone = var.zone",
            name="ssh",
            hypace_cpus=[1],
            images={"ssh": "127.0.0.1:80"},
            **lab.arguments(machines["ssh"], over_ssh=True),
        )
        through_cloud_init = module(
            "cloud",
            "machine_id = terraform_data.machine.id\nzone = var.zone",
            name="cloud",
            hypervisor="none",
            hypace_cpus=[1],
            images={"cloud": "127.0.0.1:80"},
            package=lab.publish(package()),
            **lab.arguments(machines["cloud"], over_ssh=False),
        )
        lab.tofu.write(over_ssh + through_cloud_init + REST)
        local = {"file": package(), "sha256": sha256(package())}
        applied = pool.submit(lab.tofu.apply, package=local, zone=ODD_TEXT)
        user_data = lab.tofu.folder / "user-data"
        wait_until(lambda: user_data.exists() or (applied.done() and applied.result()), "user data")
        machines["cloud"].start(user_data.read_text())
        output = applied.result()
        ids = lab.tofu.outputs()["ids"]
        visitors = {route: lab.serve(route, site) for route in ROUTES}
        yield SimpleNamespace(lab=lab, machines=machines, output=output, ids=ids, visitors=visitors)


def test_both_hosts_are_ready_and_a_second_plan_is_empty(fleet):
    hosts = {host.name: host for host in fleet.lab.cloud.operator.hosts.list()}
    assert {name: host.id for name, host in hosts.items() if host.online} == fleet.ids
    assert "kvm" in hosts["ssh"].facts.capabilities
    assert all("published-sites" in host.facts.capabilities for host in hosts.values())
    assert "kvm" not in hosts["cloud"].facts.capabilities
    assert fleet.lab.tofu.plan() == {}


@pytest.mark.parametrize("route", ROUTES)
def test_it_serves_a_shaped_fetch(fleet, route):
    visitor = fleet.visitors[route]
    # Page 0 would fit one cell, and shares a cluster with page 7, of 11,500 bytes.
    assert visitor.cells_for("page-00.html") > 11_500 // 1232
    visitor.fetch("page-23.html")


def test_cloud_init_finished_without_error_from_the_local_seed(fleet):
    machine = fleet.machines["cloud"]
    done = "until [ -e /run/cloud-init/result.json ]; do sleep 1; done"
    result = json.loads(machine.run(f"{done}; cat /run/cloud-init/result.json"))["v1"]
    assert result["errors"] == []
    assert "seed=/var/lib/cloud/seed/nocloud" in result["datasource"]


@pytest.mark.parametrize(
    ("route", "user", "capabilities"),
    [("ssh", "root", 0x800014EB), ("cloud", "evenwire-host", 0x400)],
)
def test_hypace_has_its_core_and_buffers_and_the_agent_is_confined(
    fleet, route, user, capabilities
):
    script = r"""
        agent=$(systemctl show -P MainPID evenwire-host) hypace=$(pidof hypace)
        release=$(dirname "$(grep -l hypace-release /proc/$hypace/task/*/comm)")
        field() { sed -n "s/^$1:\s*//p" "$2/status"; }
        echo "isolated $(cat /sys/devices/system/cpu/isolated)"
        echo "release $(field Cpus_allowed_list $release)"
        echo "buffers $(cat /proc/sys/net/core/rmem_max) $(cat /proc/sys/net/core/wmem_max)"
        echo "agent $(stat -c %U /proc/$agent) $(field Seccomp /proc/$agent)"
        echo "bounds $(field CapBnd /proc/$agent)"
        echo "hypace $(id -nu "$(field Uid $release | cut -f 1)") $(field CapEff $release)"
        echo "locked $(field VmLck $release | grep -c '^[1-9]')"
        echo "etc $(findmnt -N $agent -n -o VFS-OPTIONS -T /etc | cut -d , -f 1)"
    """
    seen = dict(line.split(" ", 1) for line in fleet.machines[route].run(script).splitlines())
    assert seen == {
        "isolated": "1",
        "release": "1",
        "buffers": "8388608 8388608",
        "agent": f"{user} 2",
        "bounds": f"{capabilities:016x}",
        "hypace": f"evenwire-host {0:016x}",
        "locked": "1",
        "etc": "ro",
    }


@pytest.mark.parametrize("route", ROUTES)
def test_text_stays_text_and_the_join_token_is_not_logged_or_left(fleet, route):
    assert fleet.lab.cloud.operator.hosts.get(fleet.ids[route]).facts.zone == ODD_TEXT
    token = fleet.lab.tofu.state()[f"module.{route}.evenwire_host.this"]["join_token"]
    seen = fleet.machines[route].run("""
        [ ! -e /odd ]
        journalctl --no-pager -o export | tr -d '\\0' | iconv -c -t ascii
        find /etc/evenwire /home /var/lib/evenwire-provision /var/log/apt /var/log/cloud-init* \
            -type f -exec cat {} + 2>/dev/null || true
    """)
    assert "Shaping at" in seen
    assert token not in seen + fleet.output


def test_systemd_restarts_an_agent_that_hangs(fleet):
    def unit(field):
        return fleet.machines["cloud"].run(f"systemctl show -P {field} evenwire-host").strip()

    assert unit("NRestarts") == "0"
    fleet.machines["cloud"].run(f"kill -STOP {unit('MainPID')}")
    wait_until(lambda: (unit("NRestarts"), unit("SubState")) == ("1", "running"), "it", BOOT_S)
    fleet.visitors["cloud"].fetch()


def test_a_package_with_another_checksum_is_not_installed(fleet):
    wrong = fleet.lab.publish(package()) | {"sha256": "0" * 64}
    tofu = fleet.lab.tofu
    (tofu.folder / "wrong.json").write_text(json.dumps({"package": wrong}))
    command = [TOFU, "apply", "-auto-approve", "-no-color", "-var-file=wrong.json"]
    result = subprocess.run(command, cwd=tofu.folder, env=tofu.env, capture_output=True, text=True)
    assert result.returncode == 1
    assert "which is not package.sha256. Nothing was installed." in result.stdout


def test_an_upgrade_keeps_the_host_and_needs_no_reboot(fleet):
    lab, machine = fleet.lab, fleet.machines["ssh"]
    look = """
        cat /proc/sys/kernel/random/boot_id
        pidof hypace
        dpkg-query -W -f '${Version}' evenwire-host
    """
    before = machine.run(look).split()
    lab.tofu.apply(package=lab.publish(next_revision(package(), lab.folder)))
    boot, hypace, version = machine.run(look).split()
    assert (boot, version) == (before[0], f"{before[2]}+next")
    assert hypace != before[1]
    assert lab.tofu.outputs()["ids"] == fleet.ids
    fleet.visitors["ssh"].fetch()


def test_destroy_removes_the_hosts_and_removing_the_package_stops_the_agent(fleet):
    cloud = fleet.lab.cloud
    for visitor in fleet.visitors.values():
        cloud.tenant.instances.delete(visitor.instance_id)
    wait_until(lambda: not list(cloud.tenant.instances.list()), "the guests to go")
    fleet.lab.tofu.destroy()
    assert list(cloud.operator.hosts.list()) == []
    left = fleet.machines["ssh"].run("""
        dpkg --purge evenwire-host >/dev/null
        pidof hypace gpace || true
        find /etc /var/lib -maxdepth 4 -name '*evenwire*'
    """)
    assert left.split() == ["/etc/default/grub.d/zz-evenwire.cfg"]
