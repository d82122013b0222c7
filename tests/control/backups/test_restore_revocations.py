"""What was revoked after a backup does not come back, and with evidence the rest keeps working."""

import contextlib
import random
import shutil
from dataclasses import dataclass, field

import psycopg
import pytest
from sqlalchemy import delete, make_url, select

from evenwire_control.access import audit_log, idempotency, tokens
from evenwire_control.access.models import Token
from evenwire_control.access.tokens import Role
from evenwire_control.backups import backup, holds
from evenwire_control.core import clock, revocations
from evenwire_control.core.config import Config
from evenwire_control.core.errors import ControlError, SetupError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet import hosts
from evenwire_control.fleet.protocol import Enrolment
from evenwire_control.fleet.specs import JoinTokenSpec
from evenwire_control.images import images
from evenwire_control.images.models import ImageGrant
from evenwire_control.images.specs import ImageGrantSpec
from evenwire_control.placement import instances, retirement
from evenwire_control.placement.models import Instance
from evenwire_control.placement.specs import InstanceSpec
from evenwire_control.services import client_keys, services
from evenwire_control.services.models import ClientKey
from evenwire_control.services.specs import ServiceSpec
from evenwire_control.tenants import tenants
from evenwire_control.tenants.specs import TenantSpec
from tests.support.control import facts

KEPT = {"kept token", "kept key", "kept host", "kept answer"}
KEPT_RIGHTS = {"kept grant", "kept project"}
# These are no secrets, and are not held: only evidence takes them away.
ALL_RIGHTS = KEPT_RIGHTS | {"revoked grant", "revoked project"}
UNUSED = {"unused join token", *KEPT_RIGHTS}


@dataclass
class Installation:
    """Has one of everything that can be revoked, and one more that is not."""

    folder: object
    new_url: object
    planes: list = field(default_factory=list)

    def open(self, name, url=None):
        state = self.folder / name
        config = Config(state=state, database_url=url, encryption_key_file=self.folder / "keys")
        self.planes.append(ControlPlane(config))
        return self.planes[-1]

    def set_up(self):
        self.old, self.file = self.open("old", self.new_url()), self.folder / "backup"
        self.old.prepare()
        self.tokens, self.keys, self.ids = {}, {}, {}
        with self.old.write() as scope:
            for name in ("shop", "leaver"):
                self.ids[name] = tenants.create(
                    scope, TenantSpec(name=name, keystone_project_id=name)
                ).id
            self._token(scope, "deleted tenant's token", self.ids["leaver"])
            for name in ("kept", "revoked"):
                mint = lambda name=name: self._token(scope, f"{name} token", self.ids["shop"])  # noqa: E731
                idempotency.once(scope, "me", name, "same", mint)
                self.ids[f"{name} grant"] = scope.add(
                    ImageGrant(id=clock.new_id("grt"), image=name)
                ).id
            for name in ("kept", "deleted", "rotated", "replaced"):
                self.tokens[f"{name} host"] = self._enrol(scope, name).token
            for name in ("used", "unused"):
                self.ids[name] = hosts.issue_join_token(scope, JoinTokenSpec())[0].id
            self.tokens["abandoned rotation"] = hosts.rotate_credential(
                scope, self.ids["rotated"]
            ).token
            audit_log.record(scope.db, audit_log.COMMAND_LINE, "set up", "all")
        with self.old.write(self.ids["shop"]) as scope:
            for service, names in {
                "live": ["kept", "revoked"],
                "gone": ["deleted service's"],
            }.items():
                spec = ServiceSpec(name=service, endpoint="127.0.0.1:4790")
                self.ids[service] = services.create(scope, spec).id
                for name in names:
                    [key] = client_keys.issue(scope, self.ids[service], 1, name, None)
                    self.keys[f"{name} key"] = key.id
        backup.back_up(self.old, self.file)

    def revoke(self, plane=None):
        plane = plane or self.old
        with plane.write() as scope:
            tokens.revoke(scope, self.ids["revoked token"])
            client_keys.revoke(scope, self.ids["live"], self.keys["revoked key"])
            services.delete(scope, self.ids["gone"])
            tenants.delete(scope, self.ids["leaver"])
            retirement.delete(scope, self.ids["deleted"])
            self._enrol(scope, "replaced")
            hosts.enrol(scope, self.ids["used"], Enrolment(name="new", facts=facts("x")))
            rotated = hosts.rotate_credential(scope, self.ids["rotated"])
            scope.db.execute(delete(ImageGrant).filter_by(image="revoked"))
        tokens.identify(plane.database, rotated.token)

    def restore(self, name="new", replaces=(), url=None):
        plane = self.open(name, url or self.new_url())
        self.outcome = backup.restore(plane, self.file, [*map(str, replaces)])
        return plane

    def lose_database(self):
        self.old.database.drop_connections()
        if url := self.old.config.database_url:
            run_on_server(url, "DROP DATABASE {} WITH (FORCE)")
        for file in self.old.config.state.glob("control.db*"):
            file.unlink()

    def working(self, plane):
        found = set()
        for name, secret in self.tokens.items():
            with contextlib.suppress(ControlError):
                found |= {name} if tokens.identify(plane.database, secret) else set()
        with plane.write() as scope:
            for name, key_id in self.keys.items():
                if client_keys._change(scope, scope.db.get_one(ClientKey, key_id)).key:
                    found.add(name)
            for name in ("used", "unused"):
                found |= {f"{name} join token"} if scope.db.get(Token, self.ids[name]) else set()
            for project, name in {"shop": "kept", "leaver": "revoked"}.items():
                with contextlib.suppress(ControlError):
                    tenants.keystone_caller(scope, project, "user", clock.now())
                    found.add(f"{name} project")
            found |= {f"{image} grant" for image in scope.db.scalars(select(ImageGrant.image))}
            for name in ("kept", "revoked"):
                with contextlib.suppress(ControlError):
                    idempotency.once(scope, "me", name, "same", pytest.fail)
                    found.add(f"{name} answer")
        return found

    def _token(self, scope, name, tenant_id):
        token, self.tokens[name] = tokens.mint(scope, Role.TENANT, tenant_id=tenant_id)
        self.ids[name] = token.id
        return self.tokens[name].encode()

    def _enrol(self, scope, name):
        join, _ = hosts.issue_join_token(scope, JoinTokenSpec(host_name=name))
        credential = hosts.enrol(scope, join.id, Enrolment(name=name, facts=facts("x")))
        hosts.end_enrolment(scope, credential.host_id)
        self.ids[name] = credential.host_id
        return credential


