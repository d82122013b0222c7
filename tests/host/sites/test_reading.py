"""What the agent reads of a release: its manifest, its downloads and its schedule database."""

import json
import posixpath
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evenwire_clustering.corpus.sites import answers
from evenwire_host.control_link.release_files import frames
from evenwire_host.core.blobs import CorruptBlobError
from evenwire_host.guests.sites import manifest, media
from evenwire_host.guests.sites.listing import Listing
from evenwire_host.guests.sites.manifest import ReleaseError
from tests.support.shelf import sha256
from tests.tunnel.rig import Site, database, schedule

fuzz = settings(
    derandomize=True,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
PAGES = Site({"a.html": "scan\n"}, shell=["/s.css"], keys=["id"], allowed=["https://cdn.example"])
DATABASE = database([schedule(1), schedule(2)], {"a": 2, "é": 1}, site=PAGES)


def line(path="a", **fields):
    return json.dumps({"path": path, "sha256": "0" * 64, "size": 1} | fields).encode()


@pytest.mark.parametrize(
    "lines",
    [
        *([line(path)] for path in ("", "/a", "a/", "a//b", "./a", "a/../b", "a\0", "\ud800", 7)),
        *([line(sha256=text)] for text in ("../" * 21 + "a", "0" * 64 + "\n", None)),
        *([line(size=size)] for size in (-1, 1.0, True, "1")),
        [line("é" * 128)],
        [line("a/" * 512 + "a")],
        [line(), line()],
        [line(), line("a/b/c")],
        [line(), line("b", size=2)],
        [b"[" * 8000],
        [b"[]"],
    ],
)
def test_a_bad_manifest_is_refused(lines):
    with pytest.raises(ReleaseError):
        manifest.read(lines)


@fuzz
@given(st.lists(st.binary() | st.text("ab./\0é", max_size=6).map(line), max_size=3))
def test_no_manifest_names_a_path_outside_its_folder(lines):
    with suppress(ReleaseError):
        for path in manifest.read(lines):
            assert posixpath.normpath(f"/site/{path}") == f"/site/{path}"


@fuzz
@given(st.lists(st.binary(max_size=200), max_size=4), st.integers(1, 300), st.binary(max_size=3))
def test_frames_are_read_however_they_are_cut(files, step, surplus):
    body = b"".join(f"{sha256(each)} {len(each)}\n".encode() + each for each in files)

    def read(body):
        chunks = (body[at : at + step] for at in range(0, len(body), step))
        return [(name, b"".join(pieces)) for name, pieces in frames(chunks)]

    assert read(body) == [(sha256(each), each) for each in files]
    for wrong in filter(None, [body[:-1], surplus and body + surplus]):
        with pytest.raises(CorruptBlobError):
            read(wrong)


def test_a_database_gives_its_names_and_allowed_origins(tmp_path):
    (path := tmp_path / "database").write_bytes(DATABASE)
    listing = Listing(path)
    assert [name in listing for name in ("a", "a.html", "é", "b", "")] == [True] * 3 + [False] * 2
    assert (listing.has_pages, listing.allowed_origins) == (True, ["https://cdn.example"])
    for concurrency in (0, 4):
        path.write_bytes(database([schedule(1)], {"a": 1}, concurrency=concurrency))
        assert ("a" in Listing(path), Listing(path).has_pages) == (True, False)


@fuzz
@given(st.integers(0, len(DATABASE)), st.binary(max_size=4), st.integers(0, len(DATABASE)))
def test_a_damaged_database_is_read_or_refused(tmp_path, at, damage, end):
    (path := tmp_path / "database").write_bytes(DATABASE[:at] + damage + DATABASE[end:])
    with suppress(ReleaseError):
        assert "b" not in Listing(path)


def test_each_type_is_served_and_packed_as_the_schedules_assume():
    for suffix in {*answers._TYPES, *media.TYPES}:
        assumed, served = answers.media_type(f"a{suffix}"), media.type_of(f"a{suffix}")
        assert assumed in (served, media.UNKNOWN, "application/javascript"), suffix
        assert media.is_packable(served) >= answers.is_packable(assumed), suffix
