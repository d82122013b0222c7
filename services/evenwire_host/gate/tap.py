"""The outer end of a gated guest's network interface."""

import fcntl
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager

from evenwire_host import programs

_TUNSETIFF = 0x400454CA
_IFF_TAP, _IFF_NO_PI = 0x2, 0x1000


@contextmanager
def tap_on(bridge: str | None) -> Iterator[int | None]:
    """A new port of the bridge. It lasts while a child holds the descriptor."""
    if bridge is None:
        yield None
        return
    fd = os.open("/dev/net/tun", os.O_RDWR)
    try:
        request = struct.pack("16sH22x", b"gate%d", _IFF_TAP | _IFF_NO_PI)
        name = fcntl.ioctl(fd, _TUNSETIFF, request)[:16].rstrip(b"\0").decode()
        programs.run(["ip", "link", "set", "dev", name, "master", bridge, "up"])
        yield fd
    finally:
        os.close(fd)