def run_on_server(url, *statements):
    parsed = make_url(url)
    server = parsed.set(database="postgres").render_as_string(hide_password=False)
    with psycopg.connect(server, autocommit=True) as connection:
        for statement in statements:
            connection.execute(statement.format(parsed.database))


def release_all(plane):
    with plane.write() as scope:
        holds.release(scope, [], ["host", "token", "key"], None)


@contextlib.contextmanager
def installation(folder, new_url):
    made = Installation(folder, new_url)
    made.set_up()
    yield made
    for plane in made.planes:
        plane.database.drop_connections()


@pytest.fixture
def either(new_settings, tmp_path):
    with installation(tmp_path, lambda: new_settings().get("EVENWIRE_DATABASE_URL")) as made:
        yield made


@pytest.fixture
def embedded(tmp_path):
    with installation(tmp_path, lambda: None) as made:
        yield made


@pytest.fixture
def external(postgres, tmp_path):
    with installation(tmp_path, postgres.new_database) as made:
        yield made


def test_with_the_old_control_plane_at_hand_only_what_it_revoked_is_gone(either):
    either.revoke()
    assert either.working(either.restore()) == KEPT | UNUSED
    assert (either.outcome.held, either.outcome.locked_out) == (
        {},
        ["deleted", "replaced", "rotated"],
    )


def test_an_instance_does_not_come_back_to_an_image_whose_grant_was_revoked(either):
    with either.old.write() as scope:
        grant = images.grant(scope, ImageGrantSpec(image="x", tenant_id=either.ids["shop"]))
    with either.old.write(either.ids["shop"]) as scope:
        instance = instances.create(scope, InstanceSpec(service_id=either.ids["live"], image="x"))
    either.file.unlink()
    backup.back_up(either.old, either.file)
    with either.old.write() as scope:
        instances.delete(scope, instance.id)
        images.revoke(scope, grant.id)

    restored = either.restore()
    with restored.write() as scope:
        assert (either.outcome.stopped, scope.get(Instance, instance.id).power) == (1, "stopped")
        with pytest.raises(ControlError, match="no longer granted"):
            instances.set_power(scope, instance.id, "running")
        images.grant(scope, ImageGrantSpec(image="x", public=True))
        instances.set_power(scope, instance.id, "running")


def test_with_nothing_revoked_everything_works(embedded):
    """This also shows that `working` can see each thing that the other tests want gone."""
    del embedded.tokens["abandoned rotation"]
    everything = {*embedded.tokens, *embedded.keys, *KEPT, *UNUSED}
    everything |= {"used join token", "revoked answer", *ALL_RIGHTS}
    assert embedded.working(embedded.restore()) == everything


