"""Every parser either reads its input or raises `ClusteringError`.

Random bytes would stop at the first check, so each test damages a valid sample instead.
"""

import gzip
import hashlib
import io
import os
import struct
import tarfile
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenwire_clustering.audit.mentions import Folder
from evenwire_clustering.audit.recordings import read_recordings
from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.core.names import canonical_name, canonical_target
from evenwire_clustering.corpus import build_corpus
from evenwire_clustering.corpus.entry import Reading
from evenwire_clustering.corpus.readers.manifests import tree_entries
from evenwire_clustering.corpus.readers.numbers import parse_whole
from evenwire_clustering.corpus.readers.tree import Tree
from evenwire_clustering.errors import ClusteringError
from evenwire_clustering.export import read_assignments
from evenwire_clustering.profpace.traces import read_traces
from evenwire_clustering.schedule_db import read_schedule_db, write_schedule_db
from evenwire_clustering.schedules import first_schedule_set
from tests.clustering.makers import documents, read
from tests.clustering.schedules.test_site_databases import WRITTEN

EXAMPLES = int(os.environ.get("EVENWIRE_FUZZ_EXAMPLES", "100"))
fuzz = settings(derandomize=True, deadline=None, max_examples=EXAMPLES)

TOKENS = [bytes([byte]) for byte in b'\0\n\r\t ",;-./019e<>[]{}$@#\\\xff']
TOKENS += [b"", b"9" * 25, b"..", b"nan", b"1e999", b"\\ud800", b"<![", b"//[", b"null"]
CORPUS = documents({"a.html": 5, "s.css": 9000})
SCHEDULES = first_schedule_set(CORPUS, cluster_corpus(CORPUS, 1))


@st.composite
def damaged(draw, sample):
    data = bytearray(sample)
    random = draw(st.randoms(use_true_random=True))
    for _ in range(random.randint(1, 3)):
        at = random.randrange(len(data) + 1)
        token = random.choice(TOKENS) if random.random() < 0.8 else random.randbytes(2)
        data[at : at + random.choice([0, len(token), len(token), 4])] = token
    return bytes(data)


def tar():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(tarfile.TarInfo("é/a"), io.BytesIO())
    return buffer.getvalue()[:2560]


