"""Ports for programs that are told where to listen, or that start again at the same address."""

import socket
from contextlib import ExitStack, suppress

# Linux chooses ports from 32768 up, so it never gives one of these to some other socket.
_PORTS = range(20_000, 32_768)
_claims = ExitStack()


def free_port() -> int:
    """Return a port that no other caller gets, in any test process, while this process lives."""
    for port in _PORTS:
        with suppress(OSError), socket.socket(socket.AF_UNIX) as claim:
            claim.bind(f"\0evenwire-test-port-{port}")
            for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                with socket.socket(type=kind) as probe:
                    probe.bind(("127.0.0.1", port))
            _claims.enter_context(claim.dup())
            return port
    raise AssertionError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free.")
