"""Tells systemd that the agent is shaping, so that `systemctl start` waits until then."""

import os
import socket


def notify_ready() -> None:
    """Does nothing outside a unit of `Type=notify`."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(b"READY=1", "\0" + address[1:] if address[0] == "@" else address)
