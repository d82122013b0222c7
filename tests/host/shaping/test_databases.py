"""Only a whole, sound schedule database ever has a name on disk."""

import hashlib

import pytest

from evenwire_host.control_link.uplink import UnavailableError
from evenwire_host.shaping.databases import CorruptDatabaseError, Databases

BODY = b"EVWSCHED" + bytes(3 << 20)
CHECKSUM = hashlib.sha256(BODY).hexdigest()
CONTENT = BODY + bytes.fromhex(CHECKSUM)


def serving(content):
    return lambda checksum, file: file.write(content)


@pytest.fixture
def databases(tmp_path):
    return Databases(tmp_path)


def test_a_sound_database_is_kept_across_a_restart(databases, tmp_path):
    databases.add(CHECKSUM, serving(CONTENT))
    assert Databases(tmp_path).has(CHECKSUM)
    assert databases.path(CHECKSUM).read_bytes() == CONTENT


@pytest.mark.parametrize(
    "content",
    [b"", CONTENT[:-1], CONTENT + b"x", b"X" + CONTENT[1:]],
    ids=["empty", "short", "long", "changed"],
)
def test_a_corrupt_download_leaves_nothing(databases, tmp_path, content):
    with pytest.raises(CorruptDatabaseError, match="does not match its checksum"):
        databases.add(CHECKSUM, serving(content))
    assert list((tmp_path / "schedules").iterdir()) == []


def test_a_download_that_breaks_off_leaves_nothing(databases, tmp_path):
    def breaks_off(checksum, file):
        file.write(CONTENT[:100])
        raise UnavailableError

    with pytest.raises(UnavailableError):
        databases.add(CHECKSUM, breaks_off)
    assert list((tmp_path / "schedules").iterdir()) == []


def test_a_file_damaged_on_disk_counts_as_missing(databases, tmp_path):
    databases.add(CHECKSUM, serving(CONTENT))
    databases.path(CHECKSUM).write_bytes(b"X" + CONTENT[1:])
    assert not Databases(tmp_path).has(CHECKSUM)


def test_only_wanted_databases_stay(databases):
    databases.add(CHECKSUM, serving(CONTENT))
    databases.keep_only({CHECKSUM, None})
    assert databases.has(CHECKSUM)
    databases.keep_only({None})
    assert not databases.has(CHECKSUM)
