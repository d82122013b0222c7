"""Drains and the repoint hook, with simulated hosts."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from evenwire_control.core import clock
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet.models import Host
from evenwire_control.placement.models import Replica
from tests.support.control import Operator, ok, refusal, unique
from tests.support.defences import await_sweeps
from tests.support.servers import ControlServer, wait_until

HOOK = """#!/bin/sh
cd "$(dirname "$0")"
[ ! -e "$EVENWIRE_SERVICE_ID.fail" ] || { echo "the zone is locked" >&2; exit 3; }
[ -z "$EVENWIRE_SWEEP_S" ] || exit 4
echo "$EVENWIRE_SERVICE_ENDPOINT" > "$EVENWIRE_SERVICE_ID.endpoint"
echo "$EVENWIRE_SERVICE_NAME $EVENWIRE_HOST_ENDPOINT" >> "$EVENWIRE_SERVICE_ID"
"""


@pytest.fixture(scope="module")
def hooked(new_settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("hooked")
    (folder / "hook").write_text(HOOK)
    (folder / "hook").chmod(0o755)
    naming = {
        "EVENWIRE_REPOINT_HOOK": str(folder / "hook"),
        "EVENWIRE_SERVICE_DOMAIN": "shaped.test:4790",
    }
    with ControlServer(folder / "state", new_settings() | naming) as running:
        yield running
    assert '"level": "error"' not in running.log.read_text()


class Scene:
    """One service with a client key, on the first hosts of a small fleet."""

    def __init__(self, server, replicas=1, spares=1, disk_mb=0, **service):
        self.server, self.operator, image = server, Operator(server), unique("image")
        self.disks = {"image_disk_mb": {image: disk_mb}, "disk_mb": 10**6}
        self.tenant = self.operator.tenant()
        url = server.env.get("EVENWIRE_DATABASE_URL")
        self.plane = ControlPlane(Config(state=server.state, database_url=url))
        self.hosts = [self.add_host(image, number) for number in range(replicas)]
        self.service = self.tenant.service(**service)
        wish = {"service_id": self.service["id"], "image": image, "replicas": replicas}
        self.instance = self.tenant.post("/v1/instances", **wish)
        self.config = self.tenant.post(f"/v1/services/{self.service['id']}/keys")["config"]
        self.hosts += [self.add_host(image, replicas + number) for number in range(spares)]
        self.obey()

    def add_host(self, image, number):
        return self.operator.host(image, endpoint=f"192.0.2.{number}:4790", **self.disks)

    def obey(self, *but):
        for host in self.hosts:
            if host not in but:
                host.obey(host.state())

    def drain(self, host, **spec):
        return self.operator.post(f"/v1/hosts/{host.id}/drain", **spec)

    def progress(self, host):
        return self.operator.get(f"/v1/hosts/{host.id}/drain")

    def name(self):
        tenant = self.operator.get(f"/v1/tenants/{self.tenant.id}")
        return f"{tenant['name']}/{self.service['name']}"

    def duties(self):
        held = self.operator.all("/v1/replicas", instance_id=self.instance["id"])
        by_host = {each["host_id"]: each["duty"] for each in held}
        return [by_host.get(host.id) for host in self.hosts]

    def await_duties(self, *duties):
        wait_until(lambda: self.duties() == [*duties], f"the duties {duties}")

    def pointed(self):
        log = self.server.state.parent / self.service["id"]
        return log.read_text().splitlines() if log.exists() else []

    def endpoint_for_hook(self, run):
        """Return the endpoint that the hook was given when it ran for this time."""
        noted = self.server.state.parent / f"{self.service['id']}.endpoint"
        wait_until(lambda: len(self.pointed()) == run, "the hook")
        # A change that arrives before the run is recorded, and tells the hook nothing new, is
        # rightly taken as done.
        wait_until(self.settled, "the run to be recorded")
        return noted.read_text().strip()

    def settled(self):
        with self.plane.read() as scope:
            replicas = scope.select(Replica, instance_id=self.instance["id"], awaits_name=True)
            return not scope.exists(replicas)

    def lose(self, host):
        host.await_hang_up()
        with self.plane.write() as scope:
            long_ago = clock.now() - timedelta(hours=1)
            scope.db.execute(update(Host).filter_by(id=host.id).values(seen_at=long_ago))


def states(drain):
    return [(move["to_host"], move["state"]) for move in drain["moves"]]


def test_the_old_guest_serves_until_the_new_one_runs_and_the_name_has_moved(hooked):
    scene = Scene(hooked)
    old, new = scene.hosts
    name = f"{scene.service['id'].replace('_', '-')}.shaped.test:4790"
    assert f"endpoint = {name}\n" in scene.config
    wait_until(lambda: scene.pointed() == [f"{name} 192.0.2.0:4790"], "the first pointing")

    locked = hooked.state.parent / f"{scene.service['id']}.fail"
    locked.touch()
    assert states(scene.drain(old)) == states(scene.drain(old)) == [(new.name, "starting")]
    assert ok(new.http.get(f"/v1/agent/services/{scene.service['id']}/keys"))["changes"]
    scene.obey()
    wait_until(lambda: scene.progress(old)["moves"][0]["error"], "the hook to fail")
    assert "status 3. the zone is locked" in scene.progress(old)["moves"][0]["error"]
    assert scene.duties() == ["serving", "next"]

    locked.unlink()
    scene.await_duties("leaving", "serving")
    assert scene.pointed() == [f"{name} 192.0.2.{number}:4790" for number in (0, 1)]
    assert states(scene.progress(old)) == [(None, "leaving")]
    assert old.state()["remove"] == [scene.instance["id"]]
    scene.obey()
    went = {"instance_id": scene.instance["id"], "to_host": new.name, "served_from": [new.name]}
    empty = {name: [] for name in ("moves", "stuck", "disks", "staying", "stranded")}
    names = {scene.instance["id"]: scene.name()}
    assert scene.progress(old) == {"done": True, "departed": [went], "names": names} | empty
    moved = scene.tenant.get(f"/v1/instances/{scene.instance['id']}")
    assert (moved["state"], moved["endpoint"]) == ("running", "192.0.2.1:4790")
    scene.operator.delete(f"/v1/hosts/{old.id}")


def test_a_dry_run_changes_nothing(hooked):
    scene = Scene(hooked)
    old, new = scene.hosts
    before = new.state()
    preview = scene.drain(old, dry_run=True)
    assert (states(preview), preview["done"]) == ([(new.name, "planned")], False)
    assert (scene.duties(), new.state()) == (["serving", None], before)
    assert not scene.operator.get(f"/v1/hosts/{old.id}")["cordoned"]


@pytest.mark.parametrize(
    ("service", "cause"),
    [
        ({}, "would not follow"),
        ({"endpoint": "ungranted.test:4790"}, "would not follow"),
        ({"endpoint": "shop.test:4790"}, "EVENWIRE_REPOINT_HOOK"),
    ],
)
def test_a_move_that_would_break_clients_needs_force(server, service, cause):
    scene = Scene(server, **service)
    if "HOOK" in cause:
        scene.operator.patch(f"/v1/tenants/{scene.tenant.id}", domains=["shop.test"])
    (stuck,) = scene.drain(scene.hosts[0])["stuck"]
    assert stuck["instance_id"] == scene.instance["id"]
    assert cause in stuck["reason"]
    assert scene.progress(scene.hosts[0])["stuck"] == [stuck]
    readers = {"instance_id": scene.instance["id"], "keys": 1}
    assert scene.progress(scene.hosts[0])["stranded"] == [readers | {"cut_off": False}]
    for dry_run in (True, False):
        forced = scene.drain(scene.hosts[0], force=True, dry_run=dry_run)
        assert (forced["stuck"], forced["stranded"]) == ([], [readers | {"cut_off": True}])
    scene.obey()
    scene.await_duties("leaving", "serving")


def test_a_cordon_leaves_nothing_stuck_and_forgets_an_earlier_drain(server):
    scene = Scene(server, spares=0)
    (host,) = scene.hosts
    for _ in range(2):
        scene.operator.patch(f"/v1/hosts/{host.id}", cordoned=True)
        standing = scene.progress(host)
        assert (standing["stuck"], standing["staying"]) == ([], [scene.instance["id"]])
        assert not standing["done"]
        assert len(scene.drain(host)["stuck"]) == 1
        scene.operator.patch(f"/v1/hosts/{host.id}", cordoned=True)
        assert len(scene.progress(host)["stuck"]) == 1
        scene.operator.patch(f"/v1/hosts/{host.id}", cordoned=False)


def test_a_standby_moves_at_once_or_names_the_rule_that_holds_it(hooked):
    scene = Scene(hooked, replicas=3, spares=2)
    first, second, third, *_ = scene.hosts
    scene.operator.patch(f"/v1/hosts/{third.id}", cordoned=True)
    scene.operator.patch(f"/v1/hosts/{second.id}", cordoned=True)
    wish = {"service_id": scene.tenant.service()["id"], "image": first.image, "replicas": 3}
    other = scene.tenant.post("/v1/instances", **wish)
    (stuck,) = scene.drain(second)["stuck"]
    assert "at most one host" in stuck["reason"]
    assert refusal(scene.operator.http.delete(f"/v1/hosts/{second.id}")) == (409, "in_use")
    scene.tenant.delete(f"/v1/instances/{other['id']}")
    drained = scene.drain(second)
    assert (drained["done"], drained["moves"][0]["state"]) == (True, "moved")


def test_a_standby_takes_over_from_a_lost_host_when_there_is_no_spare(hooked):
    scene = Scene(hooked, replicas=3, spares=0)
    lost = scene.hosts[0]
    scene.lose(lost)
    for dry_run in (True, False):
        drain = scene.drain(lost, dry_run=dry_run)
        (stuck,) = drain["stuck"]
        assert (drain["moves"], stuck["handing_over_to"]) == ([], scene.hosts[1].name)
        assert "already hold" in stuck["reason"]
    scene.obey(lost)
    scene.await_duties("standby", "serving", "standby")
    assert scene.progress(lost)["stuck"] == [stuck | {"handing_over_to": None}]
    scene.hosts.append(scene.add_host(lost.image, 3))
    assert scene.drain(lost)["done"]
    scene.operator.delete(f"/v1/hosts/{lost.id}")
    assert scene.duties() == [None, "serving", "standby", "standby"]


def test_a_move_whose_guest_fails_is_named_and_can_go_elsewhere(hooked):
    scene = Scene(hooked, spares=2)
    old, bad, good = scene.hosts
    scene.drain(old)
    failed = {"id": scene.instance["id"], "state": "failed", "error": "No kernel."}
    bad.report(generation=bad.state()["generation"], instances=[failed])
    assert scene.progress(old)["stuck"][0]["reason"] == f"It fails on {bad.name}. No kernel."
    assert scene.tenant.get(f"/v1/instances/{scene.instance['id']}")["state"] == "running"
    scene.drain(bad)
    assert states(scene.progress(old)) == [(good.name, "starting")]
    scene.obey()
    scene.await_duties("leaving", None, "serving")


def test_a_name_follows_a_host_that_changes_its_address(hooked):
    scene = Scene(hooked, spares=0)
    (host,) = scene.hosts
    facts = scene.operator.get(f"/v1/hosts/{host.id}")["facts"] | {"endpoint": "192.0.2.9:4790"}
    ok(host.http.put("/v1/agent/facts", json=facts))
    wait_until(lambda: "192.0.2.9" in "".join(scene.pointed()[-1:]), "the name to follow")


def test_the_hook_sees_a_tenants_endpoint_only_within_its_domains(hooked):
    domain = f"{unique('acme')}.test"
    scene = Scene(hooked, spares=0, endpoint=f"www.{domain}:4790")
    assert scene.endpoint_for_hook(1) == ""
    scene.operator.patch(f"/v1/tenants/{scene.tenant.id}", domains=[domain.upper()])
    assert scene.endpoint_for_hook(2) == f"www.{domain}:4790"
    for run, name in enumerate([f"not{domain}", f"-k.{domain}", f"{domain}.bank.test"], 3):
        scene.tenant.patch(f"/v1/services/{scene.service['id']}", endpoint=f"{name}:4790")
        assert scene.endpoint_for_hook(run) == ""
    rival = {"name": unique("tenant"), "domains": [f"www.{domain}"]}
    assert refusal(scene.operator.http.post("/v1/tenants", json=rival)) == (409, "name_taken")


@pytest.mark.parametrize("address", ["198.51.100.7", "[2001:db8::7]", "0x7f.1"])
def test_an_address_does_not_follow_a_service(hooked, address):
    scene = Scene(hooked, endpoint=f"{address}:4790")
    assert "would not follow" in scene.drain(scene.hosts[0])["stuck"][0]["reason"]


@pytest.mark.parametrize("replicas", [1, 3])
def test_a_guest_with_a_disk_moves_only_if_the_operator_discards_it(hooked, replicas):
    scene = Scene(hooked, replicas, disk_mb=2048)
    old = scene.hosts[0]
    before = scene.duties()
    disk = {"instance_id": scene.instance["id"], "tenant_id": scene.tenant.id, "disk_mb": 2048}
    disk["copied"] = False
    for spec in ({"dry_run": True}, {}, {"force": True}):
        drain = scene.drain(old, **spec)
        assert (drain["moves"], drain["disks"]) == ([], [disk | {"discarded": False}])
        assert "disk of 2,048 MB" in drain["stuck"][0]["reason"]
    assert scene.drain(old, dry_run=True, discard_disks=True)["disks"] == [
        disk | {"discarded": True}
    ]
    assert (scene.duties(), old.state()["remove"]) == (before, [])
    assert scene.drain(old, discard_disks=True)["stuck"] == []
    scene.obey()
    wait_until(lambda: old.state()["remove"] == [scene.instance["id"]], "the old guest's end")


def test_a_disk_of_unknown_size_is_kept_and_is_counted_once_its_host_reports_it(operator, tenant):
    host = operator.host(capabilities=["kvm"])
    _, instance = tenant.run(host)
    assert instance["disk_mb"] is None
    drain = operator.post(f"/v1/hosts/{host.id}/drain", dry_run=True, force=True)
    assert "may have a disk" in drain["stuck"][0]["reason"]
    facts = operator.get(f"/v1/hosts/{host.id}")["facts"] | {"image_disk_mb": {host.image: 70}}
    ok(host.http.put("/v1/agent/facts", json=facts))
    assert tenant.get(f"/v1/instances/{instance['id']}")["disk_mb"] == 70


def test_a_drain_of_the_moves_other_end_discards_no_disk(hooked):
    scene = Scene(hooked, spares=2, disk_mb=2048)
    old, new, _ = scene.hosts
    scene.drain(old, discard_disks=True)
    scene.drain(new)
    assert scene.duties() == ["serving", "leaving", None]
    assert "discard_disks" in scene.progress(old)["stuck"][0]["reason"]


def test_a_guest_that_gains_a_disk_by_moving_shows_it(hooked):
    scene = Scene(hooked, spares=0)
    (old,) = scene.hosts
    scene.disks["image_disk_mb"] = {old.image: 70}
    scene.hosts.append(scene.add_host(old.image, 1))
    scene.drain(old)
    scene.obey()
    scene.await_duties("leaving", "serving")
    assert scene.tenant.get(f"/v1/instances/{scene.instance['id']}")["disk_mb"] == 70


def test_a_move_is_not_completed_onto_a_host_that_has_been_lost(hooked):
    scene = Scene(hooked)
    old, new = scene.hosts
    wait_until(scene.pointed, "the first pointing")
    locked = hooked.state.parent / f"{scene.service['id']}.fail"
    locked.touch()
    scene.drain(old)
    scene.obey()
    scene.lose(new)
    locked.unlink()
    await_sweeps(scene.plane, 6)
    assert scene.duties() == ["serving", "next"]
    scene.obey()
    scene.await_duties("leaving", "serving")
