"""Certificates from a real ACME server, and from the operator's files."""

import ssl
from contextlib import suppress
from types import SimpleNamespace

import pytest

from tests.gateway.authority import Pebble, self_signed
from tests.gateway.ends import Reader, certificate_of, request, trusting
from tests.support.gateway import free_ports, lone_gateway
from tests.support.servers import wait_until


@pytest.fixture(scope="module")
def acme(cloud, dns, shop, tmp_path_factory):
    """Two gateways. Pebble's challenges all go to the first."""
    ports = free_ports("http", "https")
    with (
        Pebble(tmp_path_factory.mktemp("pebble"), dns, ports) as pebble,
        cloud.new_gateway(*pebble.gateway_options, ports=ports) as first,
        cloud.new_gateway(*pebble.gateway_options, ports=free_ports("https")) as second,
    ):
        yield SimpleNamespace(
            first=first, second=second, trust=pebble.trust, options=pebble.gateway_options
        )


def serial(gateway, name, trust):
    """That of the certificate with which a name verifies, if there is one."""
    with suppress(ssl.SSLError):
        return certificate_of(gateway, name, trust)["serialNumber"]


def issued(gateway, name):
    return gateway.log.read_text().count(f'issued." name={name}\n')


def await_serial(gateway, name, trust):
    return wait_until(lambda: serial(gateway, name, trust), f"a certificate for {name}")


def test_gateways_share_one_certificate_for_the_operators_name(acme, shop):
    both = acme.first, acme.second
    assert len({await_serial(gateway, shop.name, acme.trust) for gateway in both}) == 1
    assert sum(issued(gateway, shop.name) for gateway in both) == 1
    with Reader(acme.second, shop.name, trust=acme.trust) as reader:
        assert reader.tunnel().fetch("page-03.html")[1] == (shop.site / "page-03.html").read_bytes()


def test_one_gateway_answers_the_challenge_to_anothers_order(cloud, acme):
    closed = cloud.tenant.services.create("closed")
    cloud.tenant.keys.create(closed.id)
    name = cloud.name_of(closed)
    for gateway in (acme.first, acme.second):
        gateway.await_sync()
    await_serial(acme.second, name, acme.trust)
    assert (issued(acme.first, name), issued(acme.second, name)) == (0, 1)


def test_a_tenants_domain_is_served_from_its_proof_until_it_is_dropped(cloud, dns, acme, shop):
    name, gateway = "www.tenant.test", acme.first
    cloud.change(shop, domains=[name])
    gateway.await_sync()
    assert (serial(gateway, name, acme.trust), request(gateway, name).status_code) == (None, 404)

    (status,) = cloud.readers(shop.service).domains
    dns.set_txt(status.txt_name, status.txt_value)
    await_serial(gateway, name, acme.trust)
    with Reader(gateway, name, trust=acme.trust) as reader:
        assert reader.tunnel().fetch("page-03.html")[1] == (shop.site / "page-03.html").read_bytes()
        cloud.change(shop, domains=[])
        assert reader.close_code() == 4004
    assert serial(gateway, name, acme.trust) is None


def test_a_gateway_starts_from_its_own_copies_without_the_control_plane(acme, shop, tmp_path):
    before = await_serial(acme.second, shop.name, acme.trust)
    acme.second.stop()
    alone = lone_gateway(tmp_path / "state", [], *acme.options, ports=free_ports("https"))
    alone.state.joinpath("routes.json").unlink()
    acme.second.state.rename(alone.state)
    with alone:
        assert serial(alone, shop.name, acme.trust) == before
        assert alone.metric("syncs_total") == 0


def test_the_operators_files_are_read_again_and_plain_http_only_redirects(stage, tmp_path):
    certificate, key = self_signed(tmp_path, "DNS:localhost")
    ports = free_ports("http", "https")
    gateway = stage.start("--cert-file", certificate, "--key-file", key, ports=ports)
    first = serial(gateway, "localhost", trusting(cafile=certificate))
    self_signed(tmp_path, "DNS:localhost")
    assert None is not first != await_serial(gateway, "localhost", trusting(cafile=certificate))

    moved = request(gateway, "localhost", "/a?b")
    assert (moved.status_code, moved.headers["Location"]) == (308, "https://localhost/a?b")
    upgrade = request(gateway, "localhost", "/.evenwire/cells", Upgrade="websocket")
    assert upgrade.status_code == 308
