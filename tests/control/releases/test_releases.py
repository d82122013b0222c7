"""Publishing over REST, with hosts that only speak the protocol."""

import hashlib
import io
import json
import random
import zipfile

import pytest
from sqlalchemy import select

from evenwire_control.core import chunks
from evenwire_control.core.errors import ControlError
from evenwire_control.core.models import Chunk
from evenwire_control.deploys.models import Deploy
from evenwire_control.releases import publishing, shelf
from tests.support.command import Command
from tests.support.control import Party, refusal
from tests.support.servers import wait_until

PAGES = {f"p{n}.html": b"<p>page %d " % n * (n + 1) for n in range(9)}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Site:
    def __init__(self, tenant):
        self.tenant, self.id = tenant, tenant.service()["id"]

    def ask(self, files=None, **spec):
        content = {"manifest": self.tenant.manifest(files)} if files else {}
        return self.tenant.post("/v1/releases", service_id=self.id, **content, **spec)

    def publish(self, files=None, **spec):
        return self.tenant.result(self.ask(files, **spec))

    def failure(self, files=None, **spec):
        return self.tenant.finished(self.ask(files, **spec))["error"]["code"]

    def releases(self, **equal):
        return [each["id"] for each in self.tenant.all("/v1/releases", service_id=self.id, **equal)]

    def made(self):
        return [
            len(self.tenant.all(f"/v1/{k}")) for k in ("corpora", "clusterings", "schedule-sets")
        ]


@pytest.fixture
def site(tenant):
    """Deleting it frees the hosts that it was put on, which other tests' sites would go to."""
    site = Site(tenant)
    yield site
    tenant.http.delete(f"/v1/services/{site.id}")


@pytest.fixture
def site_host(operator):
    host = operator.host(capabilities=["published-sites"], disk_mb=1000)
    yield host
    operator.patch(f"/v1/hosts/{host.id}", cordoned=True)


def desired(host, site):
    return next(each for each in host.state()["services"] if each["id"] == site.id)


def serve(host, site, release_id):
    state = host.state()
    state["services"] = [{"id": site.id, "release": release_id}]
    host.obey(state)


def test_content_and_schedules_switch_and_roll_back_together(site_host, site, tenant):
    first = site.publish(PAGES)
    told = desired(site_host, site)
    made = tenant.get(f"/v1/schedule-sets/{first['schedule_set_id']}")
    assert (told["release"]["id"], told["schedules"]) == (first["release_id"], made["checksum"])
    assert (made["first_cell_us"], made["admits"], first["page_count"]) == (100_000, 64, 9)

    again = site.publish(PAGES)
    assert (again["changed"], again["release_id"], site.made()) == (
        False,
        told["release"]["id"],
        [1] * 3,
    )
    # Equal names and sizes keep their clustering, and still get a set of their own.
    second = site.publish(PAGES | {"p0.html": PAGES["p0.html"].upper()}, allowed_origins=[])
    assert (second["fits_old_sizes"], site.made()) == (False, [1, 1, 2])
    assert desired(site_host, site)["schedules"] != told["schedules"]

    back = tenant.make("deploys", service_id=site.id, rollback=True)
    assert (back["release_id"], desired(site_host, site)) == (first["release_id"], told)
    assert site.releases(live=True) == [first["release_id"]]
    assert site.publish(release_id=second["release_id"])["rollback"]
    assert site.releases(live=True) == [second["release_id"]]

    content = {"service_id": site.id, "corpus_id": first["corpus_id"]}
    assert refusal(tenant.http.post("/v1/deploys", json=content)) == (409, "conflict")
    for path in (f"releases/{second['release_id']}", f"schedule-sets/{first['schedule_set_id']}"):
        assert refusal(tenant.http.delete(f"/v1/{path}")) == (409, "in_use")


