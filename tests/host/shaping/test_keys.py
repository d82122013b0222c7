"""The key store applies changes, and never lets a revoked key come back."""

import math
from datetime import UTC, datetime

import pytest

from evenwire_host.control_link.uplink import UnavailableError
from evenwire_host.core.storage import DamagedFileError
from evenwire_host.shaping.keys import KeyStore

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)
PAIR = {"public": "aa" * 32, "private": "bb" * 32}
PUBLIC = {"key_id": "cc" * 16, "key": "dd" * 32, "stamp_key": "ee" * 32}


def issue(number, expires_at=None):
    return {"key_id": f"{number:032x}", "key": f"{number:064x}", "expires_at": expires_at}


def revoke(number):
    return issue(number) | {"key": None}


def page(revision, *changes, reset=False, more=False):
    return {"revision": revision, "reset": reset, "more": more, "changes": changes}


def update(key_store, pages):
    """`pages` maps the revision that is asked about to its answer."""

    def fetch(service_id, since):
        if since not in pages:
            raise UnavailableError
        return pages[since]

    key_store.update("svc", fetch)


def held(key_store, now=0.0):
    return sorted(int.from_bytes(key_id) for key_id, _ in key_store.of("svc").valid_at(now))


@pytest.fixture
def key_store(tmp_path):
    key_store = KeyStore(tmp_path)
    update(key_store, {0: page(2, issue(1), issue(2, NOON.isoformat()))})
    key_store.save()
    return key_store


def test_changes_apply_in_order_over_several_pages(key_store):
    update(key_store, {2: page(4, issue(3), issue(4), more=True), 4: page(6, revoke(3), revoke(1))})
    assert (held(key_store), key_store.of("svc").revision) == ([2, 4], 6)


def test_a_reset_forgets_what_was_held(key_store):
    update(key_store, {2: page(1, issue(7), reset=True)})
    assert held(key_store) == [7]


def test_an_outage_between_pages_changes_nothing(key_store):
    with pytest.raises(UnavailableError):
        update(key_store, {2: page(3, issue(3), reset=True, more=True)})
    assert (held(key_store), key_store.of("svc").revision) == ([1, 2], 2)


def test_keys_and_their_expiry_survive_a_restart(key_store, tmp_path):
    restarted, noon = KeyStore(tmp_path), NOON.timestamp()
    assert (held(restarted, noon - 1), held(restarted, noon)) == ([1, 2], [1])
    assert [restarted.of("svc").next_expiry(at) for at in (0, noon)] == [noon, math.inf]


def test_a_revocation_that_cannot_be_saved_leaves_no_older_file(key_store, tmp_path):
    in_the_way = tmp_path / "keys" / ".svc.partial"
    in_the_way.symlink_to("/dev/full")
    update(key_store, {2: page(3, revoke(1))})
    with pytest.raises(OSError, match="No space left"):
        key_store.save()
    assert (held(key_store), held(KeyStore(tmp_path))) == ([2], [])
    key_store.save()
    assert held(KeyStore(tmp_path)) == [2]


def test_key_files_are_private_and_go_with_their_service(key_store, tmp_path):
    assert (tmp_path / "keys" / "svc").stat().st_mode & 0o777 == 0o600
    key_store.keep_only([])
    assert list((tmp_path / "keys").iterdir()) == []


@pytest.mark.parametrize("folder", ["keys", "identities", "public"])
def test_a_damaged_file_is_named(key_store, tmp_path, folder):
    (tmp_path / folder / "svc").write_bytes(b"cut short")
    with pytest.raises(DamagedFileError, match=f"{folder}/svc is damaged"):
        KeyStore(tmp_path)


def test_a_services_own_key_is_private_outlasts_a_restart_and_goes_with_it(key_store, tmp_path):
    update(key_store, {2: page(3, issue(3)) | {"service_key": PAIR}})
    key_store.save()
    file, restarted = tmp_path / "identities" / "svc", KeyStore(tmp_path)
    assert file.stat().st_mode & 0o777 == 0o600
    assert restarted.of("svc").identity.private.hex() == PAIR["private"]
    restarted.keep_only([])
    assert not file.exists()


def test_keys_are_current_only_with_the_service_key_that_the_state_names(key_store, tmp_path):
    unnamed = {"keys_revision": 2}
    named = unnamed | {"service_key": PAIR["public"]}
    assert [*map(key_store.of("svc").is_current, (unnamed, named))] == [True, False]
    update(key_store, {2: page(2) | {"service_key": PAIR}})
    key_store.save()
    assert [*map(key_store.of("svc").is_current, (unnamed, named))] == [False, True]
    update(key_store, {2: page(2)})
    key_store.save()
    assert (KeyStore(tmp_path).of("svc").identity, held(key_store)) == (None, [1, 2])


def test_no_client_key_is_saved_without_the_services_own(key_store, tmp_path):
    (tmp_path / "identities" / ".svc.partial").symlink_to("/dev/full")
    update(key_store, {2: page(3, issue(3)) | {"service_key": PAIR}})
    with pytest.raises(OSError, match="No space left"):
        key_store.save()
    assert held(KeyStore(tmp_path)) == []


@pytest.fixture
def published(key_store):
    update(key_store, {2: page(3) | {"public": PUBLIC}})
    key_store.save()
    return key_store


def test_a_public_key_is_no_client_key_outlasts_a_restart_and_goes_with_it(published, tmp_path):
    file, restarted = tmp_path / "public" / "svc", KeyStore(tmp_path)
    assert [part.hex() for part in restarted.of("svc").public] == [*PUBLIC.values()]
    assert (held(restarted), file.stat().st_mode & 0o777) == ([1, 2], 0o600)
    restarted.keep_only([])
    assert not file.exists()


def test_a_restart_does_not_reopen_a_service_whose_closing_was_not_saved(published, tmp_path):
    update(published, {3: page(4) | {"public": None}})
    restarted = KeyStore(tmp_path)
    assert (restarted.of("svc").public, held(restarted)) == (None, [1, 2])
    restarted.save()
    assert KeyStore(tmp_path).of("svc").public is None


def test_a_closing_that_cannot_be_saved_leaves_the_service_closed(published, tmp_path):
    (tmp_path / "public" / ".svc.partial").mkdir()
    update(published, {3: page(4)})
    with pytest.raises(IsADirectoryError):
        published.save()
    (tmp_path / "public" / ".svc.partial").rmdir()
    assert KeyStore(tmp_path).of("svc").public is None


def test_keys_that_an_older_agent_saved_are_kept_and_fetched_again(published, tmp_path):
    (tmp_path / "public" / "svc").unlink()
    upgraded, service = KeyStore(tmp_path), {"keys_revision": 3}
    assert (held(upgraded), upgraded.of("svc").is_current(service)) == ([1, 2], False)
    update(upgraded, {3: page(3) | {"public": PUBLIC}})
    assert upgraded.of("svc").is_current(service)
    assert upgraded.of("svc").public == published.of("svc").public
