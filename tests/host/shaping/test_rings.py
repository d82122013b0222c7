"""What a guest, or another user of the host, can put where the agent looks for a ring."""

import os
import uuid
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evenwire_host.core.errors import GuestError
from evenwire_host.shaping.rings import FILE_BYTES, FileRing, GrantRing


def published(references):
    return " ".join(map(str, references)).encode()


@pytest.mark.parametrize("pages", [64, 128, 256])
def test_grant_references_keep_their_order(pages):
    references = tuple(range(pages + 7, 7, -1))
    ring = GrantRing.parse(3, published(references))
    assert (ring, ring.size) == (GrantRing(3, references), pages * 4096)


@pytest.mark.parametrize(
    "value",
    [
        b"",
        published(range(63)),
        published(range(512)),
        published([8] * 64),
        published([*range(63), -1]),
        published([*range(63), 2**32]),
        published([*range(63), "1_0_0"]),
        published([*range(63), "\N{ARABIC-INDIC DIGIT NINE}" * 3]),
        published(range(64)) + b"\0",
        b"9" * 5000,
    ],
    ids=range(10),
)
def test_other_values_are_refused(value):
    with pytest.raises(GuestError, match="distinct grant references"):
        GrantRing.parse(3, value)


@given(st.integers(0, 200), st.integers(0, 4), st.binary(max_size=12))
def test_any_damage_gives_a_refusal_or_a_ring_of_the_same_domain(at, cut, noise):
    whole = published(range(64))
    with suppress(GuestError):
        ring = GrantRing.parse(3, whole[:at] + noise + whole[at + cut :])
        assert (ring.domid, len(set(ring.references)), ring.size) == (3, 64, 256 * 1024)
        assert all(0 <= reference < 2**32 for reference in ring.references)


@pytest.fixture
def name():
    name = f"evenwire-{uuid.uuid4()}"
    yield name
    FileRing.remove(name)


def test_a_link_is_neither_followed_nor_written_through(name, tmp_path):
    target = tmp_path / "target"
    target.touch(0o600)
    target.write_bytes(b"x" * FILE_BYTES)
    FileRing.path_of(name).symlink_to(target)
    with pytest.raises(GuestError, match="private"):
        FileRing.find(name)
    FileRing.create(name, os.geteuid())
    assert FileRing.find(name).path.read_bytes() == bytes(FILE_BYTES)
    assert target.read_bytes() == b"x" * FILE_BYTES


def test_a_file_is_a_ring_only_at_its_full_size(name):
    assert FileRing.find(name) is None
    FileRing.path_of(name).touch(0o600)
    assert FileRing.find(name) is None
    os.truncate(FileRing.path_of(name), FILE_BYTES)
    assert FileRing.find(name).size == FILE_BYTES


def test_a_ring_that_was_replaced_is_not_opened(name):
    FileRing.create(name, os.geteuid())
    old = FileRing.find(name)
    FileRing.create(name, os.geteuid())
    with pytest.raises(FileNotFoundError, match="replaced"):
        old.open()
