"""A UDP relay that drops, reorders and duplicates, and can change its port like a NAT."""

import random
import select
import socket
import threading
from contextlib import suppress

from evenwire.observer import split_endpoint


def udp_socket():
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sock.bind(("127.0.0.1", 0))
    return sock


class Meddler:
    def __init__(self, target, odds=0.0, mtu=65535):
        self.odds, self.mtu = odds, mtu
        self.from_client = []
        self._target = split_endpoint(target)
        self._front, self._backs = udp_socket(), [udp_socket()]
        self._random = random.Random(1)
        self._held = []
        self._client = self._killed = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)
        self.endpoint = "{}:{}".format(*self._front.getsockname())

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        for sock in (self._front, *self._backs):
            sock.close()

    def rebind(self):
        self._backs.append(udp_socket())

    def kill_flow(self):
        """Drop all that the client's present port sends or is sent, for good."""
        self._killed = self._client

    def _run(self):
        while not self._stopping.is_set():
            back = self._backs[-1]
            for sock in select.select([self._front, back], [], [], 0.01)[0]:
                datagram, sender = sock.recvfrom(65535)
                if self._killed and self._killed == (
                    sender if sock is self._front else self._client
                ):
                    continue
                if sock is self._front:
                    self._client = sender
                    self.from_client.append(datagram)
                    self._carry(back, datagram, self._target)
                else:
                    self._carry(self._front, datagram, self._client)

    def _carry(self, sock, datagram, address):
        dropped, held, doubled = (self._random.random() < self.odds for _ in range(3))
        if dropped or len(datagram) > self.mtu:
            return
        self._held += [(sock, datagram, address)] * (1 + doubled)
        while self._held and not held:
            sock, datagram, address = self._held.pop()
            with suppress(OSError):
                sock.sendto(datagram, address)
