"""Guest drivers. Each knows one way to run a guest and to share a ring with it."""

from collections.abc import Collection
from typing import Protocol

from evenwire_host.protocol import Instance


class Guest(Protocol):
    @property
    def ring_fd(self) -> int:
        """The ring that this guest maps. It stays the same when HyPace restarts."""

    def running(self) -> bool: ...

    def stop(self) -> None:
        """End the guest if it runs, and free its ring."""


class Driver(Protocol):
    @property
    def images(self) -> Collection[str]:
        """The names that instances may ask this driver for."""

    def start(self, instance: Instance) -> Guest:
        """Start a guest, or raise HostError or OSError."""