def test_publishes_take_turns_and_old_ones_go_unless_a_host_serves_them(
    site_host, site, tenant, operator, plane
):
    operator.patch(f"/v1/tenants/{tenant.id}", quotas={"running_jobs": 4})
    oldest = site.publish(PAGES)["release_id"]
    serve(site_host, site, oldest)
    versions = [PAGES | {"p0.html": b"<p>" + b"%d" % n * (n + 1) * 9} for n in range(6)]
    manifests = [site.tenant.manifest(files) for files in versions]
    jobs = [site.ask(manifest=manifest) for manifest in manifests]
    deploys = [tenant.result(job) for job in jobs]
    before = [each["previous_schedule_set_id"] for each in deploys[1:]]
    assert before == [each["schedule_set_id"] for each in deploys[:-1]]
    newest = [each["release_id"] for each in deploys[1:]]
    assert site.releases() == [oldest, *newest]

    serve(site_host, site, newest[-1])
    wait_until(lambda: site.releases() == newest, "the sweep")
    assert site.made() == [5, 5, 5]
    assert known(plane, site) == {*map(sha256, versions[-1].values())}

    tenant.delete(f"/v1/services/{site.id}")
    assert (site.releases(), site.made()) == ([], [0, 0, 0])
    assert tenant.get("/v1/storage")["other_bytes"] == 0


def known(plane, site):
    with plane.read() as scope:
        kept = scope.db.scalars(select(Chunk.data).where(chunks.of(site.id, chunks.Part.FACTS)))
        return {key.split()[0] for chunk in kept for key, _ in shelf.facts_in(chunk)}


def test_what_is_learnt_of_files_stays_within_the_quota(site, tenant, operator, plane):
    link = random.Random(0).randbytes(700_000).hex().encode()
    files = PAGES | {"long.html": b"<a href=%s>" % link}
    operator.patch(f"/v1/tenants/{tenant.id}", quotas={"storage_mb": 2})
    site.publish(files)
    assert sha256(files["long.html"]) not in known(plane, site)
    operator.patch(f"/v1/tenants/{tenant.id}", quotas={"storage_mb": 3})
    site.publish(files)
    assert known(plane, site) == {*map(sha256, files.values())}
    assert tenant.get("/v1/storage")["other_bytes"] > 700_000
    # This fits beside the files, but not beside what was learnt of them too.
    site.publish(files | {"large.bin": bytes(1_200_000)})


def why_unplaced(tenant, deploy):
    return tenant.get(f"/v1/services/{deploy['service_id']}/rollout")["error"]


def test_each_instance_counts_its_release_against_the_quota_of_disk(
    site_host, site, tenant, operator
):
    operator.patch(f"/v1/tenants/{tenant.id}", quotas={"disk_mb": 0})
    assert "disk_mb" in why_unplaced(tenant, site.publish(PAGES, instances=1))
    operator.patch(f"/v1/tenants/{tenant.id}", quotas={"disk_mb": 1})
    site.publish(PAGES)
    assert len(tenant.all("/v1/instances")) == 1
    other = Site(tenant)
    assert "disk_mb" in why_unplaced(tenant, other.publish(PAGES, instances=1))
    tenant.delete(f"/v1/services/{other.id}")
    # An empty file takes room on a host too.
    assert site.failure(PAGES | {f"{n}.bin": b"" for n in range(300)}) == "quota_exceeded"


def test_a_host_gets_only_the_files_of_releases_that_it_runs(site_host, site, operator):
    path = f"/v1/agent/releases/{site.publish(PAGES)['release_id']}"
    page, private = PAGES["p3.html"], site.tenant.blob(b"not in the release")
    manifest = site_host.http.get(f"{path}/manifest").content
    assert sha256(manifest) == desired(site_host, site)["release"]["manifest"]
    batch = site_host.http.post(f"{path}/blobs", json={"sha256": [sha256(page)]})
    assert batch.content == f"{sha256(page)} {len(page)}\n".encode() + page
    assert site_host.http.get(f"{path}/blobs/{sha256(page)}?start=5").content == page[5:]
    for refused in (
        site_host.http.get(f"{path}/blobs/{private}"),
        site_host.http.post(f"{path}/blobs", json={"sha256": [sha256(page), private]}),
        operator.host().http.get(f"{path}/manifest"),
    ):
        assert refusal(refused) == (404, "not_found")


