"""A client written from docs/protocol.md, on an independent Noise library, talks to HyPace."""

import hashlib
import socket
import struct

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from noise.connection import NoiseConnection

from evenwire.observer import split_endpoint
from tests.tunnel.rig import CELL, PATIENCE_S, ROOM, database, schedule

KNOCK, WELCOME, DATA, ACK = 1, 2, 3, 4
FIELDS = struct.Struct("<IIIIHBx")
WINDOW = 50


def header(kind, counter, index):
    return bytes([kind, 1]) + counter.to_bytes(6, "little") + struct.pack("<I", index)


class SecondClient:
    def __init__(self, sock, key_id, key):
        self.sock, self.counter = sock, 0
        prologue = header(KNOCK, 0, 0) + key_id
        noise = NoiseConnection.from_name(b"Noise_NNpsk0_25519_AESGCM_SHA256")
        noise.set_as_initiator()
        noise.set_psks(key)
        noise.set_prologue(prologue)
        noise.start_handshake()
        payload = struct.pack("<II", WINDOW, 0).ljust(CELL - len(prologue) - 48, b"\0")
        sock.send(prologue + noise.write_message(payload))
        welcome = sock.recv(65535)
        assert (len(welcome), welcome[:12]) == (CELL, header(WELCOME, 0, 0))
        terms = noise.read_message(welcome[12:])
        self.index, resumed, mode, _, self.request_bytes = struct.unpack_from("<IBBxxII", terms)
        assert (resumed, mode) == (0, 0)
        self.sealing = AESGCM(noise.noise_protocol.cipher_state_encrypt.k)
        self.opening = AESGCM(noise.noise_protocol.cipher_state_decrypt.k)

    def send(self, kind, body, size):
        nonce = header(kind, self.counter, self.index)
        self.counter += 1
        self.sock.send(nonce + self.sealing.encrypt(nonce, body.ljust(size - 28, b"\0"), None))

    def rekey(self):
        self.counter = 1 << 22
        self.sealing = AESGCM(self.sealing.encrypt(bytes(4) + b"\xff" * 8, bytes(32), None)[:32])

    def call(self, exchange, name, request):
        message = hashlib.sha256(name).digest()[:12] * 2 + request
        total = -(-(self.request_bytes + 24) // ROOM)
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
        return total, b"".join(parts[number] for number in range(total))[16:]


def test_a_second_client_fetches_before_and_after_a_rekey(rig, site):
    service = rig.service(database([schedule(3), schedule(55)], {"large": 2}), rig.nginx(site))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sock:
        sock.settimeout(PATIENCE_S)
        sock.connect(split_endpoint(rig.endpoint))
        client = SecondClient(sock, *service.keys[0])
        for exchange in (1, 2):
            total, response = client.call(exchange, b"large", b"GET /large HTTP/1.0\r\n\r\n")
            assert total == 55
            assert response.endswith((site / "large").read_bytes())
            client.rekey()
