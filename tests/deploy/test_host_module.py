"""What the host module refuses and renders, and its examples. No machine is involved."""

import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.clustering.makers import write_tree
from tests.deploy.lab import MODULE, module, sha256
from tests.deploy.planning import example, refuses_each, rendered

PACKAGE = {"url": "https://packages.example.com/host.deb", "sha256": "a" * 64}
SSH = {"host": "192.0.2.7", "host_key": "ssh-ed25519 AAAA"}
GOOD = {
    "name": "host-1",
    "url": "https://control.example.com:8470",
    "advertise": "192.0.2.7:4790",
    "package": PACKAGE,
}
WRONG = [
    ({"name": "a; reboot"}, "name must be"),
    ({"url": "control.example.com"}, "url must be like"),
    ({"url": "http://control.example.com"}, "url must be https"),
    ({"ca_certificate": "ca.pem"}, "ca_certificate must be"),
    ({"package": PACKAGE | {"sha256": "abc"}}, "package.sha256 must be"),
    ({"package": {"sha256": "a" * 64}}, "package needs either"),
    ({"package": PACKAGE | {"url": "https://a/\npackages=b"}}, "package.url must be"),
    ({"package": {"file": __file__, "sha256": "a" * 64}, "ssh": SSH}, "package.file must be"),
    ({"package": {"file": __file__, "sha256": sha256(Path(__file__))}}, "package.file needs ssh"),
    ({"advertise": "192.0.2.7"}, "advertise must be"),
    ({"advertise": "192.0.2.7:65536"}, "advertise must be"),
    ({"advertise": "0.0.0.0:4790"}, "advertise must be"),
    ({"listen": "4790"}, "listen must be"),
    ({"listen": "10.0.0.7:65536"}, "listen must be"),
    ({"hypervisor": "vmware"}, "hypervisor must be"),
    ({"dom0": {"cpus": 0}}, "dom0.cpus must be"),
    ({"dom0": {"memory_mb": 4}}, "dom0.memory_mb must be"),
    ({"hypace_cpus": [0]}, "hypace_cpus must be whole"),
    ({"hypace_cpus": [1.5]}, "hypace_cpus must be whole"),
    ({"hypace_cpus": ["$(reboot)"]}, "var.hypace_cpus"),
    ({"hypace_cpus": [2, 2]}, "hypace_cpus must name each"),
    ({"hypace_cpus": [4], "hypervisor": "xen"}, "hypace_cpus must be below dom0.cpus"),
    ({"images": {"shop": "8080"}}, "images must map"),
    ({"vm_images": {"shop": "images/shop"}}, "vm_images must map"),
    ({"vm_images": {"shop": "/srv/shop"}, "hypervisor": "none"}, "vm_images needs a hypervisor"),
    ({"vm_images": {"a": "/srv/a"}, "images": {"a": "[::1]:80"}}, "must not share a name"),
    ({"guest_bridge": "br 0"}, "guest_bridge must be"),
    ({"gate": True}, "gate needs"),
    ({"replica_listen": "10.0.0.7:4791"}, "needs gate"),
    ({"min_run_us": 99, "hypervisor": "xen"}, "min_run_us must be"),
    ({"min_run_cpus": [1], "hypervisor": "xen"}, "min_run_cpus goes with"),
    ({"min_run_us": 5000, "min_run_cpus": [1.5]}, "min_run_cpus must be"),
    ({"min_run_us": 5000, "min_run_cpus": [2], "hypace_cpus": [2]}, "min_run_cpus must be"),
    ({"zone": "a\nb"}, "zone must be"),
    ({"rack": "r" * 201}, "rack must be"),
    ({"ssh": SSH | {"host": "a b"}}, "ssh.host must be"),
    ({"ssh": SSH | {"port": 0}}, "ssh.port must be"),
    ({"ssh": {"host": "192.0.2.7"}}, "ssh.host_key"),
    ({"ssh": SSH | {"bastion_host": "192.0.2.8"}}, "ssh.bastion_host_key"),
    ({"ssh_private_key": "~/.ssh/id_ed25519"}, "ssh_private_key must be"),
    ({"require_masked": True}, "require_masked needs hypace_cpus"),
    ({"timeout_minutes": 0}, "timeout_minutes must be"),
    ({"join_token_expires_in_s": 86401}, "join_token_expires_in_s must be"),
]


