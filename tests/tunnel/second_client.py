"""A client written from docs/protocol.md, on an independent Noise library."""

import socket
import struct
from contextlib import contextmanager

from cryptography.hazmat.primitives.ciphers.aead import AESGCM, ChaCha20Poly1305
from noise.connection import NoiseConnection

from evenwire.observer import split_endpoint
from tests.tunnel.rig import CELL, PATIENCE_S, ROOM, name_hash, stamped

KNOCK, WELCOME, DATA, ACK = 1, 2, 3, 4
FIELDS = struct.Struct("<IIIIHBx")
WINDOW = 50
TRAILER = 24
SUITES = [("AESGCM", AESGCM), ("ChaChaPoly", ChaCha20Poly1305)]


def header(kind, counter, index):
    return bytes([kind, 2]) + counter.to_bytes(6, "little") + struct.pack("<I", index)


def write_knock(key_id, key, suite=0):
    prologue = header(KNOCK, suite, 0) + key_id
    noise = NoiseConnection.from_name(f"Noise_NXpsk0_25519_{SUITES[suite][0]}_SHA256".encode())
    noise.set_as_initiator()
    noise.set_psks(key)
    noise.set_prologue(prologue)
    noise.start_handshake()
    payload = struct.pack("<II", WINDOW, 0).ljust(CELL - len(prologue) - 48 - TRAILER, b"\0")
    return noise, prologue + noise.write_message(payload) + bytes(TRAILER)


class SecondClient:
    def __init__(self, sock, key_id, key, suite=0, stamp_key=None):
        """With `stamp_key`, it is its own gateway."""
        self.sock, self.counter, self.cipher = sock, 0, SUITES[suite][1]
        noise, knock = write_knock(key_id, key, suite)
        sock.send(stamped(knock, stamp_key) if stamp_key else knock)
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

    def ping(self):
        self.send(DATA, FIELDS.pack(0, 0, 1, 0, 0, 0), CELL)

    def rekey(self):
        self.counter = 1 << 22
        self.sealing = self.cipher(
            self.sealing.encrypt(bytes(4) + b"\xff" * 8, bytes(32), None)[:32]
        )

    def call(self, exchange, name, request, *, first=None, has_body=False):
        hashes = (name_hash(each.decode()) for each in (first or name, name))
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
def socket_to(endpoint):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        sock.settimeout(PATIENCE_S)
        sock.connect(split_endpoint(endpoint))
        yield sock


@contextmanager
def second_client(rig, service, suite=0):
    with socket_to(rig.endpoint) as sock:
        yield SecondClient(sock, *service.keys[0], suite)
