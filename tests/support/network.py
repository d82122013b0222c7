"""A network that leads nowhere."""

import ctypes
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_CLONE_NEWNET = 0x40000000


@contextmanager
def private_network(bridge: str, address: str) -> Iterator[None]:
    """Move this thread, and all that it starts, to a namespace with loopback and one bridge."""
    libc = ctypes.CDLL(None)
    with Path("/proc/thread-self/ns/net").open() as home:
        assert libc.unshare(_CLONE_NEWNET) == 0, "A network namespace needs root."
        try:
            for words in (
                "link set lo up",
                # Without an address of its own, a bridge would change it as ports come and go.
                f"link add {bridge} address 02:00:00:00:00:01 up type bridge",
                f"address add {address}/24 dev {bridge}",
            ):
                subprocess.run(["ip", *words.split()], check=True)
            yield
        finally:
            assert libc.setns(home.fileno(), _CLONE_NEWNET) == 0
