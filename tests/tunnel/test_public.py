"""HyPace admits a service's public key only as a gateway passes it on."""

import pytest

from evenwire_host.shaping.hypace import RefusedError
from tests.tunnel.rig import Site, database, eventually, schedule, stamped
from tests.tunnel.second_client import SecondClient, second_client, socket_to, write_knock

GET = b"GET /small HTTP/1.0\r\n\r\n"


@pytest.fixture
def service(rig, site):
    service = rig.service(database([schedule(3)]), rig.nginx(site))
    rig.publish(service)
    return service


def stranger(rig, service):
    key_id, key, stamp_key = service.public
    return SecondClient(rig.enter_context(socket_to(rig.endpoint)), key_id, key, 0, stamp_key)


def assert_refused(rig, send):
    """What `send` sends from a new socket is counted as refused, and is not answered."""
    before = rig.control.status()["refused_datagrams"]
    with socket_to(rig.endpoint) as sock:
        send(sock)
        eventually(lambda: rig.control.status()["refused_datagrams"] > before, "the refusal")
        sock.settimeout(0.05)
        with pytest.raises(TimeoutError):
            sock.recv(65535)


def test_only_a_knock_with_the_right_stamp_is_answered(rig, service, site):
    key_id, key, stamp_key = service.public
    _, knock = write_knock(key_id, key)
    good = stamped(knock, stamp_key)
    assert_refused(rig, lambda sock: sock.send(knock))
    assert_refused(rig, lambda sock: sock.send(stamped(knock, key)))
    assert_refused(rig, lambda sock: sock.send(good[:-24] + b"othertag" + good[-16:]))
    reader = stranger(rig, service)
    assert reader.service_key == service.service_key
    assert reader.call(1, b"small", GET)[1].endswith((site / "small").read_bytes())


def test_a_public_tunnel_is_silent_to_another_address(rig, service):
    reader = stranger(rig, service)
    reader.call(1, b"small", GET)
    gateways = reader.sock

    def go_round(sock):
        reader.sock = sock
        reader.ping()

    assert_refused(rig, go_round)
    reader.sock = gateways
    assert reader.call(2, b"small", GET)[0] == 3


def test_closing_ends_public_tunnels_and_no_others(rig, service):
    def tunnels():
        usage = rig.control.usage(service.name)
        return usage["tunnels"], usage["public_tunnels"]

    stranger(rig, service).call(1, b"small", GET)
    with second_client(rig, service) as keyed:
        keyed.call(1, b"small", GET)
        rig.control.set_public(service.name, service.public)
        rig.control.set_keys(service.name, service.keys)
        with pytest.raises(RefusedError, match="80 bytes"):
            rig.control.set_public(service.name, service.public._replace(stamp_key=b""))
        assert tunnels() == (2, 1)
        rig.control.set_public(service.name, None)
        assert tunnels() == (1, 0)
        assert keyed.call(2, b"small", GET)[0] == 3
    key_id, key, stamp_key = service.public
    assert_refused(rig, lambda sock: sock.send(stamped(write_knock(key_id, key)[1], stamp_key)))


def test_an_entry_is_the_same_for_every_page_and_leaves_out_shell_forms_and_files(rig, site):
    pages = Site({"docs": "", "small": ""}, shell_sid=4, form_sid=4)
    schedules = [schedule(cells, 500) for cells in (3, 5, 8, 20, 55)]
    names = {"small": 2, "docs": 3, "large": 5}
    service = rig.service(database(schedules, names, site=pages), rig.nginx(site))
    rig.publish(service)
    reader, seen = stranger(rig, service), {}
    for exchange, name in enumerate(["small", "docs", "missing", "large"], 1):
        head = f"GET /{name} HTTP/1.1\r\nHost: a\r\nEvenwire: page {exchange:032}\r\n\r\n"
        total, response = reader.call(exchange, name.encode(), head.encode(), first=b"\0entry")
        seen[name] = total, response.startswith(b"EVWBNDL1")
    assert seen == dict.fromkeys(["small", "docs", "missing"], (8, True)) | {"large": (55, False)}


def test_a_listed_address_draws_the_schedule_of_its_entry_and_any_other_the_largest(rig, site):
    recipes = {"small": "", "docs": "", "\0/small": "", "\0/docs/": ""}
    schedules = [schedule(cells, 500) for cells in (3, 5, 8, 20)]
    names = {"small": 2, "docs": 4, "\0/small": 3, "\0/docs/": 4}
    service = rig.service(database(schedules, names, site=Site(recipes)), rig.nginx(site))
    rig.publish(service)
    reader, seen = stranger(rig, service), []
    for exchange, target in enumerate(["/small", "/small?from=mail"], 1):
        head = f"GET {target} HTTP/1.1\r\nHost: a\r\nEvenwire: page {exchange:032}\r\n\r\n"
        total, response = reader.call(
            exchange, b"small", head.encode(), first=f"\0{target}".encode()
        )
        seen.append((total, response.startswith(b"EVWBNDL1")))
    assert seen == [(8, True), (20, True)]
