"""A client's namespace at the end of a veth pair, and wireguard-go across that pair."""

import os
import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from bench.mirror import ip
from evenwire_host.core import programs
from tests.tunnel.rig import eventually

MODULE = "golang.zx2c4.com/wireguard@v0.0.0-20261024220952-b3bc704ef0ee"
WIRE_ADDRESS, INNER_ADDRESS = "10.1.0.1", "10.2.0.1"
"""This namespace's addresses, on the pair and inside WireGuard."""

_SOCKETS = Path("/var/run/wireguard")


def install(folder: Path) -> Path:
    if not (folder / "wireguard").exists():
        environment = {**os.environ, "GOBIN": str(folder)}
        subprocess.run(["go", "install", MODULE], check=True, env=environment)
    return folder / "wireguard"


@contextmanager
def client_namespace() -> Iterator[list[str]]:
    """Yields the words that run a command there."""
    name = f"ewb{os.getpid()}"
    ip(f"netns add {name}")
    try:
        ip(f"link add wire type veth peer name wire netns {name}")
        prefix = ["ip", "netns", "exec", name]
        for side, words in enumerate(([], prefix)):
            _bring_up(words, "wire", f"10.1.0.{side + 1}")
        _bring_up(prefix, "lo", "127.0.0.2")
        yield prefix
        ip("link delete wire")
    finally:
        ip(f"netns delete {name}")


@contextmanager
def tunnel(program: Path, client: list[str]) -> Iterator[None]:
    keys = [X25519PrivateKey.generate() for _ in range(2)]
    with ExitStack() as stack:
        for side, words in enumerate(([], client)):
            name = f"ewb{os.getpid()}-{side}"
            process = programs.spawn([*words, str(program), "-f", name], stderr=subprocess.DEVNULL)
            stack.callback(programs.stop, process)
            _configure(name, side, keys[side], keys[1 - side])
            _bring_up(words, name, f"10.2.0.{side + 1}")
        yield


def _bring_up(prefix: list[str], device: str, address: str) -> None:
    for command in (f"address add {address}/24 dev {device}", f"link set {device} up"):
        subprocess.run([*prefix, "ip", *command.split()], check=True)


def _configure(name: str, side: int, own: X25519PrivateKey, other: X25519PrivateKey) -> None:
    settings = (
        f"set=1\nprivate_key={own.private_bytes_raw().hex()}\nlisten_port=51820\n"
        f"public_key={other.public_key().public_bytes_raw().hex()}\n"
        f"endpoint=10.1.0.{2 - side}:51820\nallowed_ip=10.2.0.0/24\n\n"
    )
    with socket.socket(socket.AF_UNIX) as control:
        eventually(lambda: not control.connect_ex(str(_SOCKETS / f"{name}.sock")), "wireguard-go")
        control.sendall(settings.encode())
        control.recv(100)
