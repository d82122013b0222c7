"""The two ends of a gateway: readers, and a host that shows a test what reaches it."""

import json
import socket
import ssl
import struct
from collections import deque
from contextlib import ExitStack

import httpx
import pytest
from websockets.client import ClientProtocol
from websockets.exceptions import ConnectionClosed
from websockets.frames import Frame, Opcode
from websockets.sync.client import connect
from websockets.uri import parse_uri

from evenwire.observer import split_endpoint
from tests.support.servers import PATIENCE_S
from tests.tunnel.rig import CELL
from tests.tunnel.second_client import SecondClient

KNOCK, WELCOME, DATA, ACK = 1, 2, 3, 4


def datagram(kind, key_id=b"", pin=b"", size=None):
    size = size or (128 if kind == ACK else CELL)
    start = bytes([kind, 2]) + bytes(10) + key_id
    return start.ljust(size - 24, b"\0") + pin[:8].ljust(24, b"\0")


def parcel_of(datagrams):
    return b"".join(struct.pack("<H", len(each)) + each for each in datagrams)


def dial(endpoint, source="127.0.0.1"):
    return socket.create_connection(split_endpoint(endpoint), PATIENCE_S, (source, 0))


def request(gateway, name, target="/", method="GET", source="127.0.0.1", **headers):
    """Ask over plain HTTP, with the target exactly as it is given."""
    transport = httpx.HTTPTransport(local_address=source, verify=False)
    with httpx.Client(transport=transport, trust_env=False, timeout=PATIENCE_S) as client:
        return client.request(
            method,
            f"http://{gateway.http}",
            headers={"Host": name, **headers},
            extensions={"target": target.encode()},
        )


class Reader(ExitStack):
    """A WebSocket that sends and receives datagrams. With `trust`, it is under TLS."""

    def __init__(
        self, gateway, name="localhost", source="127.0.0.1", is_browser=True, trust=None, first=b""
    ):
        super().__init__()
        secure, trust = ("s", without_tickets(trust)) if trust else ("", None)
        sock = self.enter_context(dial(gateway.https if trust else gateway.http, source))
        sock.sendall(first)
        origin = f"http{secure}://{name}" if is_browser else None
        url = f"ws{secure}://{name}/.evenwire/cells"
        self.socket = self.enter_context(
            connect(url, sock=sock, ssl=trust, origin=origin, proxy=None, max_queue=None)
        )
        self._datagrams, self._exchanges = deque(), 0

    def greeted(self):
        self.hello = json.loads(self.socket.recv(PATIENCE_S))
        return self

    def send(self, *datagrams):
        self.socket.send(parcel_of(datagrams))

    def recv(self, _most=None):
        if not self._datagrams:
            parcel = self.socket.recv(PATIENCE_S)
            while parcel:
                end = 2 + int.from_bytes(parcel[:2], "little")
                self._datagrams.append(parcel[2:end])
                parcel = parcel[end:]
        return self._datagrams.popleft()

    def tunnel(self):
        """Make a tunnel with the public key, as a browser does."""
        self.greeted()
        keys = (bytes.fromhex(self.hello[name]) for name in ("key_id", "key"))
        self.client = SecondClient(self, *keys, suite=1)
        assert self.client.service_key.hex() == self.hello["service_key"]
        return self

    def fetch(self, name):
        """Return the number of cells, and the body."""
        self._exchanges += 1
        head = f"GET /{name} HTTP/1.0\r\n\r\n".encode()
        cells, response = self.client.call(self._exchanges, name.encode(), head)
        return cells, response.partition(b"\r\n\r\n")[2]

    def close_code(self):
        with pytest.raises(ConnectionClosed) as closed:  # noqa: PT012
            while True:
                self.socket.recv(PATIENCE_S)
        return closed.value.rcvd.code


def refusal(gateway, *args, **options):
    """The code with which a WebSocket is closed before it has been told anything."""
    with Reader(gateway, *args, **options) as reader, pytest.raises(ConnectionClosed) as closed:
        reader.greeted()
    return closed.value.rcvd.code


def refusal_after_sending(gateway, name, *datagrams):
    """The same for a browser whose message and farewell are on their way before it is refused."""
    client = ClientProtocol(parse_uri(f"ws://{name}/.evenwire/cells"), origin=f"http://{name}")
    client.send_request(client.connect())
    frames = Frame(Opcode.BINARY, parcel_of(datagrams)), Frame(Opcode.CLOSE, b"")
    with dial(gateway.http) as sock, sock.makefile("rb") as answer:
        sock.sendall(b"".join([*client.data_to_send(), *(f.serialize(mask=True) for f in frames)]))
        client.receive_data(answer.read())
    return client.close_rcvd and client.close_rcvd.code


class Port(socket.socket):
    """A UDP socket on loopback, which plays a host or a reader."""

    def __init__(self):
        super().__init__(type=socket.SOCK_DGRAM)
        self.settimeout(PATIENCE_S)
        self.bind(("127.0.0.1", 0))
        self.endpoint = "{}:{}".format(*self.getsockname())

    def hear(self):
        heard, self.peer = self.recvfrom(65535)
        return heard

    def answer(self, *datagrams):
        for each in datagrams:
            self.sendto(each, self.peer)

    def is_empty(self):
        """Loopback keeps order, so anything that was sent before this mark comes before it."""
        self.sendto(b"mark", self.getsockname())
        return self.recv(65535) == b"mark"


def certificate_of(gateway, name, trust):
    with dial(gateway.https) as sock, trust.wrap_socket(sock, server_hostname=name) as secure:
        return secure.getpeercert()


def trusting(**where):
    return ssl.create_default_context(**where)


def without_tickets(trust):
    """A Reader's two threads share one TLS socket, and can stall on a ticket of TLS 1.3."""
    roots = b"".join(trust.get_ca_certs(binary_form=True))
    older = trusting(cadata=roots)
    older.maximum_version = ssl.TLSVersion.TLSv1_2
    return older
