"""The check of a tenant's image. tests/guests/test_own_images.py gives it qemu-img's own files."""

import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenwire_host.guests.machines.formats import MOST_DISK_MB, BadImageError, disk_mb
from tests.support.disk_images import CLUSTER, MB, extension, qcow2, raw

FEATURE_NAMES = extension(0x6803F857, b"odd length")
DATA_FILE = extension(0x44415441, b"other.raw")
SOUND = {
    "raw": (raw(size=MB), "raw", 1),
    "raw, rounded up": (raw(size=MB + 512), "raw", 2),
    "qcow2": (qcow2(FEATURE_NAMES), "qcow2", 3),
    "version 2": (qcow2(FEATURE_NAMES, version=2), "qcow2", 3),
    "the largest": (qcow2(size=MOST_DISK_MB * MB), "qcow2", MOST_DISK_MB),
}
UNSOUND = {
    "backing file": (qcow2(backing_offset=512, backing_size=4), "qcow2", "backing file"),
    "backing format": (qcow2(extension(0xE2792ACA, b"raw")), "qcow2", "backing file"),
    "data file's flag": (qcow2(features=4), "qcow2", "external file"),
    "data file's name": (qcow2(FEATURE_NAMES + DATA_FILE), "qcow2", "external file"),
    "data file in version 2": (qcow2(DATA_FILE, version=2), "qcow2", "external file"),
    "encrypted": (qcow2(encryption=2), "qcow2", "encrypted"),
    "dirty": (qcow2(features=1), "qcow2", "not closed cleanly"),
    "corrupt": (qcow2(features=2), "qcow2", "damaged"),
    "future feature": (qcow2(features=32), "qcow2", "unknown feature"),
    "huge disk": (qcow2(size=MOST_DISK_MB * MB + 1), "qcow2", "65,537 MB, over the limit"),
    "no disk": (qcow2(size=0), "qcow2", "less than a sector"),
    "huge clusters": (qcow2(cluster_bits=40), "qcow2", "damaged"),
    "short header": (qcow2(header_bytes=8), "qcow2", "damaged"),
    "endless extension": (qcow2(b"\0\0\0\1\xff\xff\xff\xff"), "qcow2", "damaged"),
    "cut short": (qcow2()[: 2 * CLUSTER], "qcow2", "cut short"),
    "version 1": (qcow2(version=1), "qcow2", "no qcow2 header"),
    "raw as qcow2": (raw(), "qcow2", "no qcow2 header"),
    "qcow2 as raw": (raw(qcow2()[:104]), "raw", "is a qcow2 file"),
    "VMDK as raw": (raw(b"# Disk DescriptorFile\n"), "raw", "is a VMDK file"),
    "VHD as raw": (raw(end=b"conectix"), "raw", "is a VHD file"),
    "xz as raw": (raw(b"\xfd7zXZ\0"), "raw", "is a xz file"),
    "blank": (bytes(1024), "raw", "no boot sector"),
    "empty": (b"", "raw", "less than a sector"),
}


@pytest.mark.parametrize(("content", "stated", "size"), SOUND.values(), ids=SOUND)
def test_a_sound_image_gives_the_size_of_its_disk(content, stated, size):
    assert disk_mb(io.BytesIO(content), stated) == size


@pytest.mark.parametrize(("content", "stated", "cause"), UNSOUND.values(), ids=UNSOUND)
def test_an_unsound_image_is_refused_with_the_cause(content, stated, cause):
    with pytest.raises(BadImageError, match=cause):
        disk_mb(io.BytesIO(content), stated)


def test_a_file_past_the_limit_is_refused(tmp_path):
    with (tmp_path / "sparse").open("w+b") as file:
        file.write(raw())
        file.truncate(MOST_DISK_MB * MB + 512)
        with pytest.raises(BadImageError, match="file has 65,537 MB"):
            disk_mb(file, "raw")


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(st.integers(0, 160), st.integers(0, 255), max_size=6),
    st.sampled_from([0, 103, 512, CLUSTER, 4 * CLUSTER, 4 * CLUSTER]),
    st.sampled_from(["qcow2", "raw"]),
)
def test_whatever_passes_stands_alone_and_is_within_the_limit(changes, length, stated):
    content = bytearray(qcow2(FEATURE_NAMES))
    for at, byte in changes.items():
        content[at] = byte
    with suppress(BadImageError):
        assert 1 <= disk_mb(io.BytesIO(content[:length]), stated) <= MOST_DISK_MB
        assert (stated, content[8:20], content[32:36]) == ("qcow2", bytes(12), bytes(4))
        assert content[7] == 2 or not content[79] & 4
