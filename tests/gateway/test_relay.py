"""What passes through a gateway, and to whom."""

import hmac
import signal

import pytest

from evenwire.observer import split_endpoint
from tests.gateway.ends import (
    ACK,
    DATA,
    KNOCK,
    WELCOME,
    Port,
    datagram,
    dial,
    refusal,
    refusal_after_sending,
)
from tests.support.servers import wait_until

OWN_KEY = b"a key of its own"


def await_dropped(gateway, cause, count):
    def dropped():
        return gateway.metric("dropped_datagrams_total", cause=cause)

    wait_until(lambda: dropped() >= count, f"{count} drops as {cause}")
    assert dropped() == count


@pytest.fixture
def udp_reader(stage):
    with Port() as port:
        port.connect(split_endpoint(stage.start().udp))
        yield port


def test_only_a_public_knock_is_stamped_and_its_tag_follows_the_address(stage):
    def relayed(source, key_id):
        stage.reader(source=source).send(datagram(KNOCK, key_id, pin=b"the reader's"))
        return stage.host.hear()

    stage.start()
    first, again, other = (relayed(f"127.0.0.{n}", stage.key_id) for n in (2, 2, 3))
    assert first[:-24] == datagram(KNOCK, stage.key_id)[:-24]
    assert first[-16:] == hmac.digest(stage.stamp_key, first[:-16], "sha256")[:16]
    assert first[-24:-16] == again[-24:-16] != other[-24:-16]
    assert relayed("127.0.0.2", OWN_KEY)[-24:] == first[-24:-16] + bytes(16)


def test_a_socket_reaches_only_the_hosts_of_its_name(stage):
    stage.start()
    stage.reader().send(datagram(KNOCK, OWN_KEY, pin=stage.closed_key))
    assert stage.host.hear()[0] == KNOCK
    assert stage.closed_host.is_empty()
    assert refusal(stage.gateway, "hostless.test") == refusal(stage.gateway, "other.test") == 4004


@pytest.mark.parametrize(
    ("name", "code"), [("other.test", 4004), ("hostless.test", 4004), ("closed.test", 4001)]
)
def test_a_knock_on_a_refused_socket_goes_nowhere_and_harms_no_other_reader(stage, name, code):
    stage.start()
    other = stage.welcomed()
    assert refusal_after_sending(stage.gateway, name, datagram(KNOCK, stage.key_id)) == code
    other.send(datagram(DATA))
    assert stage.host.hear() == datagram(DATA)
    assert stage.closed_host.is_empty()


def test_a_closed_service_stamps_no_knock(stage):
    stage.start()
    stage.reader("closed.test", is_browser=False).send(datagram(KNOCK, stage.key_id))
    assert stage.closed_host.hear()[-16:] == bytes(16)


def test_only_knocks_pass_before_a_welcome_and_only_exact_sizes_after(stage):
    stage.start()
    reader = stage.reader()
    reader.send(datagram(DATA), datagram(ACK), datagram(KNOCK, OWN_KEY))
    assert stage.host.hear()[0] == KNOCK
    stage.host.answer(datagram(DATA), datagram(WELCOME))
    assert reader.recv() == datagram(WELCOME)

    wrong = [datagram(DATA, size=1233), datagram(ACK, size=129), datagram(5)]
    reader.send(*wrong, datagram(WELCOME), datagram(DATA), datagram(ACK))
    assert [stage.host.hear(), stage.host.hear()] == [datagram(DATA), datagram(ACK)]
    with Port() as stranger:
        stranger.sendto(datagram(ACK), stage.host.peer)
    stage.host.answer(*wrong, datagram(KNOCK), datagram(DATA))
    assert reader.recv() == datagram(DATA)


@pytest.mark.parametrize(
    ("message", "code"),
    [("text", 1003), (b"\xff\x00short", 1003), (bytes(65_537), 1009)],
)
def test_a_bad_message_closes_its_socket(stage, message, code):
    stage.start()
    reader = stage.reader()
    reader.socket.send(message)
    assert reader.close_code() == code


def test_udp_takes_only_a_key_holders_knock_for_a_known_service(stage, udp_reader):
    gateway, pin = stage.gateway, stage.service_key
    for each in (
        b"x",
        datagram(DATA, pin=pin),
        datagram(KNOCK, OWN_KEY, b"unknown!"),
        datagram(KNOCK, OWN_KEY, pin, size=300),
        datagram(KNOCK, stage.key_id, pin),
    ):
        udp_reader.send(each)
    await_dropped(gateway, "public-over-udp", 1)
    assert gateway.metric("flows") == 0

    udp_reader.send(datagram(KNOCK, OWN_KEY, stage.closed_key))
    assert stage.closed_host.hear()[0] == KNOCK
    assert stage.host.is_empty()
    stage.closed_host.answer(datagram(WELCOME))
    assert udp_reader.hear() == datagram(WELCOME)


def test_an_unproved_address_gets_no_more_bytes_than_it_sent(stage, udp_reader):
    udp_reader.send(datagram(KNOCK, OWN_KEY, stage.service_key))
    stage.host.hear()
    stage.host.answer(*[datagram(WELCOME)] * 3, datagram(ACK))
    await_dropped(stage.gateway, "rate", 3)
    assert udp_reader.hear() == datagram(WELCOME)

    udp_reader.send(datagram(KNOCK, stage.key_id, stage.service_key))
    udp_reader.send(datagram(DATA))
    assert stage.host.hear() == datagram(DATA)
    stage.host.answer(*[datagram(DATA)] * 20)
    assert [udp_reader.hear() for _ in range(20)] == [datagram(DATA)] * 20


def test_a_stopping_gateway_serves_a_busy_reader_until_it_pauses(stage):
    gateway = stage.start("--grace=1m")
    quiet, busy = stage.reader(), stage.welcomed()

    def is_stopping():
        stage.host.answer(datagram(DATA))
        assert busy.recv() == datagram(DATA)
        return gateway.probe("/readyz").status_code == 503

    assert not is_stopping()
    gateway.process.send_signal(signal.SIGTERM)
    wait_until(lambda: is_stopping() and quiet.socket.close_code, "the quiet reader to be let go")
    with pytest.raises(ConnectionRefusedError):
        dial(gateway.http)
    assert (quiet.close_code(), busy.close_code()) == (1001, 1001)
    assert gateway.process.wait(60) == 0
