"""A tenant's own name is served once it is proved, and for one service only."""

import pytest

from tests.support.control import refusal, unique
from tests.support.servers import wait_until


@pytest.fixture
def name():
    return f"www.{unique('domain')}.test"


def claim_of(tenant, service):
    [claim] = tenant.get(f"/v1/services/{service['id']}/readers")["domains"]
    return claim


def await_error(tenant, service, words):
    wait_until(lambda: words in (claim_of(tenant, service)["error"] or ""), words)


def await_proof(tenant, service):
    return wait_until(lambda: claim_of(tenant, service)["proof"], "the proof")


def served_by(gateway, name):
    gateway.sync()
    return [route["id"] for route in gateway.routes if name in route["names"]]


def test_a_name_is_served_only_once_its_record_names_the_service(
    tenant, gateway, name_server, name
):
    name_server.records[f"_evenwire.{name}"] = None
    service = tenant.service(public=True, domains=[f"{name.upper()}."])
    claim = claim_of(tenant, service)
    record, value = claim["txt_name"], claim["txt_value"]
    await_error(tenant, service, "lookup of")
    name_server.records[record] = [f'"{value}x"', r'"\255\000"']
    await_error(tenant, service, "has no TXT record")
    assert served_by(gateway, name) == []

    name_server.records[record] = ['"other"', f'"{value[:9]}" "{value[9:]}"']
    assert await_proof(tenant, service) == "dns"
    assert served_by(gateway, name) == [service["id"]]
    tenant.patch(f"/v1/services/{service['id']}", domains=[])
    assert served_by(gateway, name) == []


def test_asking_first_blocks_nobody_and_a_name_moves_only_with_its_record(
    operator, tenant, gateway, name_server, name
):
    rival, record = operator.tenant(), f"_evenwire.{name}"
    theirs, ours = (each.service(public=True, domains=[name]) for each in (rival, tenant))
    their_value, our_value = (f'"evenwire-service={each["id"]}"' for each in (theirs, ours))
    name_server.records[record] = [our_value]
    await_proof(tenant, ours)
    await_error(rival, theirs, "has no TXT record")
    name_server.records[record] = [our_value, their_value]
    await_error(rival, theirs, "Another service has this name")
    assert served_by(gateway, name) == [ours["id"]]
    assert ours["id"] not in str(claim_of(rival, theirs))

    name_server.records[record] = [their_value]
    await_proof(rival, theirs)
    assert (served_by(gateway, name), claim_of(tenant, ours)["proof"]) == ([theirs["id"]], None)
    rival.delete(f"/v1/services/{theirs['id']}")
    assert served_by(gateway, name) == []


def test_the_operators_grant_is_a_proof_that_no_record_overrules(
    operator, tenant, gateway, name_server, name
):
    rival, grants = operator.tenant(), f"/v1/tenants/{tenant.id}"
    ours = tenant.service(public=True, domains=[name])
    operator.patch(grants, domains=[name.removeprefix("www.")])
    assert (claim_of(tenant, ours)["proof"], served_by(gateway, name)) == ("grant", [ours["id"]])
    theirs = rival.service(public=True, domains=[name])
    name_server.records[f"_evenwire.{name}"] = [f'"evenwire-service={theirs["id"]}"']
    await_error(rival, theirs, "operator's grant")
    assert served_by(gateway, name) == [ours["id"]]

    operator.patch(grants, domains=[])
    await_proof(rival, theirs)
    assert served_by(gateway, name) == [theirs["id"]]


def test_a_name_that_cannot_be_the_services_is_refused(operator, tenant, name):
    victim = operator.tenant().service(public=True)
    path = f"/v1/services/{tenant.service()['id']}"
    given = victim["url"].removeprefix("https://")
    for bad in (given, "sites.test", "*.a.test", "127.0.0.1", "a.test:443", "bücher.test", ""):
        assert refusal(tenant.http.patch(path, json={"domains": [bad]})) == (422, "invalid"), bad
    many = [f"{number}.{name}" for number in range(17)]
    assert refusal(tenant.http.patch(path, json={"domains": many})) == (422, "invalid")
    first = tenant.service(domains=[name])
    assert refusal(tenant.http.patch(path, json={"domains": [name]})) == (409, "name_taken")
    assert tenant.get(path)["domains"] == []
    tenant.delete(f"/v1/services/{first['id']}")
