"""What the agent tells systemd. Outside a unit of `Type=notify`, these calls do nothing."""

import os
import socket


def notify_ready() -> None:
    """The agent is shaping. `systemctl start` waits for this."""
    _notify(b"READY=1")


def notify_alive() -> None:
    """systemd restarts an agent that has not said this for the unit's `WatchdogSec`."""
    _notify(b"WATCHDOG=1")


def _notify(message: bytes) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.sendto(message, "\0" + address[1:] if address[0] == "@" else address)
