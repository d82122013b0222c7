import io
import subprocess

import pytest

from evenwire_clustering.core import limits
from evenwire_clustering.corpus import read_corpus
from evenwire_clustering.errors import CorpusError, LimitError
from evenwire_clustering.export import write_corpus
from evenwire_clustering.storage import dump_corpus, load_corpus
from tests.clustering.makers import read, write_tree

DASH = "-f dash -seg_duration 1 -adaptation_sets 'id=0,streams=v id=1,streams=a'"
HLS = "-f hls -hls_time 1 -hls_playlist_type vod -master_pl_name master.m3u8"
LADDER = "-var_stream_map 'v:0,agroup:a v:1,agroup:a a:0,agroup:a'"
BY_TIME = "'s-$RepresentationID$-$Time$.m4s'"
PACKAGINGS = {
    "timeline": f"{DASH} title.mpd",
    "numbers": f"{DASH} -use_timeline 0 title.mpd",
    "times": f"-avoid_negative_ts make_zero {DASH} -media_seg_name {BY_TIME} title.mpd",
    "list": f"{DASH} -use_template 0 title.mpd",
    "ranges": f"{DASH} -single_file 1 title.mpd",
    "dash and hls": f"{DASH} -hls_playlist 1 title.mpd",
    "ts": f"{HLS} {LADDER} v%v.m3u8",
    "fmp4": f"{HLS} {LADDER} -hls_segment_type fmp4 v%v.m3u8",
    "hls ranges": f"{HLS} {LADDER} -hls_segment_type fmp4 -hls_flags single_file v%v.m3u8",
}
SEGMENTS = {"1.m4s": 10, "2.m4s": 20, "3.m4s": 30}


def ffmpeg(arguments, folder):
    subprocess.run(f"ffmpeg -nostdin -v error {arguments}", shell=True, cwd=folder, check=True)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """Four seconds, in two renditions and sound."""
    folder = tmp_path_factory.mktemp("source")
    ffmpeg(
        "-f lavfi -i testsrc=d=4:s=64x48:r=10 -f lavfi -i sine=d=4:r=48000 -map 0 -map 0 -map 1 "
        "-c:v libx264 -preset ultrafast -pix_fmt yuv420p -g 10 -b:v:0 20k -b:v:1 80k source.mp4",
        folder,
    )
    return folder / "source.mp4"


def outline(corpus):
    return [
        (
            title.name,
            corpus.names[title.extras].tolist(),
            [
                (each.track, corpus.names[each.segments].tolist(), each.durations_us.tolist())
                for each in title.renditions
            ],
        )
        for title in corpus.titles
    ]


def mpd(body, attributes='mediaPresentationDuration="PT6S"'):
    return f'<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" {attributes}>{body}</MPD>'


def period(addressing, attributes=""):
    return (
        f'<Period {attributes}><AdaptationSet id="main" mimeType="video/mp4">{addressing}'
        '<Representation id="v" bandwidth="9"/></AdaptationSet></Period>'
    )


def template(attributes='duration="2"', timeline=""):
    inner = f"<SegmentTimeline>{timeline}</SegmentTimeline>" if timeline else ""
    return f'<SegmentTemplate media="$Number$.m4s" {attributes}>{inner}</SegmentTemplate>'


def playlist(*lines):
    return "\n".join(["#EXTM3U", *lines, "#EXT-X-ENDLIST"])


def media(*uris):
    return playlist(*(f"#EXTINF:2,\n{uri}" for uri in uris))


@pytest.mark.parametrize("packaging", PACKAGINGS)
def test_what_ffmpeg_packages_is_one_title(tmp_path, source, packaging):
    ffmpeg(f"-i {source} -map 0 -c copy {PACKAGINGS[packaging]}", tmp_path)
    corpus = read_corpus(tmp_path)
    [title] = corpus.titles
    assert sorted(each.track for each in title.renditions) == ["audio", "video", "video"]
    assert [len(each.segments) for each in title.renditions if each.track == "video"] == [4, 4]
    assert {each.nominal_duration_us for each in title.renditions} == {1_000_000}
    assert corpus.names[corpus.documents].tolist() == []
    assert corpus.total_bytes == sum(file.stat().st_size for file in tmp_path.iterdir())


def test_every_form_of_a_library_keeps_its_titles(tmp_path, source):
    ffmpeg(f"-i {source} -map 0 -c copy {PACKAGINGS['ranges']}", tmp_path)
    corpus = read_corpus(tmp_path)
    table = io.StringIO()
    write_corpus(corpus, table)
    tar = subprocess.run(["tar", "cz", "."], cwd=tmp_path, check=True, capture_output=True).stdout
    for other in (read(table.getvalue()), read(tar), load_corpus(dump_corpus(corpus))):
        assert outline(other) == outline(corpus)
        assert other.sizes.tolist() == corpus.sizes.tolist()


