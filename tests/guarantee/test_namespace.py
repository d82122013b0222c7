"""Networks that need a namespace of their own, and so need root.

Each test runs this file again, as a script, in new network and mount namespaces.
"""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.tunnel.rig import Rig, await_port, database, eventually, program, schedule
from tests.tunnel.test_constant import store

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
    assert "1232 bytes. A cell does not fit the path's MTU" in result.stderr


def a_name_that_moves(rig):
    hosts = rig.file(b"127.0.0.2 shop.test\n")
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
    client = rig.connect(serving(rig, "127.0.0.2:4790"), endpoint="shop.test:4790")
    assert client.fetch("/").body == b"shaped"
    rig.kill_hypace()
    hosts.write_text("127.0.0.3 shop.test\n")
    rig.start_hypace(listen="127.0.0.3:4790")
    eventually(lambda: client.fetch("/").body == b"shaped", "the new address")


def a_resolver_that_hangs(rig):
    """The client must answer its readers while a lookup waits."""
    hosts = rig.file(b"127.0.0.2 shop.test\n")
    resolver = rig.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    resolver.bind(("127.0.0.1", 53))
    resolver.settimeout(30)
    settings = rig.file(b"nameserver 127.0.0.1\noptions timeout:30 attempts:5\n")
    for source, target in ((hosts, "/etc/hosts"), (settings, "/etc/resolv.conf")):
        subprocess.run(["mount", "--bind", source, target], check=True)
    client = rig.connect(serving(rig, "127.0.0.2:4790"), endpoint="shop.test:4790")
    rig.kill_hypace()
    hosts.write_text("")
    with ThreadPoolExecutor(1) as pool:
        fetch = pool.submit(client.fetch, "/")
        resolver.recv(512)
        rig.start_hypace(listen="127.0.0.2:4790")
        fetch.result()
    assert client.fetch("/").body == b"shaped"


def an_upstream_with_two_addresses(rig):
    hosts = rig.file(b"::1 server.test\n127.0.0.1 server.test\n")
    subprocess.run(["mount", "--bind", hosts, "/etc/hosts"], check=True)
    upstream = rig.nginx(rig.folder, "return 200 shaped;").replace("127.0.0.1", "server.test")
    for service in (rig.service(DATABASE, upstream), rig.service(None, upstream, mode="constant")):
        assert rig.connect(service).fetch("/").body == b"shaped"


def a_guest_calls_memcached_over_the_one_path_that_it_has(rig):
    """The front guest's network is a namespace that holds nothing, and then one link."""
    rig.start_hypace(listen="0.0.0.0:4790")
    rig.spawn("memcached", "-l", "127.0.0.1", "-u", "root", "-t", 1, checked=False)
    await_port(11211)
    store(("127.0.0.1", 11211), b"/page", b"from the back guest")
    back = rig.service(None, "127.0.0.1:11211", mode="constant")
    front = rig.service(database([schedule(10, first_ms=500)]))
    client = rig.connect(front, endpoint="127.0.0.1:4790")

    guest = rig.spawn("unshare", "--net", "sh", "-c", "echo; exec sleep 300", checked=False)
    guest.stdout.readline()
    rig.prefix = ["nsenter", f"--net=/proc/{guest.pid}/ns/net"]
    subprocess.run([*rig.prefix, "ip", "link", "set", "lo", "up"], check=True)
    config = rig.config(back, endpoint="10.9.0.1:4790")
    connect = rig.spawn(
        program("gpace"), "connect", "--config", config, "--listen", "127.0.0.1:11211", "--wait"
    )
    socket_path = rig.folder / "front.sock"
    pages = "location / { set $memcached_key $uri; memcached_pass 127.0.0.1:11211; }"
    rig.nginx(rig.folder, f"listen unix:{socket_path}; {pages}", wait=False)
    eventually(socket_path.exists, "nginx")
    rig.guest(front, f"unix:{socket_path}")
    assert client.fetch("/page").status == 502

    ip("link", "add", "host", "type", "veth", "peer", "name", "guest", "netns", str(guest.pid))
    for prefix, device, address in (
        ([], "host", "10.9.0.1/24"),
        (rig.prefix, "guest", "10.9.0.2/24"),
    ):
        subprocess.run([*prefix, "ip", "address", "add", address, "dev", device], check=True)
        subprocess.run([*prefix, "ip", "link", "set", device, "up"], check=True)
    assert connect.stdout.readline().startswith(b"listening on")
    assert client.fetch("/page").body == b"from the back guest"


SCENES = [
    both_families_and_a_second_address,
    ipv6_turned_off,
    a_small_mtu,
    a_name_that_moves,
    a_resolver_that_hangs,
    an_upstream_with_two_addresses,
    a_guest_calls_memcached_over_the_one_path_that_it_has,
]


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