def test_each_wrong_variable_is_named_at_plan_time(tofu):
    refuses_each(tofu, MODULE, GOOD, WRONG)


def test_user_data_holds_text_as_data_and_changes_only_with_a_new_token(tofu):
    text = """"; reboot # ' \\ $(reboot) `reboot` <&> é \u2028 😀"""
    options = {"hypervisor": "xen", "hypace_cpus": [2, 3], "name": "rendered"}
    options |= {"images": {"a": f"unix:/{text}"}, "advertise": "[2001:db8::7]:443"}
    (tofu.folder / "test.auto.tfvars.json").write_text(json.dumps({"zone": text}))
    files = rendered(
        tofu, module("host", "zone = var.zone", **GOOD | options) + 'variable "zone" {}'
    )

    config = tomllib.loads(files["host.toml"])
    assert (config["zone"], config["image"]) == (text, [f"a=unix:/{text}"])
    assert (config["listen"], config["threads"], config["cpu"]) == ("[::]:443", 2, [2, 3])
    assert files["provision.sh"] == (MODULE / "provision.sh").read_text()
    assert "dom0_max_vcpus=4 dom0_vcpus_pin dom0_mem=4096M,max:4096M\n" in files["settings"]
    assert [name for name, content in files.items() if "$(reboot)" in content] == ["host.toml"]
    assert tofu.plan(zone="another")["module.host.evenwire_host.this"] == "delete,create"


def test_timing_defences_reach_the_agent_with_their_privileges(tofu):
    options = {"hypervisor": "kvm", "vm_images": {"shop": "/srv/shop"}, "name": "defended"}
    options |= {"gate": True, "replica_listen": "[fd00::7]:4791"}
    options |= {"min_run_us": 5000, "min_run_cpus": [1], "hypace_cpus": [2]}
    files = rendered(tofu, module("host", **GOOD | options))

    config = tomllib.loads(files["host.toml"])
    assert (config["gate"], config["replica-listen"]) == (True, "[fd00::7]:4791")
    assert (config["min-run-us"], config["min-run-cpu"]) == (5000, [1])
    assert "drop_ins=gate turns\n" in files["settings"]
    isolated = "isolcpus=domain,managed_irq,2,1 nohz_full=2,1 rcu_nocbs=2,1"
    assert f"linux_arguments={isolated} nosmt l1d_flush=on\n" in files["settings"]


def test_a_minimum_run_time_turns_xens_hyperthreads_off(tofu):
    options = {"hypervisor": "xen", "min_run_us": 5000, "name": "floored"}
    assert "max:4096M smt=0\n" in rendered(tofu, module("host", **GOOD | options))["settings"]


def test_the_bare_metal_example_plans(tofu):
    example(tofu, "bare-metal")
    plan = tofu.plan(
        url=GOOD["url"], address="192.0.2.7", host_key=SSH["host_key"], package_file=__file__
    )
    assert plan["module.host.terraform_data.ssh[0]"] == "create"


def test_the_fleet_example_plans(tofu):
    example(tofu, "fleet")
    hosts = {name: {"address": "192.0.2.7", "zone": "z", "rack": name} for name in "ab"}
    plan = tofu.plan(url=GOOD["url"], package=PACKAGE, hosts=hosts)
    for name in hosts:
        assert plan[f'module.machine["{name}"].module.host.evenwire_host_ready.this'] == "create"


@pytest.mark.parametrize(
    ("cpus", "said"), [("1 3", "and CPU 3 with them. Name CPU 1"), ("1 4", "names CPU 4, which")]
)
def test_a_cpu_that_would_be_gone_after_the_reboot_is_refused_first(tmp_path, cpus, said):
    for cpu, threads in enumerate(["0,2", "1,3"] * 2):
        write_tree(tmp_path / "cpus", {f"cpu{cpu}/topology/thread_siblings_list": f"{threads}\n"})
    (tmp_path / "settings").write_text(f"existing_cpus={cpus}\nlinux_arguments=quiet nosmt\n")
    script = shutil.copy(MODULE / "provision.sh", tmp_path)
    machine = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--dev", "/dev"]
    machine += ["--tmpfs", "/run", "--dir", "/run/systemd/system"]
    machine += ["--ro-bind", tmp_path / "cpus", "/sys/devices/system/cpu"]
    result = subprocess.run([*machine, "sh", script], capture_output=True, text=True)
    assert result.returncode == 1
    assert said in result.stderr
