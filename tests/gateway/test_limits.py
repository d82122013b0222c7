"""One address cannot take what other readers need."""

import socket

import httpx
import pytest

from tests.gateway.ends import DATA, KNOCK, datagram, dial, refusal, request
from tests.support.servers import wait_until

CELL = datagram(DATA)


def test_sockets_are_limited_for_each_address_and_in_all(stage):
    gateway = stage.start("--address-sockets=2", "--sockets=3")
    first, _ = stage.reader(), stage.reader()
    assert refusal(gateway) == 4003
    stage.reader(source="127.0.0.2")
    assert refusal(gateway, source="127.0.0.3") == 1013
    first.close()
    assert stage.reader().hello["cell_size"] == 1232


def test_new_connections_are_limited_for_each_address(stage):
    gateway = stage.start("--address-connects=0.001")
    assert request(gateway, "localhost").status_code == 200
    with pytest.raises(httpx.TransportError):
        request(gateway, "localhost")
    assert request(gateway, "localhost", source="127.0.0.2").status_code == 200
    assert gateway.metric("refused_connections_total") == 1


def test_knocks_are_limited_across_an_addresses_sockets(stage):
    gateway = stage.start("--address-knocks=0.001")
    stage.welcomed()
    stage.reader().send(*[datagram(KNOCK, stage.key_id)] * 5)
    wait_until(lambda: gateway.metric("dropped_datagrams_total", cause="rate") == 5, "the drops")
    assert stage.host.is_empty()
    stage.welcomed(source="127.0.0.2")


def test_an_address_spends_only_its_share_and_all_spend_only_the_budget(stage):
    def spend_a_share(source):
        """The knock and its welcome are two of the share's ten cells."""
        reader = stage.welcomed(source=source)
        stage.host.answer(*[CELL] * 7)
        assert [reader.recv() for _ in range(7)] == [CELL] * 7
        stage.host.answer(CELL)
        return reader.close_code()

    gateway = stage.start("--address-share-percent=50", daily_bytes=20 * len(CELL))
    assert spend_a_share("127.0.0.2") == refusal(gateway, source="127.0.0.2") == 4003
    assert spend_a_share("127.0.0.3") == refusal(gateway, source="127.0.0.4") == 4002

    program = stage.reader(is_browser=False)
    program.send(datagram(KNOCK, stage.key_id))
    assert program.close_code() == 4002
    assert stage.host.is_empty()
    stage.welcomed(b"a key of its own", is_browser=False, source="127.0.0.2")


def test_a_reader_that_stops_reading_is_closed(stage):
    def is_closed():
        stage.host.answer(*[CELL] * 2000)
        return gateway.metric("ended_flows_total", cause="stalled")

    gateway = stage.start("--stall=300ms")
    reader = stage.welcomed()
    with reader.socket.protocol_mutex:
        wait_until(is_closed, "the gateway to give up")
    reader.socket.socket.shutdown(socket.SHUT_RDWR)


def test_an_idle_socket_is_closed(stage):
    stage.start("--idle=1ms")
    assert stage.reader().close_code() == 1000


def test_only_a_balancer_may_say_whom_a_connection_is_from(stage):
    def claiming(address):
        return f"PROXY TCP4 {address} 127.0.0.1 1000 80\r\n".encode()

    gateway = stage.start("--address-sockets=1", "--proxy-protocol-from=127.0.0.2/32")
    for address in ("127.0.0.8", "127.0.0.9"):
        stage.reader(source="127.0.0.2", first=claiming(address))
    assert refusal(gateway, source="127.0.0.9") == 4003
    with dial(gateway.http, "127.0.0.3") as stranger:
        stranger.sendall(claiming("127.0.0.7") + b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert stranger.recv(12) == b"HTTP/1.1 400"
