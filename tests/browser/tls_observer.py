"""A TCP relay that notes each TLS record, whose length anyone on the path can read."""

import socket
import time
from collections import defaultdict
from contextlib import suppress

from evenwire.observer import Packet, StreamObserver
from tests.support.ports import free_port

_HEADER_BYTES = 5
_ENCRYPTED = 23


class TlsObserver(StreamObserver):
    """Each has a port of its own, so to a browser it is an origin that it has never seen.

    Its packets are the encrypted records. `connections` has them again, by the browser's socket.
    """

    def __init__(self, port):
        self.port = free_port()
        super().__init__(f"127.0.0.1:{port}", self.port)
        self.connections = defaultdict(list)
        self._unread = defaultdict(bytes)

    def _forward(self, source, sink, direction):
        # Nagle's algorithm would blur the times that an attacker gets to see.
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(ConnectionError):
            if chunk := source.recv(1 << 16):
                for size in self._encrypted_sizes(source, chunk):
                    self._record(packet := Packet(time.time_ns(), direction, size))
                    self.connections[source if direction == "in" else sink].append(packet)
                sink.sendall(chunk)
                return
        for each in (source, sink):
            self._selector.unregister(each)
            each.close()

    def _encrypted_sizes(self, source, chunk):
        unread = self._unread[source] + chunk
        while len(unread) >= _HEADER_BYTES + (size := int.from_bytes(unread[3:_HEADER_BYTES])):
            if unread[0] == _ENCRYPTED:
                yield size
            unread = unread[_HEADER_BYTES + size :]
        self._unread[source] = unread
