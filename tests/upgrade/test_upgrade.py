"""What the last release stored opens whole, and its hosts and client configs keep working."""

import json
import shutil
from pathlib import Path

import pytest

from evenwire.errors import EvenwireError
from tests.support.agents import children
from tests.support.cloud import make_site
from tests.support.control import refusal, traffic
from tests.support.guides import commands, follow, guide
from tests.support.servers import EVENWIRE, wait_until
from tests.support.traffic import arrives
from tests.upgrade.installation import Installation

NEW = Path(EVENWIRE).parent
PAST_HOUR, PAST_EXCHANGES = "2024-01-10T00:00:00Z", 2000
COLLECTIONS = ("corpora", "clusterings", "schedule-sets", "services", "instances", "jobs", "usage")
# The changelog gives this field a new meaning, so it is checked apart from the rest.
REDEFINED = {"protection"}

pytestmark = pytest.mark.timeout(1200)


class Shop:
    """A tenant's site as the old release serves it, with usage, a revoked key and a backup."""

    def __init__(self, cloud, old, site):
        self.cloud, self.site, self.fetches = cloud, site, 0
        cloud.start_server(old)
        self.state = Path(cloud.settings["EVENWIRE_STATE"])
        self.operator = cloud.party((self.state / "operator-token").read_text().strip())
        self.tenant, self.rival = self._tenant("acme"), self._tenant("globex")
        cloud.start_host(old, self.operator.post("/v1/join-tokens")["token"])
        wait_until(lambda: self.tenant.all("/v1/images"), "the host's images")

        def verb(line):
            return cloud.call(old, self.tenant.token, line)

        self.id = verb("services create shop")["id"]
        self.set_id = verb(f"deploy {site} --service shop --min-size 8")["schedule_set_id"]
        verb("instances create shop --image shop --wait")
        verb("keys create shop --output alice.conf --wait")
        self.keys = f"/v1/services/{self.id}/keys"
        self.tenant.delete(f"{self.keys}/{self.tenant.post(self.keys)['id']}")
        revoked = self.tenant.post("/v1/tokens")
        self.tenant.delete(f"/v1/tokens/{revoked['id']}")
        self.revoked = cloud.party(revoked["token"])
        self.doomed = self.rival.post("/v1/tokens")
        self._report_a_past_hour()
        self.fetch(old)

        # A host that stops reports the last of its usage, so the books then stand still.
        cloud.stop_host()
        self.stored = self.read_all()
        cloud.run(old, "backup backup", cloud.settings)

    def _tenant(self, name):
        tenant = self.operator.post("/v1/tenants", name=name, quotas={"requests_per_minute": 10**6})
        return self.cloud.party(self.operator.post("/v1/tokens", tenant_id=tenant["id"])["token"])

    def _report_a_past_hour(self):
        token = json.loads((self.cloud.folder / "host/credential.json").read_text())["token"]
        counters = traffic(PAST_EXCHANGES, 9_000_000)
        record = {"service_id": self.id, "meter": "past", "hour": PAST_HOUR, "counters": counters}
        self.cloud.party(token).post("/v1/agent/usage", records=[record])

    def read_all(self):
        paths = [f"/v1/{name}" for name in (*COLLECTIONS, "tokens")]
        paths += [self.keys, f"/v1/schedule-sets/{self.set_id}/schedules"]
        stored = {path: self.tenant.all(path) for path in paths}
        assignments = self.tenant.http.get(f"/v1/schedule-sets/{self.set_id}/assignments.csv")
        stored["assignments"] = assignments.raise_for_status().text.splitlines()
        stored["tenants"] = self.operator.all("/v1/tenants")
        assert all(stored.values())
        return stored

    def settle(self):
        rollout = f"/v1/services/{self.id}/rollout"
        wait_until(lambda: self.tenant.get(rollout)["state"] == "complete", "the rollout")

    def fetch(self, release, config="alice.conf"):
        """Fetch a page through the tunnel, and see it billed exactly once."""
        self.settle()
        with self.cloud.reader(release, config) as url:
            assert arrives(url, self.site)
        self.fetches += 1
        wait_until(lambda: self._billed() >= self.fetches, "the usage")
        assert self._billed() == self.fetches

    def _billed(self):
        return sum(row["exchanges"] for row in self.tenant.all("/v1/usage")) - PAST_EXCHANGES


@pytest.fixture
def shop(old, new_settings, tmp_path):
    site = make_site(tmp_path / "pages")
    with Installation(tmp_path, new_settings("state"), site) as cloud:
        yield Shop(cloud, old, site)


