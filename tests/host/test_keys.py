"""The keyring applies changes, and never lets a revoked key come back."""

import math
from datetime import UTC, datetime

import pytest

from evenwire_host.keys import Keyring
from evenwire_host.storage import DamagedFileError
from evenwire_host.uplink import UnavailableError

NOON = datetime(2026, 1, 5, 12, tzinfo=UTC)


def issue(number, expires_at=None):
    return {"key_id": f"{number:032x}", "key": f"{number:064x}", "expires_at": expires_at}


def revoke(number):
    return issue(number) | {"key": None}


def page(revision, *changes, reset=False, more=False):
    return {"revision": revision, "reset": reset, "more": more, "changes": changes}


def update(keyring, pages):
    """`pages` maps the revision that is asked about to its answer."""

    def fetch(service_id, since):
        if since not in pages:
            raise UnavailableError
        return pages[since]

    keyring.update("svc", fetch)


def held(keyring, now=0.0):
    return sorted(int.from_bytes(key_id) for key_id, _ in keyring.of("svc").valid_at(now))


@pytest.fixture
def keyring(tmp_path):
    keyring = Keyring(tmp_path)
    update(keyring, {0: page(2, issue(1), issue(2, NOON.isoformat()))})
    keyring.save()
    return keyring


def test_changes_apply_in_order_over_several_pages(keyring):
    update(keyring, {2: page(4, issue(3), issue(4), more=True), 4: page(6, revoke(3), revoke(1))})
    assert (held(keyring), keyring.of("svc").revision) == ([2, 4], 6)


def test_a_reset_forgets_what_was_held(keyring):
    update(keyring, {2: page(1, issue(7), reset=True)})
    assert held(keyring) == [7]


def test_an_outage_between_pages_changes_nothing(keyring):
    with pytest.raises(UnavailableError):
        update(keyring, {2: page(3, issue(3), reset=True, more=True)})
    assert (held(keyring), keyring.of("svc").revision) == ([1, 2], 2)


def test_keys_and_their_expiry_survive_a_restart(keyring, tmp_path):
    restarted, noon = Keyring(tmp_path), NOON.timestamp()
    assert (held(restarted, noon - 1), held(restarted, noon)) == ([1, 2], [1])
    assert [restarted.of("svc").next_expiry(at) for at in (0, noon)] == [noon, math.inf]


def test_a_revocation_that_cannot_be_saved_leaves_no_older_file(keyring, tmp_path):
    in_the_way = tmp_path / "keys" / ".svc.partial"
    in_the_way.symlink_to("/dev/full")
    update(keyring, {2: page(3, revoke(1))})
    with pytest.raises(OSError, match="No space left"):
        keyring.save()
    assert (held(keyring), held(Keyring(tmp_path))) == ([2], [])
    keyring.save()
    assert held(Keyring(tmp_path)) == [2]


def test_key_files_are_private_and_go_with_their_service(keyring, tmp_path):
    assert (tmp_path / "keys" / "svc").stat().st_mode & 0o777 == 0o600
    keyring.keep_only([])
    assert list((tmp_path / "keys").iterdir()) == []


def test_a_damaged_file_is_named(keyring, tmp_path):
    (tmp_path / "keys" / "svc").write_bytes(b"cut short")
    with pytest.raises(DamagedFileError, match="keys/svc is damaged"):
        Keyring(tmp_path)
