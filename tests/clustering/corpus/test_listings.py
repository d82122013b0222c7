"""A listing gives the right names and sizes, or is refused with its cause."""

import io
import unicodedata
from urllib.parse import quote

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.core.names import canonical_target
from evenwire_clustering.corpus import read_corpus
from evenwire_clustering.errors import CorpusError
from evenwire_clustering.export import write_corpus
from evenwire_clustering.schedule_db import read_schedule_db, write_schedule_db
from evenwire_clustering.schedules import first_schedule_set
from tests.clustering.corpus.test_trees import FILES, output_of
from tests.clustering.makers import contents, documents, read, write_tree

MIXED_TIMES = "touch -d '2024-03-01 09:15' index.html; "


@pytest.fixture
def site(tmp_path):
    return write_tree(tmp_path / "site", FILES)


def each_file(line):
    return "".join(line.format(name=name, size=size) + "\n" for name, size in FILES.items())


@pytest.mark.parametrize(
    "command",
    [
        "du -ab --time",
        "du -abc --time ../site",
        "du -ab --time --time-style=full-iso",
        "du -ab --time --time-style=iso",
        "find . -type f -ls",
        "find ../site -ls",
        "find . -type f -exec ls -l {} +",
        "ls -lR",
        "ls -laR ../site",
        "ls -lRis --full-time",
        "ls -lRgG --time-style=long-iso",
        "tar c . | tar tv",
        "tar c -C .. site | LC_ALL=C tar tv --full-time",
        r"find . -type f -printf '%-9s %P\n'",
        r"find . -type f -printf '%-30P %s\n'",
    ],
)
def test_columns_that_real_programs_add_are_accounted_for(site, command):
    assert contents(read(output_of(MIXED_TIMES + command, site))) == FILES


@pytest.mark.parametrize(
    "printed",
    [
        each_file("{size:9} 2024-03-01 09:15:00.120000000 {name}"),
        each_file("2024-03-01 09:15 {size:12}  s3://bucket/{name}"),
        "gs://bucket/a/:\n         0  2024-03-01T09:15:00Z  gs://bucket/a/\n"
        + each_file("{size:10}  2024-03-01T09:15:00Z  gs://bucket/{name}")
        + "TOTAL: 5 objects, 71504 bytes (69.83 KiB)\n",
        "Archive:  site.zip\n  Length      Date    Time    Name\n"
        "---------  ---------- -----   ----\n        0  2024-03-01 09:15   a/\n"
        + each_file("{size:9}  2024-03-01 09:15   {name}")
        + "---------                     -------\n    71504                     5 files\n",
        "drwxr-xr-x          4,096 2024/03/01 09:15:00 .\n"
        + each_file("-rw-r--r-- {size:14,} 2024/03/01 09:15:00 {name}"),
    ],
    ids=["rclone lsl", "s3cmd ls -r", "gsutil ls -lr", "unzip -l", "rsync --list-only"],
)
def test_columns_of_other_programs_are_accounted_for(printed):
    assert contents(read(printed)) == FILES


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("ls -l", "folder 'a' .* not listed"),
        ("ls -l *", "folder 'a/b' .* not listed"),
        ("ls -lRh", "'69K' is rounded"),
        ("ls -lRQ", "quoted or marked"),
        ("ls -lRb", "quoted or marked"),
        ("chmod +x index.html; ls -lRF", "quoted or marked"),
        ("ln -s index.html home.html; ls -lR", "is a link"),
        ("ln index.html home.html; tar c . | tar tv", "is a link"),
        ("ls -s", "disk blocks"),
        ("ls -lR --block-size=1024", "not bytes"),
        ("du -k", "not their files"),
        ("LC_ALL=C ls -lRq", "question marks"),
        ("LS_COLORS='fi=32' ls -l --color=always *.*", "colour codes"),
        ("du -ak", "not bytes"),
        ("du -ak --time", "not bytes"),
        ("du -ak --apparent-size", "not bytes"),
        ("du -am", "not bytes"),
        ("du -a -B512", "not bytes"),
        ("du -a -B1", "not bytes"),
        ("find . -type f -exec du -k {} +", "not bytes"),
        ("du -ah", "rounded"),
        ("du -ab --time --time-style=+%s", "another column"),
        ("find . -type f -exec wc {} +", "another column"),
        ("find . -type f -exec cksum {} +", "another column"),
        ("find . -type f -exec stat -c '%s %Y %n' {} +", "another column"),
        (r"find . -type f -printf '%s %u %P\n'", "another column"),
        (r"find . -type f -printf '%s %p %u\n'", "another column"),
        (r"find . -type f -printf '%p %s %n\n'", "another column"),
        (r"find . -type f -printf '%s %T+ %P\n'", "another column"),
        (r"find . -type f -printf '%P\t%s\t%n\n'", "another column"),
        (r"find . -type f -printf '%s %P,%u\n'", "another column"),
        (r"find . -type f -printf '%T+ %p\t%s\n'", "another column"),
        (r"find . -type f -printf '%s\t%TY-%Tm-%Td %P\n'", "another column"),
        (r"find . -type f -printf '%s\t%u %P\n'", "another column"),
        (r"find . -type f -printf '%s,%u %P\n'", "another column"),
        (r"find . -type f -printf '%p %s\t%Ts\n'", "another column"),
        ("find . -type f -exec stat -c '%s %N' {} +", "quotes or punctuation"),
        ("find . -type f -printf '%s \"%p\"\\n'", "quotes or punctuation"),
        (r"find . -type f -printf '%p: %s\n'", "quotes or punctuation"),
        (r"echo 'Size (KB) Name'; find . -type f -printf '%s %P\n'", "not bytes"),
    ],
)
def test_what_real_programs_leave_unclear_is_refused(site, command, cause):
    with pytest.raises(CorpusError, match=cause):
        read(output_of(command, site))


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        ("  5  2024-03-01T09:15:00Z  gs://b/x\n            gs://b/a/\n", "Line 2: .* --recursive"),
        ("  5  2024-03-01T09:15:00Z  gs://b/x#17092845  metageneration=1\n", "another column"),
        ("5 2024-03-01 09:15:00.120000000 a\n7 b\n", "Line 2: .* like the other lines"),
        ("size,modified\n1500,2024-03-01\n", "a date, but no name"),
        ("        3  2024-03-01 09:15   a/?? 1.css\n", "question marks"),
        ("name,size,unit\na,12,KB\n", "Line 2: the unit 'KB'"),
        ("name,path,size\na,docs/a,1\n", "'name' and 'path' could each"),
        ("folder,file,size\ndocs,a,1\n", "'folder'"),
        ("name,size,bytes\na,1,1024\n", "'size' and 'bytes' could each"),
        ("name,size\ndoku.php?id=hiv,21554\n", "Line 2: .* has a query"),
        ("doku.php?id=hiv,21554\n", "Line 1: .* has a query"),
        ("21554 style.css?3\n", "has a query"),
        ("name,size\n/?p=1,5\n", "has a query"),
        ("name,size\nfaq.html#costs,5\n", "or a fragment"),
        ("name,size\nhttps://example.org/a.html,5\n", "--root https://example.org"),
    ],
)
def test_unclear_columns_and_names_are_refused(printed, cause):
    with pytest.raises(CorpusError, match=cause):
        read(printed)