def test_an_index_gives_the_byte_ranges(tmp_path, source):
    flags = "frag_keyframe+empty_moov+dash+global_sidx+skip_trailer"
    ffmpeg(f"-i {source} -map 0:0 -c copy -movflags {flags} v.mp4", tmp_path)
    data = (tmp_path / "v.mp4").read_bytes()
    index, first = data.index(b"sidx") - 4, data.index(b"moof") - 4
    base = (
        f'<BaseURL>v.mp4</BaseURL><SegmentBase indexRange="{index}-{first - 1}">'
        f'<Initialization range="0-{index - 1}"/></SegmentBase>'
    )
    [(_, extras, [(_, names, durations)])] = outline(
        read_corpus(write_tree(tmp_path, {"t.mpd": mpd(period(base))}))
    )
    assert extras == ["t.mpd", f"v.mp4#bytes=0-{index - 1}", f"v.mp4#bytes={index}-{first - 1}"]
    assert names[0].startswith(f"v.mp4#bytes={first}-")
    assert names[-1].endswith(f"-{len(data) - 1}")
    assert durations == [1_000_000] * 4


@pytest.mark.parametrize(
    "manifest",
    [
        mpd(period(template())),
        mpd(period(template()), 'mediaPresentationDuration="PT6.04S"'),
        mpd(period(template('timescale="10"', '<S t="0" d="20" r="-1"/>'))),
        mpd(period(template("", '<S d="2" r="-1"/><S t="4" d="2"/>')), ""),
        mpd(period(template('duration="2" endNumber="3"')), 'mediaPresentationDuration="PT1H"'),
        mpd(
            period(template(), 'duration="PT4S"') + period(template('duration="2" startNumber="3"'))
        ),
        mpd("<BaseURL>/a%20b/</BaseURL>" + period(template())),
    ],
)
def test_ways_to_describe_three_segments(tmp_path, manifest):
    write_tree(tmp_path / "a b", SEGMENTS | {"t.mpd": manifest})
    [(_, _, [rendition])] = outline(read_corpus(tmp_path))
    assert rendition == ("video", [f"a b/{name}" for name in SEGMENTS], [2_000_000] * 3)


def test_subtitles_and_keys_are_extras_and_a_shared_key_is_a_document(tmp_path):
    key = '#EXT-X-KEY:METHOD=AES-128,URI="/key"'
    master = '#EXTM3U\n#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",URI="en.m3u8"\n'
    files = {
        "a/master.m3u8": master + "#EXT-X-STREAM-INF:BANDWIDTH=1\nv.m3u8?token=1\n",
        "a/v.m3u8": playlist(key, "#EXTINF:2,", "1.ts"),
        "a/en.m3u8": media("en.vtt"),
        "b.m3u8": playlist(key, "#EXTINF:2,", "#EXT-X-BYTERANGE:4@1", "b.ts").replace(
            "#EXT-X-ENDLIST", "#EXTINF:2,\n#EXT-X-BYTERANGE:3\nb.ts\n#EXT-X-ENDLIST"
        ),
    }
    corpus = read_corpus(
        write_tree(tmp_path, files | {"a/1.ts": 5, "a/en.vtt": 2, "b.ts": 8, "key": 16})
    )
    first, second = outline(corpus)
    assert first[1] == ["a/en.m3u8", "a/en.vtt", "a/master.m3u8", "a/v.m3u8"]
    assert second[2][0][1] == ["b.ts#bytes=1-4", "b.ts#bytes=5-7"]
    assert corpus.names[corpus.documents].tolist() == ["key"]


@pytest.mark.parametrize(
    ("name", "manifest", "message"),
    [
        ("t.mpd", "<MPD", "malformed"),
        ("t.mpd", '<!DOCTYPE a [<!ENTITY b "c">]><MPD>&b;</MPD>', "EntitiesForbidden"),
        ("t.mpd", mpd(period(template()), 'type="dynamic"'), "live stream"),
        ("t.mpd", mpd(period(template()), ""), "does not give the length"),
        ("t.mpd", mpd(period(template("", '<S d="1" r="999999999"/>'))), "'4.m4s', which is not"),
        ("t.mpd", mpd(period(template().replace("Number", "Other"))), r"no value for '\$Other"),
        ("t.m3u8", "1.m4s", "#EXTM3U"),
        ("t.m3u8", "#EXTM3U\n#EXTINF:2,\n1.m4s", "live stream"),
        ("t.m3u8", media("../../etc/passwd"), "'etc/passwd', which is not among the files"),
        ("t.m3u8", playlist("#EXTINF:2,", "#EXT-X-BYTERANGE:11@0", "1.m4s"), "outside '1.m4s'"),
    ],
)
def test_a_bad_manifest_is_named_with_its_cause(tmp_path, name, manifest, message):
    write_tree(tmp_path, SEGMENTS | {name: manifest})
    with pytest.raises(CorpusError, match=f"manifest '{name}'.*{message}"):
        read_corpus(tmp_path)
    assert len(read_corpus(tmp_path, manifests=False)) == 4


def test_a_segment_cannot_have_two_schedules(tmp_path):
    manifests = {"a.m3u8": media("1.m4s", "2.m4s"), "b.m3u8": media("1.m4s", "3.m4s")}
    with pytest.raises(CorpusError, match="a name gets one schedule"):
        read_corpus(write_tree(tmp_path, SEGMENTS | manifests))


def test_a_playlist_cannot_be_read_without_end(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_MANIFEST_BYTES", 100_000)
    variants = [f"#EXT-X-STREAM-INF:BANDWIDTH=1\nv.m3u8?{n}" for n in range(100)]
    manifests = {"a.m3u8": playlist(*variants), "v.m3u8": media("1.m4s") + "\n" * 50_000}
    with pytest.raises(LimitError, match="too many times"):
        read_corpus(write_tree(tmp_path, SEGMENTS | manifests))
