"""A tenant's own image: only it sees and runs the image, and only its hosts fetch it."""

import hashlib

import pytest
from sqlalchemy import select

from evenwire_control.images.models import OwnImage
from evenwire_control.store.models import Pack
from tests.support.control import ok, refusal, unique
from tests.support.disk_images import MB, qcow2, raw
from tests.support.servers import wait_until

USER_DATA = "#cloud-config\npassword: säkert\n"


def offer(tenant, content=None, stated="qcow2", name="wiki", **fields):
    content = content or qcow2()
    sha256 = hashlib.sha256(content).hexdigest()
    ok(tenant.http.put(f"/v1/blobs/{sha256}", content=content))
    spec = {"name": name, "sha256": sha256, "format": stated}
    return tenant.http.post("/v1/own-images", json=spec | fields)


def able_host(operator, pool, *more):
    """Only instances that require `pool` are meant for it."""
    capabilities = [pool, "kvm", "own-images", *more]
    return operator.host(capabilities=capabilities, image_disk_mb={}, disk_mb=1000)


def start(tenant, pool, image="own/wiki"):
    wish = {"service_id": tenant.service(mode="constant")["id"], "image": image}
    return tenant.http.post("/v1/instances", json=wish | {"requires": [pool]})


def test_an_image_is_its_tenants_alone_and_shadows_nothing(operator, tenant):
    pool, other = unique("pool"), operator.tenant()
    host = able_host(operator, pool)
    images = [ok(offer(tenant, name=name)) for name in (host.image, "wiki")]
    first = tenant.get("/v1/images", limit=1000)["items"]
    assert {host.image, f"own/{host.image}"} <= {each["name"] for each in first}
    paged = tenant.all("/v1/images", limit=len(first) - 1)
    assert (paged, paged[-1]) == (first, {"name": "own/wiki"})
    assert refusal(offer(tenant)) == (409, "name_taken")

    assert other.all("/v1/own-images") == []
    assert not any("/" in each["name"] for each in other.all("/v1/images"))
    for method in ("GET", "DELETE"):
        assert other.http.request(method, f"/v1/own-images/{images[1]['id']}").status_code == 404
    assert refusal(start(other, pool)) == (404, "not_found")
    borrowed = {"name": "wiki", "sha256": images[1]["sha256"], "format": "qcow2"}
    assert refusal(other.http.post("/v1/own-images", json=borrowed)) == (404, "not_found")
    grant = {"image": "own/wiki", "public": True}
    assert refusal(operator.http.post("/v1/image-grants", json=grant)) == (422, "invalid")

    theirs = ok(offer(other, raw(), "raw"))
    ok(start(other, pool))
    ok(start(tenant, pool, host.image))
    told = {each["image"]: each["own_image"] for each in host.state()["instances"]}
    assert (told["own/wiki"]["id"], told[host.image]) == (theirs["id"], None)


@pytest.mark.parametrize(
    ("content", "stated", "fields", "cause"),
    [
        (qcow2(backing_offset=512, backing_size=4), "qcow2", {}, "backing file"),
        (qcow2(), "raw", {}, "is a qcow2 file"),
        (qcow2(size=1 << 40), "qcow2", {}, "over the limit"),
        (qcow2(), "qcow2", {"disk_mb": 2}, "own 3 to 65,536"),
        (qcow2(), "qcow2", {"disk_mb": 65_537}, "own 3 to 65,536"),
    ],
    ids=["backed", "posing", "huge", "shrunk", "overgrown"],
)
def test_an_unsound_image_is_refused(tenant, content, stated, fields, cause):
    answer = offer(tenant, content, stated, **fields)
    assert (refusal(answer), cause in answer.text) == ((422, "invalid"), True)
    assert tenant.all("/v1/own-images") == []


