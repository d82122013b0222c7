"""A reader with no thread of its own, so that one process can hold ten thousand."""

import json
import socket
import ssl
import struct
from collections import deque
from contextlib import ExitStack

from websockets.client import ClientProtocol
from websockets.frames import Frame
from websockets.uri import parse_uri

from tests.gateway.ends import dial
from tests.tunnel.second_client import ACK, SecondClient

_ANSWER_S = 5


class IdleReader(ExitStack):
    """It makes a tunnel with the public key, and pings once so that the tunnel is live."""

    def __init__(self, endpoint: str, source: str, trust: ssl.SSLContext) -> None:
        super().__init__()
        plain = dial(endpoint, source)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream = self.enter_context(trust.wrap_socket(plain, server_hostname="localhost"))
        self._protocol = ClientProtocol(parse_uri("wss://localhost/.evenwire/cells"))
        self._messages: deque[bytes] = deque()
        self._protocol.send_request(self._protocol.connect())
        self._flush()
        hello = json.loads(self._message())
        self._stream.settimeout(_ANSWER_S)
        self._client = self._knock(*map(bytes.fromhex, (hello["key_id"], hello["key"])))
        self._client.ping()

    def _knock(self, key_id: bytes, key: bytes) -> SecondClient:
        """HyPace drops the rare knock for which it draws the index of another tunnel."""
        try:
            return SecondClient(self, key_id, key)
        except TimeoutError:
            return SecondClient(self, key_id, key)

    def is_answered(self) -> bool:
        """Whether a second ping is acknowledged, as the first was."""
        self._client.ping()
        try:
            return self.recv()[0] == self.recv()[0] == ACK
        except TimeoutError:
            return False

    def send(self, datagram: bytes) -> None:
        self._protocol.send_binary(struct.pack("<H", len(datagram)) + datagram)
        self._flush()

    def recv(self, _most: int = 0) -> bytes:
        """The host's datagrams come far apart, so each parcel holds one."""
        return self._message()[2:]

    def _flush(self) -> None:
        self._stream.sendall(b"".join(self._protocol.data_to_send()))

    def _message(self) -> bytes:
        while not self._messages:
            received = self._stream.recv(4096)
            if not received:
                raise ConnectionError(f"The gateway closed a socket: {self._protocol.close_rcvd}")
            self._protocol.receive_data(received)
            events = self._protocol.events_received()
            self._messages += [bytes(each.data) for each in events if isinstance(each, Frame)]
        return self._messages.popleft()
