"""Networks that need a namespace of their own: IPv6, no IPv6, a small MTU, and a moving name.

Each test runs this file again, as a script, in new network and mount namespaces.
"""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.tunnel.rig import Rig, database, eventually, program, schedule

DATABASE = database([schedule(10)])


def ip(*words):
    subprocess.run(["ip", *words], check=True)


def serving(rig, listen):
    rig.start_hypace(listen=listen)
    return rig.service(DATABASE, rig.nginx(rig.folder, "return 200 shaped;"))


def both_families_and_a_second_address(rig):
    ip("address", "add", "fd00::2/128", "dev", "lo")
    service = serving(rig, "[::]:4790")
    for host in ("[::1]", "[fd00::2]", "127.0.0.1", "127.0.0.7"):
        assert rig.connect(service, endpoint=f"{host}:4790").fetch("/").body == b"shaped"


def ipv6_turned_off(rig):
    Path("/proc/sys/net/ipv6/conf/all/disable_ipv6").write_text("1")
    service = serving(rig, "0.0.0.0:4790")
    assert rig.connect(service, endpoint="127.0.0.7:4790").fetch("/").body == b"shaped"


def a_small_mtu(rig):
    ip("link", "set", "lo", "mtu", "1200")
    config = rig.config(serving(rig, "127.0.0.1:4790"))
    command = [program("gpace"), "connect", "--config", config, "--listen", "127.0.0.1:0"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    assert "1232 bytes does not fit the path's MTU" in result.stderr


def a_name_that_moves(rig):
    hosts = rig.file(b"127.0.0.2 shop.test\n")
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
    client = rig.connect(serving(rig, "127.0.0.2:4790"), endpoint="shop.test:4790")
    assert client.fetch("/").body == b"shaped"
    rig.kill_hypace()
    hosts.write_text("127.0.0.3 shop.test\n")
    rig.start_hypace(listen="127.0.0.3:4790")
    eventually(lambda: client.fetch("/").body == b"shaped", "the new address")


SCENES = [both_families_and_a_second_address, ipv6_turned_off, a_small_mtu, a_name_that_moves]


@pytest.mark.parametrize("scene", [scene.__name__ for scene in SCENES])
def test_in_a_namespace(tmp_path, scene):
    command = [
        "unshare",
        "--net",
        "--mount",
        sys.executable,
        "-m",
        "tests.guarantee.test_namespace",
    ]
    result = subprocess.run([*command, scene, tmp_path], cwd=Path(__file__).parents[2])
    assert result.returncode == 0


if __name__ == "__main__":
    ip("link", "set", "lo", "up")
    with Rig(Path(sys.argv[2])) as rig:
        globals()[sys.argv[1]](rig)
