"""Tokens, enrolment, idempotency, the audit log, and what a bad request is told."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from sqlalchemy import select

from evenwire_control.access.models import Token
from evenwire_control.core import clock
from evenwire_control.core.schema import METADATA
from tests.support.control import Host, Party, facts, ok, refusal, unique
from tests.support.servers import wait_until


def soon(seconds):
    return (clock.now() + timedelta(seconds=seconds)).isoformat()


def accepted(party):
    return party.http.get("/v1/identity").status_code == 200


def enrol(server, join_token, name):
    body = {"name": name, "facts": facts("unused")}
    return Party(server, join_token).http.post("/v1/agent/enrol", json=body)


def test_a_token_stops_at_its_revocation_or_expiry(server, plane, tenant):
    revoked, lasting = tenant.post("/v1/tokens"), tenant.post("/v1/tokens", expires_at=soon(3600))
    expiring = Party(server, lasting["token"]).post("/v1/tokens")
    assert expiring["expires_at"] == lasting["expires_at"]
    with plane.write() as scope:
        scope.get(Token, expiring["id"]).expires_at = clock.now() + timedelta(seconds=1)
    first, second = Party(server, revoked["token"]), Party(server, expiring["token"])
    assert accepted(first)
    tenant.delete(f"/v1/tokens/{revoked['id']}")
    assert not accepted(first)
    wait_until(lambda: not accepted(second), "the token to expire")


def test_a_token_cannot_do_more_than_its_role(server, tenant):
    assert refusal(tenant.http.post("/v1/tokens", json={"role": "operator"})) == (403, "forbidden")
    assert tenant.post("/v1/tokens", role="billing")["tenant_id"] == tenant.id
    deploy = Party(server, tenant.post("/v1/tokens", role="deploy")["token"])
    path = f"/v1/services/{tenant.service()['id']}"
    assert refusal(deploy.http.patch(path, json={"overrun": "extend"})) == (403, "forbidden")
    assert deploy.patch(path, schedule_set_id=tenant.schedule_set()["id"])["version"] == 2


def test_no_secret_is_stored_or_logged_in_the_clear(server, plane, tenant, host):
    path = f"/v1/services/{tenant.service(endpoint='a.example:1')['id']}/keys"
    key = ok(tenant.http.post(path, headers={"Idempotency-Key": "k"}))["config"].split()[-1]
    tenant.get(f"/v1/clusterings/{tenant.clustering()['id']}/assignments", name="page-07.html")

    with plane.database.read() as db:
        tables = METADATA.sorted_tables
        cells = [cell for table in tables for row in db.execute(select(table)) for cell in row]
    stored = b" ".join(cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells)
    public = server.log.read_text() + tenant.http.get("/metrics").text
    for secret in (key, tenant.token, host.token, server.operator_token):
        assert secret.encode() not in stored
        assert secret not in public
    assert bytes.fromhex(key) not in stored
    for private in ("page-07", host.name, host.id, tenant.id):
        assert private not in public


def test_a_join_token_admits_one_host_and_survives_a_lost_answer(server, operator):
    join, name = operator.post("/v1/join-tokens")["token"], unique("host")
    lost, kept = ok(enrol(server, join, name)), ok(enrol(server, join, name))
    assert lost["host_id"] == kept["host_id"]
    assert [accepted(Party(server, one["token"])) for one in (lost, kept)] == [False, True]
    assert refusal(enrol(server, join, unique("host"))) == (403, "forbidden")


@pytest.mark.parametrize(("named", "status"), [(False, 403), (True, 401)])
def test_a_join_token_is_worthless_once_its_host_has_connected(server, operator, named, status):
    name = unique("host")
    join = operator.post("/v1/join-tokens", host_name=name if named else None)["token"]
    credential = ok(enrol(server, join, name))
    host = Host(operator, credential["token"], credential["host_id"], name, "unused")
    host.state()
    assert enrol(server, join, name).status_code == status
    assert accepted(host)


def test_a_hosts_name_is_taken_over_only_with_a_token_for_that_name(server, operator, host):
    general = operator.post("/v1/join-tokens")["token"]
    assert refusal(enrol(server, general, host.name)) == (409, "name_taken")
    named = operator.post("/v1/join-tokens", host_name=host.name)["token"]
    assert refusal(enrol(server, named, "another")) == (403, "forbidden")
    with host.watch() as states:
        next(states)
        assert ok(enrol(server, named, host.name))["host_id"] == host.id
        assert [*states] == []
    assert not accepted(host)


def test_a_credential_works_until_its_successor_is_used(server, tenant, host):
    with host.watch() as states:
        next(states)
        lost, kept = (Party(server, host.post("/v1/agent/credentials")["token"]) for _ in range(2))
        assert [accepted(one) for one in (host, lost, kept, host)] == [True, False, True, False]
        tenant.run(host)
        assert len(next(states)["instances"]) == 1


def test_requests_that_share_an_idempotency_key_act_once(operator, tenant):
    def create(party, name):
        headers = {"Idempotency-Key": "deploy-1"}
        return party.http.post("/v1/services", json={"name": name}, headers=headers)

    with ThreadPoolExecutor(6) as pool:
        answers = [*pool.map(lambda _: ok(create(tenant, "shop")), range(6))]
    assert answers == tenant.all("/v1/services") * 6
    assert refusal(create(tenant, "other")) == (422, "idempotency_key_reused")
    assert ok(create(operator.tenant(), "shop"))["id"] != answers[0]["id"]


def test_idempotency_covers_uploads_and_deletions(tenant):
    def upload(content):
        return tenant.http.post("/v1/corpora", content=content, headers={"Idempotency-Key": "u"})

    assert ok(upload(b"name,size\na,1\n")) == ok(upload(b"name,size\na,1\n"))
    assert refusal(upload(b"name,size\na,2\n")) == (422, "idempotency_key_reused")
    path = f"/v1/services/{tenant.service()['id']}"
    for _ in range(2):
        assert tenant.http.delete(path, headers={"Idempotency-Key": "d"}).status_code == 204


def test_changes_are_audited_and_refusals_are_not(operator, tenant):
    service = tenant.service()
    tenant.http.post("/v1/services", json={"name": service["name"]})
    tenant.delete(f"/v1/services/{service['id']}")
    operator.http.headers["Evenwire-Tenant"] = tenant.id
    [token] = tenant.all("/v1/tokens")
    assert [
        (one["role"], one["action"], one["target"]) for one in operator.all("/v1/audit-log")
    ] == [
        ("operator", "create_token", token["id"]),
        ("tenant", "create_service", service["id"]),
        ("tenant", "delete_service", service["id"]),
    ]


def test_a_tenant_is_deleted_only_when_empty(operator, tenant):
    service = tenant.service()
    assert refusal(operator.http.delete(f"/v1/tenants/{tenant.id}")) == (409, "in_use")
    tenant.delete(f"/v1/services/{service['id']}")
    operator.delete(f"/v1/tenants/{tenant.id}")
    assert not accepted(tenant)


def test_pages_neither_skip_nor_repeat_while_the_list_changes(tenant):
    names = [tenant.service()["name"] for _ in range(5)]
    first = tenant.get("/v1/services", limit=2)
    tenant.delete(f"/v1/services/{first['items'][1]['id']}")
    rest = tenant.get("/v1/services", cursor=first["next_cursor"], limit=3)
    assert [one["name"] for one in first["items"] + rest["items"]] == names
    assert rest["next_cursor"] is None


@pytest.mark.parametrize(
    ("body", "expected", "cause"),
    [
        (b"{", (400, "bad_request"), "not JSON"),
        (b"[" * 100_000, (400, "bad_request"), "nested"),
        (b'{"name": "\xff"}', (400, "bad_request"), "UTF-8"),
        (b'{"name": "a", "cellsize": 1}', (422, "invalid"), "body.cellsize"),
        (b'{"name": "a", "\\ud800": 1}', (422, "invalid"), "body"),
        (b'{"name": "a", "endpoint": "x:1\\nkey = 0"}', (422, "invalid"), "body.endpoint"),
        (b" " * (2**20 + 1), (413, "too_large"), "1 MiB"),
    ],
    ids=["cut", "nested", "bytes", "misspelt", "surrogate", "two lines", "large"],
)
def test_a_bad_body_is_told_its_cause(tenant, body, expected, cause):
    for content in (body, iter([body])):
        headers = {"Content-Type": "application/json"}
        answer = tenant.http.post("/v1/services", content=content, headers=headers)
        assert refusal(answer) == expected
        assert cause in answer.json()["detail"]


def test_the_audit_log_is_searched_and_read_from_its_end(operator):
    tenant = operator.tenant()
    name = operator.get(f"/v1/tenants/{tenant.id}")["name"]
    assert tenant.get("/v1/identity")["tenant_name"] == name
    operator.delete(f"/v1/tenants/{tenant.id}")
    entries = operator.all("/v1/audit-log", search=name.upper(), newest_first=True, limit=1)
    assert [(each["action"], each["tenant_name"]) for each in entries] == [
        ("delete_tenant", name),
        ("create_token", name),
        ("create_tenant", name),
    ]
    assert operator.all("/v1/audit-log", search="%") == []