@pytest.mark.parametrize("name", ["Part {}.mp3", "My Site/{}.html", "2024-03-0{} notes.html"])
@pytest.mark.parametrize(
    "command",
    [
        r"find . -type f -printf '%s %p\n'",
        r"find . -type f -printf '%p,%s\n'",
        r"echo size,name; find . -type f -printf '%s,%P\n'",
        r"printf 'size\tname\n'; find . -type f -printf '%s\t%P\n'",
        "du -ab",
        "du -ab '../the site'",
        "cd ..; du -ab 'the site'",
    ],
)
def test_names_may_all_hold_spaces_where_no_column_could_hide(tmp_path, name, command):
    files = {name.format(1): 7001, name.format(2): 9002}
    assert contents(read(output_of(command, write_tree(tmp_path / "the site", files)))) == files


def test_a_space_in_the_root_is_no_column():
    printed = "7001\tMy Site/a.html\n9002\tMy Site/b.html\n"
    assert contents(read(printed, root="My Site")) == {"a.html": 7001, "b.html": 9002}
    with pytest.raises(CorpusError, match=r"put \./ before each"):
        read(printed)


def test_urls_are_read_once_their_site_is_named():
    printed = "name,size\nhttps://example.org/a.html,5\n"
    assert contents(read(printed, root="https://example.org")) == {"a.html": 5}


def sizes_requested(corpus, *targets):
    """The size of the object whose schedule each request gets. No two objects share one."""
    schedules = first_schedule_set(corpus, cluster_corpus(corpus, 1))
    sids = range(1, len(schedules.schedules) + 1)
    database = read_schedule_db(write_schedule_db(schedules, corpus.names, sids))
    size_of = dict(zip(schedules.of_object.tolist(), corpus.sizes.tolist(), strict=True))
    names = [canonical_target(target) for target in targets]
    found = [size_of.get(database.find(name)) for name in names]
    assert found == [None if (at := corpus.find(n)) is None else corpus.sizes[at] for n in names]
    return found


def test_an_escaped_name_matches_its_request():
    corpus = read("name,size\nannual%20report.pdf,400000\ncaf%C3%A9/index.html,9\n%E9.txt,7\n")
    targets = ("/annual%20report.pdf", "/caf%C3%A9/", "/cafe%CC%81/index.html", "/%E9.txt", "/caf")
    assert sizes_requested(corpus, *targets) == [400_000, 9, 9, 7, None]


@pytest.mark.parametrize("listed", ["NFC", "NFD"])
def test_either_unicode_form_finds_the_object(listed):
    corpus = documents({unicodedata.normalize(listed, "café.pdf"): 400_000})
    assert sizes_requested(corpus, "/caf%C3%A9.pdf", "/cafe%CC%81.pdf") == [400_000] * 2


def test_files_with_odd_names_keep_their_own_schedules_through_a_scan(tmp_path):
    odd = ["100%25.txt", "100%.txt", "what?.html", "doku.php?id=hiv", "caf\xe9", "cafe\u0301"]
    files = {name: 1 + number for number, name in enumerate(odd)}
    folder, scanned = write_tree(tmp_path, files), io.StringIO()
    write_corpus(read_corpus(folder), scanned)
    for printed in (scanned.getvalue(), output_of("du -ab", folder), output_of("ls -l", folder)):
        assert sizes_requested(read(printed), *map(quote, odd)) == [*files.values()]
    assert contents(read("name,size\nwhat?.html,5\n")) == {"what?.html": 5}
