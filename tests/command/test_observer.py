"""The observers pass everything on, and count exactly what they pass."""

import socket

from evenwire.observer import Observer, StreamObserver, split_endpoint


def udp_socket():
    sock = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    sock.bind(("127.0.0.1", 0))
    sock.settimeout(10)
    return sock


def address(sock):
    return "{}:{}".format(*sock.getsockname())


def test_each_client_gets_its_own_answers_and_every_datagram_is_recorded():
    with (
        udp_socket() as host,
        udp_socket() as first,
        udp_socket() as second,
        Observer(address(host)) as observer,
    ):
        for client, size in ((first, 100), (second, 1232)):
            client.sendto(bytes(size), split_endpoint(observer.endpoint))
            datagram, sender = host.recvfrom(9000)
            host.sendto(datagram * 2, sender)
            assert len(client.recv(9000)) == 2 * size
        packets = observer.take()
        assert observer.take() == []
    seen = [(packet.direction, packet.size) for packet in packets]
    assert seen == [("in", 100), ("out", 200), ("in", 1232), ("out", 2464)]


def test_a_stream_is_counted_in_each_direction():
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        StreamObserver(address(server)) as observer,
        socket.create_connection(split_endpoint(observer.endpoint)) as client,
    ):
        client.sendall(b"hello")
        with server.accept()[0] as accepted:
            accepted.sendall(accepted.recv(5) * 9000)
        assert client.makefile("rb").read() == b"hello" * 9000
        packets = observer.take()
    totals = {way: sum(p.size for p in packets if p.direction == way) for way in ("in", "out")}
    assert totals == {"in": 5, "out": 45000}
