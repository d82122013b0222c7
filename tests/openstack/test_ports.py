"""Tied ports, in a Neutron whose other mechanism driver binds anything."""

from uuid import uuid4

import pytest

from tests.openstack.cloud import HOST
from tests.openstack.stack import HYPACE_HOSTS, PLAIN_HOST
from tests.support.control import ok

# Whichever test runs first also waits for the cloud to start.
pytestmark = pytest.mark.timeout(1200)


def test_the_migration_is_a_subproject_of_neutrons(stack):
    def manage(*args):
        return stack.manage("neutron-db-manage", "neutron", "--subproject", "evenwire", *args)

    manage("check_migration")
    manage("has_offline_migrations")
    assert "CREATE TABLE evenwire_ports" in manage("upgrade", "--expand", "--sql")
    assert len(stack.sql("SELECT * FROM neutron.alembic_version_evenwire").split()) == 2


def test_a_port_keeps_its_service_until_it_is_deleted(cloud, shop):
    service = shop.service()
    tied, ordinary = shop.port(service), shop.port()
    path = f"/ports/{tied}"
    assert shop.member.neutron("PUT", path, port={"evenwire_service_id": None}).status_code == 400
    renamed = ok(shop.member.neutron("PUT", path, port={"name": "renamed"}))["port"]
    assert renamed["evenwire_service_id"] == service
    ports = ok(shop.member.neutron("GET", "/ports"))["ports"]
    services = {port["id"]: port["evenwire_service_id"] for port in ports}
    assert (services[tied], services[ordinary]) == (service, None)

    ok(shop.member.neutron("DELETE", path))
    assert tied not in cloud.stack.sql("SELECT port_id FROM neutron.evenwire_ports")


def test_a_port_is_tied_only_to_its_projects_service(shop, rival):
    theirs = rival.service()
    answers = [shop.ask_for_port(service) for service in (theirs, "svc_unknown")]
    assert [answer.status_code for answer in answers] == [404, 404]
    assert "no Evenwire service" in answers[0].text
    for malformed in ("", f"../{theirs}", f"{theirs}\n", "x" * 65, 7, [theirs]):
        assert shop.ask_for_port(malformed).status_code == 400

    def bulk(*services):
        ports = [{"network_id": shop.network, "evenwire_service_id": one} for one in services]
        return shop.member.neutron("POST", "/ports", ports=ports)

    own = shop.service()
    assert bulk(own, theirs).status_code == 404
    assert [port["evenwire_service_id"] for port in ok(bulk(own, None))["ports"]] == [own, None]


def test_a_tied_port_binds_only_where_its_service_is_ready(cloud, shop):
    service = shop.service()
    tied, ordinary = shop.port(service), shop.port()
    ready = shop.boot(cloud.flavor(replicas=1), service)[HOST]
    for host in (PLAIN_HOST, next(host for host in HYPACE_HOSTS if host != ready)):
        for port in (tied, ordinary):
            ok(cloud.bind(port, host))
        assert cloud.binding(tied) == ("binding_failed", host)
        assert cloud.binding(ordinary) == ("ovs", host)
    ok(cloud.bind(tied, ready))
    assert cloud.binding(tied) == ("evenwire", ready)

    # An allocation makes ML2 bind again, with only the driver that claims it.
    answer = cloud.bind(tied, ready, allocation={str(uuid4()): str(uuid4())})
    assert "no other driver may bind it" in answer.text
    assert cloud.binding(tied) == ("unbound", ready)


def test_a_tied_port_is_only_for_a_servers_ordinary_vnic(shop):
    service = shop.service()
    direct = shop.ask_for_port(service, **{"binding:vnic_type": "direct"})
    assert (direct.status_code, "must be normal" in direct.text) == (400, True)
    path, owner = f"/ports/{shop.port(service)}", {"device_owner": "network:router_interface"}
    routed = shop.admin.neutron("PUT", path, port=owner)
    assert (routed.status_code, "only a server" in routed.text) == (400, True)


def test_an_ordinary_server_cannot_take_a_tied_port(cloud, shop):
    assert "Binding failed" in shop.refused(cloud.flavor(), ports=[shop.port(shop.service())])