def differences(old, new, at=""):
    """Yield each thing that an old answer said and a new one does not. It may say more."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old.keys() - REDEFINED:
            yield from differences(old[name], new.get(name, "absent"), f"{at}.{name}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for number, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{at}[{number}]")
    elif old != new:
        yield f"{at}: {old!r} became {new!r}"


def assert_whole(shop):
    assert [*differences(shop.stored, shop.read_all())] == []
    [host], [instance] = shop.operator.all("/v1/hosts"), shop.tenant.all("/v1/instances")
    masked = host["facts"]["probe"]["grade"] == "masked"
    assert instance["protection"] == ("shaped" if masked else "best-effort")
    readers = shop.tenant.get(f"/v1/services/{shop.id}/readers")
    assert (readers["state"], readers["budget_bytes"]) == ("closed", 10 << 30)
    assert refusal(shop.revoked.http.get("/v1/identity"))[0] == 401


def assert_only_its_tenant_has_the_image(shop):
    assert [image["name"] for image in shop.tenant.all("/v1/images")] == ["shop"]
    assert shop.rival.all("/v1/images") == []
    [grant] = shop.operator.all("/v1/image-grants")
    assert (grant["image"], grant["tenant_id"]) == ("shop", shop.stored["tenants"][0]["id"])
    service = shop.rival.post("/v1/services", name="peek", mode="constant")
    wish = {"service_id": service["id"], "image": "shop"}
    assert shop.rival.http.post("/v1/instances", json=wish).is_client_error
    assert shop.rival.all("/v1/instances") == []


def programs_of_the_host(shop):
    pids = children(shop.cloud.agent.process.pid)
    return {Path(f"/proc/{pid}/exe").readlink() for pid in pids}


def assert_the_host_works_before_and_after_its_upgrade(shop, old):
    cloud = shop.cloud
    shop.fetch(old)
    assert len(cloud.call(old, shop.tenant.token, "instances list")) == 1
    cloud.call(old, shop.tenant.token, "keys create shop --output bob.conf --wait")
    shop.fetch(old, "bob.conf")
    assert programs_of_the_host(shop) == {old / "hypace", old / "gpace"}

    deploy = f"deploy {shop.site} --service shop"
    files = cloud.call(NEW, shop.tenant.token, f"{deploy} --no-pages --min-size 6")
    assert (files["rollout"], files["admits"]) == ("complete", 0)
    with pytest.raises(AssertionError, match="host is too old to hide pages"):
        cloud.call(NEW, shop.tenant.token, deploy)

    host_id = cloud.host_id
    cloud.stop_host()
    cloud.start_host(NEW)
    shop.fetch(NEW)
    cloud.call(NEW, shop.tenant.token, "keys create shop --output carol.conf --wait")
    assert "service_key = " in (cloud.folder / "carol.conf").read_text()
    shop.fetch(NEW, "carol.conf")
    assert programs_of_the_host(shop) == {NEW.resolve() / "hypace", NEW.resolve() / "gpace"}
    assert [host["id"] for host in shop.operator.all("/v1/hosts")] == [host_id] == [cloud.host_id]
    assert cloud.call(NEW, shop.tenant.token, deploy)["site"] == "folder"
    shop.fetch(NEW)
    cloud.stop_host()
    cloud.stop_server()


def upgrade_as_the_guide_says(shop, old):
    cloud = shop.cloud
    cloud.start_host(old)
    cloud.stop_server()
    releases = {"old": str(old), "new": str(NEW)}
    follow(commands(guide("upgrading")), cloud.folder, cloud.settings | releases)
    cloud.start_server(NEW)
    shop.settle()


def start_afresh(shop, settings):
    """Move to an empty database, and a state folder that has only the saved encryption keys."""
    shop.cloud.settings = settings
    state = Path(settings["EVENWIRE_STATE"])
    state.mkdir(mode=0o700)
    shutil.copy(shop.state / "encryption-keys", state)


def test_the_database_is_upgraded_under_a_running_host(shop, old):
    upgrade_as_the_guide_says(shop, old)
    assert_whole(shop)
    assert_only_its_tenant_has_the_image(shop)
    assert_the_host_works_before_and_after_its_upgrade(shop, old)


def test_a_backup_is_restored_under_a_running_host(shop, old, new_settings):
    cloud = shop.cloud
    cloud.start_host(old)
    shop.rival.delete(f"/v1/tokens/{shop.doomed['id']}")
    cloud.stop_server()
    replaced = {"EVENWIRE_REPLACES": cloud.settings.get("EVENWIRE_DATABASE_URL", str(shop.state))}
    start_afresh(shop, new_settings("restored"))
    cloud.run(NEW, "restore backup", cloud.settings | replaced)
    cloud.start_server(NEW)
    assert refusal(cloud.party(shop.doomed["token"]).http.get("/v1/identity"))[0] == 401
    shop.settle()
    assert_whole(shop)
    assert_only_its_tenant_has_the_image(shop)
    assert_the_host_works_before_and_after_its_upgrade(shop, old)


def test_an_upgrade_is_undone_under_a_running_host(shop, old, new_settings):
    cloud = shop.cloud
    upgrade_as_the_guide_says(shop, old)
    cloud.call(old, shop.tenant.token, "keys create shop --output lost.conf --wait")
    shop.fetch(old, "lost.conf")
    cloud.stop_server()
    with pytest.raises(AssertionError, match="from a newer Evenwire"):
        cloud.run(old, "migrate", cloud.settings)

    start_afresh(shop, new_settings("restored"))
    cloud.run(old, "restore before-upgrade.backup", cloud.settings)
    cloud.start_server(old)
    shop.settle()
    # The host sends again the usage since the backup, which the next fetch counts.
    del shop.stored["/v1/usage"]
    assert [*differences(shop.stored, shop.read_all())] == []
    shop.fetch(old)
    cloud.call(old, shop.tenant.token, "keys create shop --output bob.conf --wait")
    shop.fetch(old, "bob.conf")
    with pytest.raises(EvenwireError, match="no answer to the handshake"):
        shop.fetch(old, "lost.conf")
    cloud.stop_host()
    cloud.stop_server()
