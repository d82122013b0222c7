"""The unshaped peer: wireguard-go between two network namespaces, measured with iperf3."""

import json
import os
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from evenwire_host.core import programs

MODULE = "golang.zx2c4.com/wireguard@v0.0.0-20261024220952-b3bc704ef0ee"
_SOCKETS = Path("/var/run/wireguard")


def install(folder: Path) -> Path:
    subprocess.run(["go", "install", MODULE], check=True, env={**os.environ, "GOBIN": str(folder)})
    return folder / "wireguard"


def gbps(program: Path, seconds: int) -> float:
    """Needs root, for the namespaces and the TUN devices."""
    names = [f"ewb{os.getpid()}{side}" for side in "ab"]
    keys = [X25519PrivateKey.generate() for _ in names]
    with ExitStack() as stack:
        for name in names:
            _ip(f"netns add {name}")
            stack.callback(_ip, f"netns delete {name}")
        _ip(f"-n {names[0]} link add wire type veth peer name wire netns {names[1]}")
        for side, name in enumerate(names):
            _start(stack, name, str(program), "-f", name)
            _configure(name, side, keys[side], keys[1 - side])
        _start(stack, names[1], "iperf3", "-s", "-B", "10.2.0.2")
        time.sleep(0.5)
        client = f"ip netns exec {names[0]} iperf3 -J -O 1 -t {seconds} -c 10.2.0.2"
        report = json.loads(subprocess.check_output(client.split()))
    return float(report["end"]["sum_received"]["bits_per_second"]) / 1e9


def _ip(command: str) -> None:
    subprocess.run(["ip", *command.split()], check=True)


def _start(stack: ExitStack, namespace: str, *command: str) -> None:
    process = programs.spawn(
        ["ip", "netns", "exec", namespace, *command], stderr=subprocess.DEVNULL
    )
    stack.callback(programs.stop, process)


def _configure(name: str, side: int, own: X25519PrivateKey, other: X25519PrivateKey) -> None:
    settings = (
        f"set=1\nprivate_key={own.private_bytes_raw().hex()}\nlisten_port=51820\n"
        f"public_key={other.public_key().public_bytes_raw().hex()}\n"
        f"endpoint=10.1.0.{2 - side}:51820\nallowed_ip=10.2.0.0/24\n\n"
    )
    with socket.socket(socket.AF_UNIX) as control:
        deadline = time.monotonic() + 10
        while control.connect_ex(str(_SOCKETS / f"{name}.sock")) and time.monotonic() < deadline:
            time.sleep(0.05)
        control.sendall(settings.encode())
        control.recv(100)
    for device, network in (("wire", 1), (name, 2)):
        _ip(f"-n {name} address add 10.{network}.0.{side + 1}/24 dev {device}")
        _ip(f"-n {name} link set {device} up")