def test_only_a_host_that_runs_an_image_gets_it_and_its_user_data(operator, tenant, plane):
    pool, stranger = unique("pool"), able_host(operator, unique("pool"))
    answer = offer(tenant, user_data=USER_DATA, disk_mb=10)
    image, path = ok(answer), f"/v1/agent/images/{ok(answer)['id']}"
    with plane.read() as scope:
        assert b"password" not in scope.get(OwnImage, image["id"]).sealed + answer.content
    operator.host(capabilities=[pool, "kvm"], disk_mb=1000)
    assert refusal(start(tenant, pool)) == (409, "no_host_fits")

    host = able_host(operator, pool)
    instance = ok(start(tenant, pool))
    (told,) = host.state()["instances"]
    assert told["own_image"].items() <= image.items()
    assert host.http.get(path, params={"start": 4}).content == qcow2()[4:]
    assert host.http.get(f"{path}/user-data").content == USER_DATA.encode()
    assert {stranger.http.get(each).status_code for each in (path, f"{path}/user-data")} == {404}

    assert refusal(tenant.http.delete(f"/v1/own-images/{image['id']}")) == (409, "in_use")
    tenant.delete(f"/v1/instances/{instance['id']}")
    assert host.http.get(path).status_code == 404
    tenant.delete(f"/v1/own-images/{image['id']}")


def test_the_file_and_the_disk_count_against_quotas(operator):
    tenant, pool = operator.tenant(storage_mb=1, disk_mb=5), unique("pool")
    able_host(operator, pool)
    ok(offer(tenant))
    assert tenant.get("/v1/storage")["file_bytes"] == len(qcow2())
    large = raw(size=MB)
    upload = tenant.http.put(f"/v1/blobs/{hashlib.sha256(large).hexdigest()}", content=large)
    assert refusal(upload) == (403, "quota_exceeded")
    ok(start(tenant, pool))
    assert refusal(start(tenant, pool)) == (403, "quota_exceeded")


def test_a_disk_passes_in_order_between_its_two_hosts_and_takes_no_quota(operator, plane):
    tenant, pool = operator.tenant(storage_mb=1), unique("pool")
    old = able_host(operator, pool, "disk-copies")
    ok(offer(tenant))
    instance = ok(start(tenant, pool))
    old.obey(old.state())
    new, stranger = able_host(operator, pool, "disk-copies"), operator.host()
    operator.post(f"/v1/hosts/{old.id}/drain", force=True)
    copy_id = old.state()["instances"][0]["send_disk"]
    path, pieces = f"/v1/agent/disk-copies/{copy_id}", [b"first" * MB, b"second"]

    def put(host, number, piece):
        return host.http.put(f"{path}/pieces/{number}", content=piece).status_code

    def finish(host, count):
        summary = {"sizes": {"disk": 1}, "pieces": count, "sha256": "0" * 64}
        return host.http.put(path, json=summary).status_code

    assert [put(old, 1, b"early"), put(new, 0, b"foreign"), put(old, 0, b"")] == [409, 404, 422]
    assert [put(old, 0, pieces[0]), put(old, 0, b"again"), put(old, 1, pieces[1])] == [204] * 3
    assert (old.get(path), new.state()["instances"]) == ({"pieces": 2, "summary": None}, [])
    assert [finish(old, 3), finish(new, 2), finish(old, 2), finish(old, 2)] == [409, 404, 204, 204]
    assert put(old, 2, b"late") == 409

    assert [new.http.get(f"{path}/pieces/{n}").content for n in (0, 1)] == pieces
    refused = [(new, "/pieces/2"), (old, "/pieces/0"), (stranger, "/pieces/0"), (stranger, "")]
    assert {host.http.get(path + rest).status_code for host, rest in refused} == {404}

    tenant.delete(f"/v1/instances/{instance['id']}")
    wait_until(lambda: new.http.get(path).status_code == 404, "the copy to end")
    with plane.read() as scope:
        assert not scope.exists(select(Pack).filter_by(upload_id=copy_id))
