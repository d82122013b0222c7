"""The two formats that tenants send: manifests, and batches of files."""

import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenwire_control.core.errors import ControlError
from evenwire_control.store import frames, listing
from evenwire_control.store.listing import File
from evenwire_host.guests.sites import manifest as host_manifest
from tests.support import blobs

HASH = "a" * 64
_FUZZ = settings(max_examples=100, derandomize=True, deadline=None)
_EDITS = st.lists(st.tuples(st.integers(0, 300), st.integers(0, 4), st.binary(max_size=4)))


def parsed(*lines: object) -> list[File]:
    text = "".join(f"{json.dumps(line)}\n" for line in lines)
    return list(listing.parse(io.BytesIO(text.encode())))


def entry(path: str, **changes: object) -> dict[str, object]:
    return {"path": path, "sha256": HASH, "size": 1} | changes


def edited(sample: bytes, edits: list[tuple[int, int, bytes]]) -> bytes:
    for position, length, data in edits:
        sample = sample[:position] + data + sample[position + length :]
    return sample


def test_a_manifest_is_sorted_by_bytes_and_reads_back():
    files = [File(path, HASH, 0) for path in ("a.b", "a/b", "z", "\uff5e", "\U0001f600")]
    manifest = b"".join(listing.dump(reversed(files)))
    assert manifest.splitlines() == sorted(manifest.splitlines())
    assert list(listing.parse(io.BytesIO(manifest))) == files


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ([], "empty"),
        ([entry("b"), entry("a")], "Line 2.*out of order"),
        ([entry("a"), entry("a")], "repeated"),
        ([entry("a"), entry("a.txt"), entry("a/b")], "both a file and a folder"),
        *(([entry(path)], "must be relative") for path in ("", "/a", "a/", "a/../b", "./a")),
        *(([entry(path)], "not UTF-8, or") for path in ("a\\b", "a\0", "\ud800")),
        ([entry("a/" * 600 + "a")], "too long"),
        ([entry("a" * 9000)], "JSON object"),
        ([entry("a", sha256=HASH.upper())], "hex digits"),
        *(([entry("a", size=size)], "size") for size in (-1, True, 1.0, "1", 1 << 41)),
        ([entry("a", mode=1)], "nothing else"),
        ([[entry("a")]], "JSON object"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(lines, cause):
    with pytest.raises(ControlError, match=cause):
        parsed(*lines)


def test_a_manifest_from_an_editor_is_read_as_hosts_read_it_or_is_refused_with_its_cause():
    files = [File(path, HASH, 1) for path in ("a", "caf\xe9")]
    text = b"".join(listing.dump(files)).decode()
    for saved in (text.replace("\n", "\r\n"), f"\ufeff{text}", text.rstrip()):
        assert list(listing.parse(io.BytesIO(saved.encode()))) == files
        assert [*host_manifest.read(io.BytesIO(saved.encode())).values()] == files
    for refused, cause in (
        (f"{text}\r\n".encode(), "Line 3.*blank"),
        (text.encode("utf-16"), "Line 1.*not UTF-8"),
        (text.encode("cp1252"), "Line 2.*not UTF-8"),
    ):
        with pytest.raises(ControlError, match=cause):
            list(listing.parse(io.BytesIO(refused)))


@_FUZZ
@given(_EDITS)
def test_a_damaged_manifest_is_refused_or_is_safe(edits):
    sample = b"".join(listing.dump(File(path, HASH, 1) for path in ("a", "b/c", "b/d")))
    with suppress(ControlError):
        for file in listing.parse(io.BytesIO(edited(sample, edits))):
            assert not {"", ".", ".."} & set(file.path.split("/"))


@_FUZZ
@given(_EDITS)
def test_a_damaged_batch_is_refused_or_gives_files_that_have_their_hashes(edits):
    with suppress(ControlError):
        for sha256, data in frames.parse(edited(blobs.frames(b"one", b"", b"3\n"), edits)).items():
            assert blobs.sha256(data) == sha256
