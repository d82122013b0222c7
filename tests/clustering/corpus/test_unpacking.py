"""What an archive would publish, and the archives that are refused."""

import gzip
import io
import tarfile
import zipfile
from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenwire_clustering.core import publishable
from evenwire_clustering.core.progress import silent
from evenwire_clustering.core.publishable import Selection
from evenwire_clustering.corpus.readers import unpacking
from evenwire_clustering.errors import ClusteringError, CorpusError, LimitError
from tests.support.blobs import Link, tar_of, zip_of

FORMS = {"zip": zip_of} | {
    f"tar {each}": partial(tar_of, compression=each) for each in ("", "gz", "bz2", "xz")
}
SITE = {"index.html": b"<p>Home", "docs/caf\xe9 1.html": b"<p>Docs" * 300, "empty.txt": b""}
PRIVATE_KEY = b"-----BEGIN OPENSSH PRIVATE KEY-----\nabc\n"


def unpacked(archive: bytes, selection: Selection | None = None, root: str | None = None):
    files = {}
    for paths, size, pieces in unpacking.unpack(
        io.BytesIO(archive), selection or Selection(), root, silent
    ):
        data = b"".join(pieces)
        assert len(data) == size
        files |= dict.fromkeys(paths, data)
    return files


def first_file(archive: bytes):
    return next(unpacking.unpack(io.BytesIO(archive), Selection(), None, silent))


@pytest.mark.parametrize("pack", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_files(pack):
    assert unpacked(pack(SITE)) == SITE


def test_a_sole_folder_stands_for_the_site_unless_the_root_says_otherwise():
    inside = {f"site/{name}": data for name, data in SITE.items()}
    assert unpacked(zip_of(inside | {"__MACOSX/site/._index.html": b"x"})) == SITE
    assert unpacked(zip_of(inside), root=".") == inside
    assert unpacked(tar_of({f"./{name}": data for name, data in inside.items()})) == inside
    assert unpacked(tar_of(inside | {"notes.txt": b"x"}), root="site/") == SITE


def test_links_within_the_archive_become_copies():
    members = {
        "v2/a.html": b"A",
        "v2/again": Link(".."),
        "latest": Link("v2"),
        "home.html": Link("latest/a.html"),
        "v2/hard.html": Link("v2/a.html", hard=True),
        "circle": Link("circle"),
        "nowhere": Link("gone"),
    }
    paths = ("v2/a.html", "v2/hard.html", "latest/a.html", "latest/hard.html", "home.html")
    selection = Selection()
    assert unpacked(tar_of(members), selection) == dict.fromkeys(paths, b"A")
    assert "'circle', 'latest/again', 'nowhere', 'v2/again'" in selection.notes()[0]


@pytest.mark.parametrize(
    "members",
    [
        {"../x": b"x"},
        {"a/../../x": b"x"},
        {"/etc/x": b"x"},
        {"x": Link("/etc/passwd")},
        {"a/x": Link("../../y")},
        {"x": Link("../y", hard=True)},
        {"a/up": Link(".."), "x": Link("a/up/../y")},
    ],
)
@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_what_points_outside_is_refused_before_any_file_is_read(members, pack):
    with pytest.raises(CorpusError, match="points outside"):
        first_file(pack(SITE | members))


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (tar_of({"a": b"x", "a.txt": b"x", "a/b": b"x"}), "both a file and a folder"),
        (tar_of({"a\nb": b"x"}), "control character"),
        (tar_of({"caf\udce9": b"x"}), "not UTF-8"),
        (tar_of({"x" * 256: b"x"}), "too long"),
        (tar_of({"x" * 40_000: b"x"}), "header"),
        (tar_of({".env": b"x"}), "no file to publish.*'.env'"),
        (tar_of(SITE)[:1536], "cut short"),
        (tar_of(SITE, "gz")[:-8] + bytes(8), "damaged"),
        (zip_of(SITE, zipfile.ZIP_BZIP2), "deflate"),
        (b"name,size\n", "neither a zip nor a tar"),
        (b"", "neither a zip nor a tar"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_its_cause(archive, cause):
    with pytest.raises(ClusteringError, match=cause):
        unpacked(archive)


def test_expansion_is_refused_from_the_headers_alone():
    info = tarfile.TarInfo("zeros")
    info.size = unpacking.ANY_RATIO_BYTES + 1
    with pytest.raises(LimitError, match="expands to over 256 MiB"):
        first_file(gzip.compress(info.tobuf()))
    copies = {f"copy-{n}": Link("zeros") for n in range(256)}
    with pytest.raises(LimitError, match="expands to over 256 MiB"):
        first_file(zip_of({"zeros": bytes(1 << 20)} | copies))


def test_links_cannot_multiply_files_past_the_limit(monkeypatch):
    monkeypatch.setattr(publishable, "MOST_FILES", 1000)
    levels = {f"d{level}/{n}": Link(f"../d{level + 1}") for level in range(6) for n in range(10)}
    with pytest.raises(LimitError, match="over 1,000 files"):
        first_file(tar_of(levels | {"d6/x": b""}))


def test_what_looks_private_is_left_out_and_named_unless_it_is_included():
    private = {
        ".git/config": b"x",
        "docs/.env": b"x",
        "index.html~": b"x",
        "deploy.pem": PRIVATE_KEY,
        "token.txt": b"evw_" + b"0" * 64,
        "reader.conf": b"endpoint = x:1\nkey_id = key_1\nkey = " + b"0" * 64,
        "settings.txt": Link("docs/.env"),
    }
    public = SITE | {".well-known/security.txt": b"x", "keys.html": b"<pre>" + PRIVATE_KEY}
    selection = Selection()
    assert unpacked(tar_of(public | private), selection) == public
    notes = " ".join(selection.notes())
    assert all(repr(name.removesuffix("/config")) in notes for name in private)
    chosen = unpacked(tar_of(public | private), Selection(["*.pem", ".git"], exclude=["docs"]))
    assert chosen.keys() ^ public.keys() == {"deploy.pem", ".git/config", "docs/caf\xe9 1.html"}


_SAMPLES = [pack(SITE | {"link": Link("docs")}) for pack in FORMS.values()]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(_SAMPLES), st.lists(st.tuples(st.integers(0), st.binary(max_size=8))))
def test_a_damaged_archive_is_refused_or_gives_safe_paths(sample, edits):
    archive = bytearray(sample)
    for position, data in edits:
        position %= len(archive)
        archive[position : position + len(data)] = data
    with suppress(ClusteringError):
        for path in unpacked(bytes(archive)):
            assert not {"", ".", ".."} & set(path.split("/"))