def zipped():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.ts"), "x")
        playlist = "#EXTM3U\n#EXTINF:2,\na.ts\n#EXT-X-ENDLIST"
        archive.writestr(zipfile.ZipInfo("a.m3u8"), playlist, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


CORPORA = {
    "csv": b'name,size,weight\na,"1,200",0.5\nb/c,7,2\n',
    "videos": b"name;segment;size;duration\nv;0;12;2,5\nv;1;13;1\nw;0;5;2,5\n",
    "library": b"name,size,title,rendition,track,segment\nm,1,t,,,\ns,2,t,r,audio,0\nd,3,,,,\n",
    "du": b"12\t./a/b.c\n4108\t./a\n7\t./d.e\n8211\t.\n",
    "s3": b"2024-05-01 09:30:00   12 a/b\n2024-05-01 09:30:00    0 a/\n",
    "ls": b".:\ntotal 8\ndrwxr-xr-x 2 u g 4096 Mar  1  2024 a\n\n./a:\n"
    b"-rw-r--r-- 1 u g 12 Mar  1 09:15 b%20c\n",
    "find": b" 7 4 -rw-r--r-- 1 u g 12 Mar  1 09:15 ./\\303\\251\\ b\n",
    "gsutil": b"  12  2024-03-01T09:15:00Z  gs://b/a\nTOTAL: 1 objects, 12 bytes\n",
    "rclone": b'[{"Path":"a/b","Size":1},{"Path":"a","Size":-1,"IsDir":true}]',
    "gzip": gzip.compress(b"name,size\na,1\n", mtime=0),
    "tar": tar(),
    "zip": zipped(),
}
SIDX = struct.pack(">I4s5I2H6I", 56, b"sidx", 0, 1, 10, 0, 0, 0, 2, 20, 20, 0, 30, 20, 0)
MPD = b'<MPD mediaPresentationDuration="PT4S"><Period><AdaptationSet><Representation id="v">%s'
MPD += b"</Representation></AdaptationSet></Period></MPD>"
INDEXED = MPD % b'<BaseURL>v1</BaseURL><SegmentBase indexRange="0-55"/>'
MANIFESTS = {
    "timeline.mpd": MPD % b'<SegmentTemplate media="$RepresentationID$$Number%01d$" timescale="5">'
    b'<SegmentTimeline><S t="0" d="10" r="-1"/></SegmentTimeline></SegmentTemplate>',
    "list.mpd": MPD % b'<SegmentList duration="2"><Initialization sourceURL="v1" range="0-1"/>'
    b'<SegmentURL media="v2" mediaRange="2-9"/></SegmentList>',
    "media.m3u8": b'#EXTM3U\n#EXT-X-MAP:URI="v1",BYTERANGE="2@0"\n#EXTINF:2.0,\n'
    b"#EXT-X-BYTERANGE:5@2\nv1\n#EXTINF:1,\nv2\n#EXT-X-ENDLIST\n",
    "master.m3u8": b'#EXTM3U\n#EXT-X-MEDIA:TYPE=AUDIO,GROUP-ID="a",URI="child"\n'
    b'#EXT-X-STREAM-INF:BANDWIDTH=1,RESOLUTION=2x2,CODECS="avc1"\nchild\n',
}


def read_tree(files):
    child = b"#EXTM3U\n#EXTINF:2,\nv2\n#EXT-X-ENDLIST"
    files = {"v1": SIDX + bytes(50), "v2": bytes(10), "child": child} | files
    sizes = {name: len(content) for name, content in files.items()}
    tree = Tree(sizes, lambda name, at, length: files[name][at : at + length])
    return build_corpus(tree_entries(tree, Reading()))


def assert_usable(corpus):
    clustering = cluster_corpus(corpus, 1)
    assert len(set(map(canonical_name, corpus.names))) == len(corpus)
    assert (clustering.shapes.ceilings[clustering.shapes.of_object] >= corpus.sizes).all()


def test_the_samples_are_valid():
    assert all(len(read(sample)) for sample in CORPORA.values())
    manifests = MANIFESTS | {"indexed.mpd": INDEXED}
    assert all(read_tree({name: sample}).titles for name, sample in manifests.items())


@pytest.mark.parametrize("form", CORPORA)
@fuzz
@given(st.data())
def test_corpora(form, data):
    with suppress(ClusteringError):
        assert_usable(read(data.draw(damaged(CORPORA[form]))))


@pytest.mark.parametrize("name", MANIFESTS)
@fuzz
@given(st.data())
def test_manifests(name, data):
    with suppress(ClusteringError):
        assert_usable(read_tree({name: data.draw(damaged(MANIFESTS[name]))}))


@fuzz
@given(damaged(SIDX))
def test_segment_indexes(index):
    with suppress(ClusteringError):
        assert_usable(read_tree({"t.mpd": INDEXED, "v1": index + bytes(50)}))


@fuzz
@given(
    damaged(write_schedule_db(SCHEDULES, CORPUS.names, [1, 2, 3])[:-32]) | damaged(WRITTEN[:-32])
)
def test_schedule_databases(body):
    with suppress(ClusteringError):
        database = read_schedule_db(body + hashlib.sha256(body).digest())
        assert database.sid_of("a.html") in database.sids
        assert database.recipe_of("docs") in (
            None,
            *(database.site.recipes if database.site else ()),
        )


@fuzz
@given(damaged(b'{"name":"a","ready":[[1,20],[3,40]],"packets":[[5,-20],[9,40]]}\n'))
def test_traces_and_recordings(line):
    with suppress(ClusteringError):
        assert all(trace.cells_needed(10).min() > 0 for trace in read_traces(io.BytesIO(line)))
    with suppress(ClusteringError):
        for recording in read_recordings(io.BytesIO(line)):
            assert (len(recording.size_features()), len(recording.timing_features())) == (29, 44)


@fuzz
@given(table=damaged(b"name,cluster\na.html,0\ns.css,1\n"))
def test_assignments(tmp_path_factory, table):
    path = tmp_path_factory.getbasetemp() / "fuzzed-assignments.csv"
    path.write_bytes(table)
    with suppress(ClusteringError):
        assert set(read_assignments(path, CORPUS).tolist()) <= {0, 1}


@fuzz
@given(damaged(b'<base href="//h/"><img src=s.css srcset="a 1x,b"><style>@import url(c)</style>'))
def test_pages(content):
    missing, others = Folder(CORPUS, lambda name: content, ["h"]).strays(str(CORPUS.names[0]))
    assert all(url.startswith("/") for url in missing)
    assert all(url.startswith("http") for url in others)


@fuzz
@given(st.text("a./%2eF?#"))
def test_a_canonical_name_is_its_own(target):
    assert canonical_name(canonical_target(target)) == canonical_target(target)


@fuzz
@given(st.integers(0, 2**44), st.sampled_from(["{}", "{:,}", "{:,.2f}", "{}.0", "{} bytes"]))
def test_a_formatted_size_keeps_its_value(size, style):
    assert parse_whole(style.format(size), ",") == size
