"""A client written from docs/protocol.md, on an independent Noise library, talks to HyPace."""

import hashlib
import socket
import struct
from contextlib import contextmanager

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from noise.connection import NoiseConnection

from evenwire.observer import split_endpoint
from tests.tunnel.rig import CELL, PATIENCE_S, ROOM, Site, database, schedule

KNOCK, WELCOME, DATA, ACK = 1, 2, 3, 4
FIELDS = struct.Struct("<IIIIHBx")
WINDOW = 50
TRAILER = 24
SUITES = [("AESGCM", AESGCM), ("ChaChaPoly", ChaCha20Poly1305)]


def header(kind, counter, index):
    return bytes([kind, 2]) + counter.to_bytes(6, "little") + struct.pack("<I", index)


class SecondClient:
    def __init__(self, sock, key_id, key, suite):
        self.sock, self.counter = sock, 0
        cipher_name, self.cipher = SUITES[suite]
        prologue = header(KNOCK, suite, 0) + key_id
        noise = NoiseConnection.from_name(f"Noise_NXpsk0_25519_{cipher_name}_SHA256".encode())
        noise.set_as_initiator()
        noise.set_psks(key)
        noise.set_prologue(prologue)
        noise.start_handshake()
        payload = struct.pack("<II", WINDOW, 0).ljust(CELL - len(prologue) - 48 - TRAILER, b"\0")
        sock.send(prologue + noise.write_message(payload) + bytes(TRAILER))
        welcome = sock.recv(65535)
        assert (len(welcome), welcome[:12]) == (CELL, header(WELCOME, 0, 0))
        handshake = noise.noise_protocol.handshake_state
        terms = noise.read_message(welcome[12:])
        self.service_key = handshake.rs.public_bytes
        self.index, resumed, mode, _, self.request_bytes = struct.unpack_from("<IBBxxII", terms)
        assert (resumed, mode) == (0, 0)
        self.has_pages, self.view_bytes, self.digest = (
            terms[6],
            *struct.unpack_from("<II", terms, 96),
        )
        self.query_keys = terms[104:][:512].rstrip(b"\0")
        self.sealing = self.cipher(noise.noise_protocol.cipher_state_encrypt.k)
        self.opening = self.cipher(noise.noise_protocol.cipher_state_decrypt.k)

    def send(self, kind, body, size):
        nonce = header(kind, self.counter, self.index)
        self.counter += 1
        self.sock.send(nonce + self.sealing.encrypt(nonce, body.ljust(size - 28, b"\0"), None))

    def rekey(self):
        self.counter = 1 << 22
        self.sealing = self.cipher(
            self.sealing.encrypt(bytes(4) + b"\xff" * 8, bytes(32), None)[:32]
        )

    def call(self, exchange, name, request, *, first=None, has_body=False):
        hashes = (hashlib.sha256(each).digest()[:12] for each in (first or name, name))
        message = b"".join(hashes) + request
        room = self.view_bytes if self.has_pages and not has_body else self.request_bytes
        total = -(-(room + 24) // ROOM)
        for number in range(total):
            offset = min(number * ROOM, len(message))
            part = message[offset : offset + ROOM]
            self.send(DATA, FIELDS.pack(exchange, number, total, offset, len(part), 0) + part, CELL)
        return self._response(exchange)

    def _response(self, exchange):
        parts, total = {}, None
        while len(parts) != total:
            datagram = self.sock.recv(65535)
            body = self.opening.decrypt(datagram[:12], datagram[12:], None)
            if datagram[0] == ACK:
                continue
            counter = int.from_bytes(datagram[2:8], "little")
            self.send(ACK, struct.pack("<QIIQBBxxII", counter, 0, WINDOW, 0, 0, 1, 0, 1), 128)
            its_exchange, number, its_total, _, length, verdict = FIELDS.unpack_from(body)
            assert verdict == 0
            assert not any(body[FIELDS.size + length :])
            if its_exchange == exchange:
                parts[number], total = body[FIELDS.size :][:length], its_total
        message = b"".join(parts[number] for number in range(total))
        self.digest_in_force = int.from_bytes(message[12:16], "little")
        return total, message[16:]


@contextmanager
def second_client(rig, service, suite=0):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        sock.settimeout(PATIENCE_S)
        sock.connect(split_endpoint(rig.endpoint))
        yield SecondClient(sock, *service.keys[0], suite)


@pytest.mark.parametrize("suite", [0, 1])
def test_a_second_client_fetches_before_and_after_a_rekey(rig, site, suite):
    service = rig.service(database([schedule(3), schedule(55)], {"large": 2}), rig.nginx(site))
    identity = X25519PrivateKey.generate()
    rig.control.set_identity(service.name, identity.private_bytes_raw())
    with second_client(rig, service, suite) as client:
        assert client.service_key == identity.public_key().public_bytes_raw()
        assert (client.has_pages, client.digest, client.query_keys) == (0, 0, b"")
        for exchange in (1, 2):
            total, response = client.call(exchange, b"large", b"GET /large HTTP/1.0\r\n\r\n")
            assert total == 55
            assert response.endswith((site / "large").read_bytes())
            client.rekey()


def test_a_second_client_reads_a_site_and_sees_its_terms_change(rig, site):
    pages = Site({"docs": ""}, ["/small"], ["do", "id"], shell_sid=3, form_sid=4, form_bytes=20_000)
    schedules = [schedule(cells, 500) for cells in (3, 4, 5, 6)]
    service = rig.service(database(schedules, {"docs": 2}, site=pages), rig.nginx(site))

    def ask(exchange, method, target, view, name, **options):
        head = f"{method} {target} HTTP/1.1\r\nHost: a\r\nEvenwire: {view} {exchange:032}\r\n\r\n"
        total, response = client.call(exchange, name, head.encode(), **options)
        return total, response[:8], client.digest_in_force == client.digest

    with second_client(rig, service) as client:
        terms = client.view_bytes, client.request_bytes, client.query_keys
        assert terms == (2344, 20_000, b"do,id")
        assert ask(1, "GET", "/docs/", "page", b"docs") == (4, b"EVWBNDL1", True)
        assert ask(2, "GET", "/", "shell", b"\0shell") == (5, b"EVWBNDL1", True)
        pages.keys = ["id"]
        rig.swap(service, database(schedules, {"docs": 2}, site=pages))
        form = ask(3, "POST", "/docs/", "page", b"docs", first=b"\0form", has_body=True)
        assert form == (6, b"EVWBNDL1", False)