def test_with_the_machine_gone_everything_is_held_until_it_is_released(either):
    either.revoke()
    either.lose_database()
    shutil.rmtree(either.old.config.state)
    restored = either.restore()
    assert either.working(restored) == ALL_RIGHTS
    assert either.outcome.held == {"host": 5, "token": 3, "key": 3}
    with restored.write() as scope:
        with pytest.raises(SetupError, match="nobody is not held"):
            holds.release(scope, ["nobody"], [], None)
        holds.release(scope, ["kept", either.ids["kept token"], either.keys["kept key"]], [], None)
    assert either.working(restored) == KEPT - {"kept answer"} | ALL_RIGHTS

    # What is held stays held, however good the evidence at the next restore.
    either.file.unlink()
    backup.back_up(restored, either.file)
    assert either.working(either.restore("third")) == either.working(restored)


@pytest.mark.parametrize("into", ["old", "new"])
def test_the_record_outlives_an_embedded_database(embedded, into):
    embedded.revoke()
    embedded.lose_database()
    assert embedded.working(embedded.restore(into)) == KEPT | UNUSED


def test_one_machines_record_is_no_proof_for_postgresql_but_still_counts(external):
    external.revoke()
    external.lose_database()
    restored = external.restore("old")
    assert external.working(restored) == KEPT_RIGHTS
    release_all(restored)
    assert external.working(restored) == KEPT - {"kept answer"} | KEPT_RIGHTS


@pytest.mark.parametrize("how", ["in its place", "over its files", "named"])
def test_a_stale_copy_of_the_state_folder_proves_nothing(embedded, tmp_path, how):
    state, copy = embedded.old.config.state, tmp_path / "copy"
    embedded.old.database.drop_connections()
    shutil.copytree(state, copy)
    embedded.revoke()
    embedded.lose_database()
    if how != "over its files":
        shutil.rmtree(state)
    if how != "named":
        shutil.copytree(copy, state, dirs_exist_ok=True)
    restored = embedded.restore(replaces=[copy if how == "named" else state])
    assert embedded.working(restored) == ALL_RIGHTS
    assert "is a copy" in " ".join(embedded.outcome.findings.doubts)


def test_a_stale_copy_of_the_old_database_proves_nothing(external):
    url = external.old.config.database_url
    external.old.database.drop_connections()
    run_on_server(url, "CREATE DATABASE {0}_copy TEMPLATE {0}")
    external.revoke()
    external.lose_database()
    shutil.rmtree(external.old.config.state)
    run_on_server(url, "ALTER DATABASE {0}_copy RENAME TO {0}")
    assert external.working(external.restore()) == ALL_RIGHTS


def test_a_control_plane_that_was_replaced_proves_nothing_but_its_successor_does(either):
    second = either.restore("second")
    either.revoke(second)
    successor = second.config.database_url or second.config.state
    assert either.working(either.restore("third", [successor])) == KEPT | UNUSED
    assert either.working(either.restore("fourth")) == ALL_RIGHTS


def test_a_database_that_is_put_back_by_hand_revives_nothing(embedded):
    embedded.revoke()
    embedded.lose_database()
    shutil.copy(embedded.file, embedded.old.config.database_file)
    with pytest.raises(SetupError, match="after-restore"):
        backup.check_not_restored(embedded.old)
    with embedded.old.write() as scope:
        assert holds.enforce_record(scope, embedded.old.record) == 9
    backup.after_restore(embedded.old)
    backup.check_not_restored(embedded.old)
    assert embedded.working(embedded.old) == KEPT | UNUSED


def test_a_database_cannot_vouch_for_itself(external):
    alias = external.old.config.database_url.replace("127.0.0.1", "localhost")
    with pytest.raises(SetupError, match="names the restored database"):
        backup.after_restore(external.old, [alias])


def test_a_damaged_line_of_the_record_is_a_gap():
    chance, sound = random.Random(13), "17 revoked tok_1%2F2"
    assert [*revocations.parse([sound, ""])] == [(17, "revoked", "tok_1/2")]
    for _ in range(2000):
        at = chance.randrange(len(sound))
        text = (
            sound[:at]
            + "".join(chance.choices("1 %\0é-_x\t", k=3))
            + sound[chance.randrange(at, 21) :]
        )
        for line in revocations.parse([text]):
            assert line.kind == "gap" or text.split()[1:] == ["revoked", text.split()[-1]]
