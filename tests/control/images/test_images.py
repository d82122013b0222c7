"""An image belongs to the tenants that it is granted to."""

import pytest

from evenwire_control.access.models import AuditEntry, Token
from evenwire_control.core.models import Base
from evenwire_control.defences.models import MitigationDomain
from evenwire_control.tenants.models import Tenant
from tests.support.control import Party, facts, ok, refusal, unique


@pytest.fixture
def image(operator):
    """An image that a host offers, and that is granted to nobody."""
    name, join = unique("image"), Party(operator.server, operator.post("/v1/join-tokens")["token"])
    join.post("/v1/agent/enrol", name=unique("host"), facts=facts(name))
    return name


def names(party):
    return [each["name"] for each in party.all("/v1/images")]


def start(tenant, image):
    wish = {"service_id": tenant.service(mode="constant")["id"], "image": image}
    return tenant.http.post("/v1/instances", json=wish)


def test_another_tenant_can_neither_list_nor_start_an_image(operator, image):
    owner, other = operator.tenant(), operator.tenant()
    assert refusal(start(owner, image)) == (409, "no_host_fits")
    operator.post("/v1/image-grants", image=image, tenant_id=owner.id)
    ok(start(owner, image))
    assert [image in names(party) for party in (operator, owner, other)] == [True, True, False]
    unknown = unique("image")
    refused, absent = start(other, image), start(other, unknown)
    assert refusal(refused) == (409, "no_host_fits")
    assert refused.text.replace(image, unknown) == absent.text


def test_a_grant_names_one_tenant_or_is_public_on_purpose(operator, tenant, image):
    for holder in ({}, {"public": True, "tenant_id": tenant.id}):
        answer = operator.http.post("/v1/image-grants", json={"image": image, **holder})
        assert refusal(answer) == (422, "invalid")
    public = operator.post("/v1/image-grants", image=image, public=True)
    assert operator.post("/v1/image-grants", image=image, public=True) == public
    assert operator.all("/v1/image-grants", image=image) == [public]
    ok(start(tenant, image))


def test_a_grant_cannot_be_withdrawn_from_under_an_instance(operator, tenant, image):
    public = operator.post("/v1/image-grants", image=image, public=True)
    instance = ok(start(tenant, image))
    answer = operator.http.delete(f"/v1/image-grants/{public['id']}")
    assert (refusal(answer), instance["id"] in answer.text) == ((409, "in_use"), True)
    own = operator.post("/v1/image-grants", image=image, tenant_id=tenant.id)
    operator.delete(f"/v1/image-grants/{public['id']}")
    tenant.delete(f"/v1/instances/{instance['id']}")
    operator.delete(f"/v1/image-grants/{own['id']}")
    assert refusal(start(tenant, image)) == (409, "no_host_fits")


def test_a_tenants_scope_shows_no_row_of_a_table_that_names_no_tenant(operator, plane, host):
    owner, other = operator.tenant(), operator.tenant()
    service, _ = owner.run(host)
    owner.post(f"/v1/services/{service['id']}/keys")
    with plane.read(other.id) as scope:
        seen = {
            mapper.class_: scope.count(scope.select(mapper.class_))
            for mapper in Base.registry.mappers
        }
        assert scope.db.scalars(scope.select(Tenant)).one().id == other.id
    own = {Tenant, Token, AuditEntry}
    assert {model for model, count in seen.items() if count} - {MitigationDomain} == own


def test_an_operator_who_acts_for_a_tenant_still_sees_the_fleet(operator, tenant, host):
    acting = {"Evenwire-Tenant": tenant.id}
    assert ok(operator.http.get(f"/v1/hosts/{host.id}", headers=acting))["name"] == host.name
    ok(operator.http.get(f"/v1/tenants/{operator.tenant().id}", headers=acting))