def test_an_archive_is_published_and_what_fails_or_is_dry_leaves_nothing(site, tenant):
    assert site.failure(first_cell_us=5000) == "conflict"
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in PAGES.items():
            archive.writestr(f"site/{name}", data)
    live = site.publish(archive=site.tenant.blob(packed.getvalue()))
    assert "0 of its 2 instances" in why_unplaced(tenant, live)
    assert not any("instances" in note for note in live["notes"]), "it would outlast the shortage"
    larger = PAGES | {"p1.html": b"<p>longer" * 500, "new.html": b"<p>new"}
    assert site.failure(larger, max_overhead=0) == "over_budget"
    assert site.failure(larger, corpus_id=live["corpus_id"]) == "mismatch"
    absent = json.dumps({"path": "a", "sha256": "0" * 64, "size": 1}).encode() + b"\n"
    assert site.failure(manifest=site.tenant.blob(absent)) == "content_missing"
    dry = site.publish(larger, dry_run=True)
    assert (dry["changed"], dry["added_names"], dry["release_id"]) == (True, ["new.html"], None)
    assert (site.releases(), site.made()) == ([live["release_id"]], [1, 1, 1])

    other = Site(tenant)
    foreign = {"service_id": other.id, "release_id": live["release_id"]}
    assert refusal(tenant.http.post("/v1/releases", json=foreign)) == (404, "not_found")
    ci = Party(tenant.server, tenant.post("/v1/tokens", role="deploy")["token"])
    more = {"service_id": site.id, "instances": 9}
    assert refusal(ci.http.post("/v1/releases", json=more)) == (403, "forbidden")


def test_copies_of_one_file_cannot_take_more_of_the_hosts_disks_than_the_quota(operator):
    site, data = Site(operator.tenant(storage_mb=1)), b"x" * 300_000
    assert site.failure({f"copy-{n}.bin": data for n in range(8)}) == "quota_exceeded"
    assert (site.releases(), site.made()) == ([], [0, 0, 0])


def test_a_release_that_is_deleted_while_it_is_being_put_back_is_not_found(site, plane):
    first = site.publish(PAGES)
    site.publish(PAGES | {"new.html": b"<p>new"})
    content = publishing._Content(site.tenant.manifest(PAGES), 9, 1, first["corpus_id"])
    site.tenant.delete(f"/v1/releases/{first['release_id']}")
    with plane.write(site.tenant.id) as scope, pytest.raises(ControlError, match="no schedule set"):
        publishing._release(scope, scope.get(Deploy, first["id"]), content)


@pytest.fixture
def opening(site, capsys, tmp_path):
    """Return the command, and the words that open the site with a third of its pages replaced."""
    for name, data in PAGES.items():
        (tmp_path / (name if name < "p6" else f"new-{name}")).write_bytes(data)
    command = Command(capsys, site.tenant.server.url, site.tenant.token)
    return command, f"publish {tmp_path} --service {site.id} --public --no-wait"


def test_a_closed_site_is_opened_only_once_its_hosts_have_left_the_old_content(
    site_host, site, tenant, opening
):
    serve(site_host, site, site.publish(PAGES)["release_id"])
    command, line = opening
    result = command.run(f"{line} --timeout 3")
    assert (result.code != 0, tenant.get(f"/v1/services/{site.id}")["public"]) == (True, False)


def test_opening_a_closed_site_reports_what_the_change_of_its_files_exposed(site, opening):
    site.publish(PAGES)
    command, line = opening
    shown = command(line)
    assert (shown["exposed"], site.releases(live=True)) == (6, [shown["release_id"]])
    assert shown["url"]
