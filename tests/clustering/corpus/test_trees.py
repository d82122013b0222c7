"""One tree gives one corpus, as a folder, an archive or a listing."""

import io
import json
import subprocess
import tarfile
import zipfile

import pytest

from evenwire_clustering.core import limits
from evenwire_clustering.corpus import read_corpus, read_corpus_stream
from evenwire_clustering.errors import CorpusError, LimitError
from tests.clustering.makers import contents, read, write_tree

FILES = {"index.html": 1500, "2024 report.pdf": 70_001, "a/é 1.css": 3, "a/b/empty.txt": 0}


@pytest.fixture
def site(tmp_path):
    return write_tree(tmp_path / "site", FILES)


def output_of(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True).stdout


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, size in files.items():
            archive.writestr(name, bytes(size))
    return buffer.getvalue()


class Pipe(io.BytesIO):
    def seekable(self):
        return False

    def read(self, size=-1):
        return super().read(min(size, 100))


@pytest.mark.parametrize(
    "command",
    [
        r"find . -type f -printf '%s %p\n'",
        r"find . -type f -printf '%P\t%s\n'",
        r"find . -type f -printf '%P,%s\n'",
        r"find . -type f -printf '%s %P\0'",
        r"find . -printf '%s %P\n'",
        r"find . -type f -exec wc -c {} +",
        "du -ab",
        "echo Our site; echo '$ du -ab'; du -ab | sed 's/$/ /'",
        "du -abc $PWD",
        "du -ab ../site | sort -n",
        "tar c .",
        "tar cz -C .. site",
        "tar cJ --format=pax *",
    ],
)
def test_real_tools_give_the_folders_corpus(site, command):
    printed = output_of(command, site)
    assert contents(read(printed)) == contents(read_corpus(site)) == FILES
    assert contents(read_corpus_stream(Pipe(printed))) == FILES


def test_a_zip_by_file_or_pipe():
    data = zipped({"site/": 0, "__MACOSX/._x": 9} | {f"site/{n}": s for n, s in FILES.items()})
    assert contents(read(data)) == contents(read_corpus_stream(Pipe(data))) == FILES
    assert "'site'" in read(data).notes[0]
    assert set(contents(read(data, root="."))) == {f"site/{name}" for name in FILES}


def test_an_s3_listing_with_a_prefix():
    rows = {"": 0, "a/": 0} | FILES
    lines = [f"2024-05-01 09:30:00 {size:>10} www/{name}\n" for name, size in rows.items()]
    printed = "".join(lines) + "\nTotal Objects: 6\n   Total Size: 71504\n"
    assert contents(read(printed, root="www/")) == FILES
    assert "--root" in read(printed).notes[0]


@pytest.mark.parametrize("indent", [None, 2])
def test_an_rclone_listing(indent):
    items = [{"Path": "a", "Size": -1, "IsDir": True}]
    items += [{"Path": n, "Size": s, "IsDir": False, "Hashes": {}} for n, s in FILES.items()]
    assert contents(read(json.dumps(items, indent=indent))) == FILES


def test_links_are_followed_alike_in_a_folder_and_a_tar(site):
    (site / "home.html").symlink_to("index.html")
    (site / "copy.html").hardlink_to(site / "index.html")
    (site / "latest").symlink_to("a/b")
    (site / "a/up").symlink_to("..")
    (site / "dangling").symlink_to("nowhere")
    (site / "loop").symlink_to("loop")
    expected = FILES | {"home.html": 1500, "copy.html": 1500, "latest/empty.txt": 0}
    assert contents(read_corpus(site)) == contents(read(output_of("tar c .", site))) == expected


@pytest.mark.parametrize(
    ("printed", "message"),
    [
        ("4.0K\t./a.html\n12K\t.\n", "Line 1: the size '4.0K' is rounded"),
        ("4\t./a.html\n8\t./b.html\n16\t.\n", "disk blocks"),
        ("9000\t./a\n20001\t.\n", "not their files"),
        ("7\t./a.html\n4096\t./new\n8199\t.\n", "Line 2: 'new' could be a file or an empty folder"),
        ("1 2\n3 4\n", "either end could be the size"),
        ("1 a\n2 b\nfind: denied\n", "Line 3: 'find: denied' is not a name and a size"),
        ("1 a\n2 ./a\n", "Line 2: 'a' is also on line 1"),
        ("2024-05-01 09:30:00    1.2 KiB a\n", "Line 1: the size '1.2 KiB' is rounded"),
        ("                 PRE a/\n", "Line 1: .* Add --recursive"),
        ('[{"Path": "a", "IsDir": true}, {"Path": "b", "Size": 1}]', "lsjson -R"),
        ('[{"Path": "a", "Size": -1}]', "does not know the size of 'a'"),
        ('[{"Key": "a"}]', "Item 1 .* lacks a Path"),
        ('[\n{"Path": "a", "Size": 1},\n', "Line 3: the JSON is malformed"),
        (zipped({"xl/workbook.xml": 1}), "Save the sheet as CSV"),
        (zipped({"../a": 1}), "points outside"),
        (zipped({"a": 1})[:-5], "damaged"),
    ],
)
def test_what_is_ambiguous_or_damaged_is_refused(printed, message):
    with pytest.raises(CorpusError, match=message):
        read(printed)


@pytest.mark.parametrize("length", [512, 1024, 2000, 2048])
def test_a_tar_that_is_cut_short_is_not_taken_for_a_smaller_one(site, length):
    with pytest.raises(CorpusError, match="cut short"):
        read(output_of("tar c index.html a", site)[:length])


def test_a_huge_member_is_refused_from_its_header():
    member = tarfile.TarInfo("bomb")
    member.size = limits.MAX_STREAMED_BYTES + 1
    with pytest.raises(LimitError, match="16 GiB"):
        read_corpus_stream(Pipe(member.tobuf()))


def test_too_many_members_are_refused(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ARCHIVE_MEMBERS", 3)
    with pytest.raises(LimitError, match="members"):
        read(zipped(FILES))


def test_a_file_name_that_is_not_text_is_named(site):
    (site / "caf\udce9").touch()
    with pytest.raises(CorpusError, match=r"'caf\\udce9' is not UTF-8"):
        read_corpus(site)


def test_a_listing_of_videos_warns_that_it_has_no_titles():
    assert "evenwire scan" in read("10 a.mpd\n20 1.m4s\n").notes[0]
