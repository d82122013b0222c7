"""Whatever changes what a player fetches is read, or is named."""

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import read_corpus
from evenwire_clustering.errors import CorpusError, TooFewObjectsError
from evenwire_clustering.export import write_corpus
from tests.clustering.corpus.test_manifests import (
    SEGMENTS,
    media,
    mpd,
    outline,
    period,
    playlist,
    template,
)
from tests.clustering.makers import read, write_tree
from tests.clustering.test_fuzz import SIDX

XLINK = 'xmlns:x="http://www.w3.org/1999/xlink" x:href="more.xml"'
SEGMENT = "#EXTINF:2,\n1.m4s"


def master(*lines):
    return "\n".join(["#EXTM3U", *lines])


def variant(uri, bandwidth=1, more=""):
    return f"#EXT-X-STREAM-INF:BANDWIDTH={bandwidth}{more}\n{uri}"


def with_template(element):
    return mpd(period(element + template()))


def refusal(folder, name, manifest):
    write_tree(folder, SEGMENTS | {name: manifest, "v.m3u8": media("2.m4s", "3.m4s")})
    with pytest.raises(CorpusError, match=f"manifest '{name}'") as raised:
        read_corpus(folder)
    return str(raised.value)


HLS_REFUSALS = {
    "EXT-X-DEFINE": playlist('#EXT-X-DEFINE:NAME="n",VALUE="1"', "#EXTINF:2,", "{$n}.m4s"),
    "EXT-X-PART ": playlist('#EXT-X-PART:DURATION=1,URI="2.m4s"', SEGMENT),
    "EXT-X-PRELOAD-HINT": playlist(SEGMENT, '#EXT-X-PRELOAD-HINT:TYPE=PART,URI="2.m4s"'),
    "EXT-X-SKIP": playlist("#EXT-X-SKIP:SKIPPED-SEGMENTS=3", SEGMENT),
    "EXT-X-GAP": playlist(SEGMENT, "#EXT-X-GAP", "#EXTINF:2,", "none.m4s"),
    "EXT-X-START": playlist("#EXT-X-START:TIME-OFFSET=4", SEGMENT),
    "EXT-X-DATERANGE": playlist('#EXT-X-DATERANGE:ID="a",X-ASSET-URI="v.m3u8"', SEGMENT),
    "EXT-X-VENDOR": playlist('#EXT-X-VENDOR:BEACON-URL="b"', SEGMENT),
    "EXT-X-CONTENT-STEERING": master('#EXT-X-CONTENT-STEERING:SERVER-URI="s"', variant("v.m3u8")),
    "no #EXTINF": playlist(SEGMENT, "2.m4s"),
    "#EXT-X-STREAM-INF of its own": master(variant("v.m3u8"), SEGMENT),
    "in the middle of a line": master(variant("v.m3u8", 1, ',NAME="#EXT-X-STREAM-INF:"')),
    "#EXT-X-STREAM-INF with no address": master(variant(""), variant("v.m3u8")),
    "STREAM-INF with no address": master(variant("v.m3u8"), variant("#w.m3u8")),
    "no BANDWIDTH": master(variant("v.m3u8").replace("BANDWIDTH", "bandwidth")),
    "BANDWIDTH in digits": master(variant("v.m3u8", "+1")),
    "over 1,024 variants": master(*[variant("v.m3u8")] * 1025),
    "master playlist inside another": master(variant("t.m3u8")),
    "absolute URL 'https://example.com/1.m4s'": media("https://example.com/1.m4s"),
    "absolute URL '//example.com/v.m3u8'": master(variant("//example.com/v.m3u8")),
}
DASH_REFUSALS = {
    "xlink:href on 'Period'": mpd(period(template()) + f"<Period {XLINK}/>"),
    "xlink:href on 'SegmentList'": mpd(period(f"<SegmentList {XLINK}/>")),
    "several BaseURL": with_template("<BaseURL>./</BaseURL><BaseURL>mirror/</BaseURL>"),
    "absolute URL": with_template("<BaseURL>https://example.com/</BaseURL>"),
    "BaseURL@byteRange": with_template('<BaseURL byteRange="$base$?r=$first$">./</BaseURL>'),
    "Location": mpd("<Location>other.mpd</Location>" + period(template())),
    "ContentSteering": mpd(period(template()) + "<ContentSteering>s</ContentSteering>"),
    "Reporting": mpd(period(template()) + '<Metrics><Reporting schemeIdUri="r"/></Metrics>'),
    "SegmentTemplate@index": mpd(period(template('duration="2" index="i"'))),
    "SegmentTemplate@bitstreamSwitching": mpd(period(template('bitstreamSwitching="b"'))),
    "S@n": mpd(period(template("", '<S d="2"/><S n="3" d="2"/>'))),
    "S@k": mpd(period(template("", '<S d="2" k="2"/>'))),
    "RepresentationIndex": mpd(period("<SegmentBase><RepresentationIndex/></SegmentBase>")),
    "SegmentBase without indexRange": mpd(period("<BaseURL>1.m4s</BaseURL><SegmentBase/>")),
    "range '5-'": mpd(
        period('<SegmentList><SegmentURL media="1.m4s" mediaRange="5-"/></SegmentList>')
    ),
    "dependencyId": with_template('<Representation id="w" dependencyId="v"/>'),
    "event:callback": with_template(
        '<InbandEventStream schemeIdUri="urn:mpeg:dash:event:callback:2015"/>'
    ),
    "EssentialProperty 'urn:new'": with_template('<EssentialProperty schemeIdUri="urn:new"/>'),
    "dynamic": mpd(period(template()), 'type="dynamic"'),
    "periods have different": mpd(period(template(), 'duration="PT6S"') + "<Period/>"),
}


@pytest.mark.parametrize("feature", HLS_REFUSALS)
def test_an_hls_feature_that_is_not_read_is_named(tmp_path, feature):
    assert feature in refusal(tmp_path, "t.m3u8", HLS_REFUSALS[feature])


@pytest.mark.parametrize("feature", DASH_REFUSALS)
def test_a_dash_feature_that_is_not_read_is_named(tmp_path, feature):
    assert feature in refusal(tmp_path, "t.mpd", DASH_REFUSALS[feature])


def test_session_keys_and_data_are_extras_and_subtitles_in_segments_are_a_track(tmp_path):
    top = master(
        '#EXT-X-SESSION-KEY:METHOD=AES-128,URI="key"',
        '#EXT-X-SESSION-DATA:DATA-ID="d",URI="data.json"',
        '#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",URI="en.m3u8"',
        '#EXT-X-I-FRAME-STREAM-INF:BANDWIDTH=1,URI="i.m3u8"',
        "#EXT-X-VENDOR:HARMLESS=1",
        variant("v.m3u8"),
    )
    files = {
        "t.m3u8": top,
        "v.m3u8": media(*SEGMENTS),
        "en.m3u8": media("1.vtt", "2.vtt"),
        "i.m3u8": playlist("#EXT-X-I-FRAMES-ONLY", "#EXTINF:2,", "#EXT-X-BYTERANGE:4@0", "1.m4s"),
    }
    sizes = {"key": 16, "data.json": 2, "1.vtt": 3, "2.vtt": 4}
    corpus = read_corpus(write_tree(tmp_path, SEGMENTS | files | sizes))
    [(_, extras, renditions)] = outline(corpus)
    assert extras == ["data.json", "en.m3u8", "i.m3u8", "key", "t.m3u8", "v.m3u8"]
    assert {track: names for track, names, _ in renditions} == {
        "video": list(SEGMENTS),
        "text": ["1.vtt", "2.vtt"],
    }
    assert not corpus.notes


def test_a_title_with_subtitles_shares_a_cluster_with_one_without(tmp_path):
    subtitles = '#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",URI="en.m3u8"'
    files = SEGMENTS | {"v.m3u8": media(*SEGMENTS)}
    write_tree(tmp_path / "a", files | {"t.m3u8": master(variant("v.m3u8"))})
    files |= {"en.m3u8": media("1.vtt", "2.vtt"), "1.vtt": 3, "2.vtt": 4}
    write_tree(tmp_path / "b", files | {"t.m3u8": master(subtitles, variant("v.m3u8"))})
    assert cluster_corpus(read_corpus(tmp_path), 2, effort=0.01).counts.tolist() == [2]


def test_a_variant_that_is_commented_out_is_not_read(tmp_path):
    top = master("#" + variant("#gone.m3u8"), variant("v.m3u8"))
    files = SEGMENTS | {"t.m3u8": top, "v.m3u8": media(*SEGMENTS)}
    [(_, extras, _)] = outline(read_corpus(write_tree(tmp_path, files)))
    assert extras == ["t.m3u8", "v.m3u8"]


def test_subtitles_with_other_segment_durations_do_not_share_a_cluster(tmp_path):
    def add(name, *durations):
        subtitles = '#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",URI="en.m3u8"'
        files = {f"{at}.vtt": 3 for at in range(len(durations))}
        listed = (f"#EXTINF:{each},\n{at}.vtt" for at, each in enumerate(durations))
        files |= {"en.m3u8": playlist(*listed), "v.m3u8": media(*SEGMENTS)}
        files["t.m3u8"] = master(subtitles, variant("v.m3u8"))
        write_tree(tmp_path / name, SEGMENTS | files)

    add("a", 6, 6)
    add("b", 6, 6, 1)
    add("one-file", 90)
    add("slow", 60, 60)
    with pytest.raises(TooFewObjectsError, match=r"60 s text segments, such as 'slow"):
        cluster_corpus(read_corpus(tmp_path), 2, effort=0.01)
    add("slow-too", 60, 5)
    assert sorted(cluster_corpus(read_corpus(tmp_path), 2, effort=0.01).counts) == [2, 3]


def test_previews_are_no_renditions_and_a_films_subtitle_file_is_an_extra(tmp_path):
    sets = (
        '<AdaptationSet mimeType="video/mp4"><EssentialProperty value="1" '
        'schemeIdUri="http://dashif.org/guidelines/trickmode"/>'
        '<Representation id="fast"><BaseURL>fast.mp4</BaseURL></Representation></AdaptationSet>'
        '<AdaptationSet mimeType="text/vtt">'
        '<Representation id="en"><BaseURL>en.vtt</BaseURL></Representation></AdaptationSet>'
    )
    body = period(template('duration="2" endNumber="3"')).replace("</Period>", sets + "</Period>")
    files = {"t.mpd": mpd(body, 'mediaPresentationDuration="PT2H"'), "fast.mp4": 9, "en.vtt": 5}
    corpus = read_corpus(write_tree(tmp_path, SEGMENTS | files))
    [(_, extras, [(_, names, _)])] = outline(corpus)
    assert (extras, names) == (["en.vtt", "t.mpd"], list(SEGMENTS))
    assert corpus.names[corpus.documents].tolist() == ["fast.mp4"]


def test_with_no_initialization_all_before_the_index_is_the_init_segment(tmp_path):
    (tmp_path / "v.mp4").write_bytes(bytes(7) + SIDX + bytes(50))
    base = '<BaseURL>v.mp4</BaseURL><SegmentBase indexRange="7-62"/>'
    [(_, extras, _)] = outline(read_corpus(write_tree(tmp_path, {"t.mpd": mpd(period(base))})))
    assert extras == ["t.mpd", "v.mp4#bytes=0-6", "v.mp4#bytes=7-62"]


def test_what_follows_the_last_segment_is_an_extra(tmp_path):
    (tmp_path / "v.mp4").write_bytes(SIDX + bytes(50 + 9))
    base = '<BaseURL>v.mp4</BaseURL><SegmentBase indexRange="0-55"/>'
    [(_, extras, _)] = outline(read_corpus(write_tree(tmp_path, {"t.mpd": mpd(period(base))})))
    assert extras == ["t.mpd", "v.mp4#bytes=0-55", "v.mp4#bytes=106-114"]


@pytest.mark.parametrize(
    ("name", "manifest", "note"),
    [
        ("t.m3u8", playlist('#EXT-X-KEY:METHOD=SAMPLE-AES,URI="skd://k"', SEGMENT), "licence"),
        (
            "t.m3u8",
            playlist('#EXT-X-MAP:URI="a"', SEGMENT, '#EXT-X-MAP:URI="b"', "#EXTINF:2,\n2.m4s"),
            "EXT-X-MAP",
        ),
        ("t.mpd", with_template('<ContentProtection schemeIdUri="urn:uuid:1"/>'), "licence"),
        (
            "t.mpd",
            mpd(
                period(template(), 'duration="PT4S"')
                + period(template('duration="2" startNumber="3"'))
            ),
            "Period",
        ),
    ],
)
def test_what_is_read_but_cannot_be_hidden_is_noted(tmp_path, name, manifest, note):
    [found] = read_corpus(write_tree(tmp_path, SEGMENTS | {name: manifest, "a": 1, "b": 1})).notes
    assert name in found
    assert note in found


def test_levels_follow_the_manifests_ladders_and_not_the_real_sizes(tmp_path):
    """In `a`, the rendition that claims the most is the smallest."""
    ladders = {"a": {900: 10, 500: 30, 100: 20}, "b": {8: 90, 7: 80, 6: 70, 5: 60}}
    site = tmp_path / "site"
    for title, ladder in ladders.items():
        files = {"t.m3u8": master(*(variant(f"{rate}.m3u8", rate) for rate in ladder))}
        for rate, size in ladder.items():
            files |= {f"{rate}.m3u8": media(f"{rate}.ts"), f"{rate}.ts": size}
        write_tree(site / title, files)
    with (tmp_path / "scan.csv").open("w") as file:
        write_corpus(read_corpus(site), file)
    corpus = read((tmp_path / "scan.csv").read_text())
    shapes = cluster_corpus(corpus, 2, effort=0.01).shapes.of_object
    shape = dict(zip(corpus.names.tolist(), shapes.tolist(), strict=True))
    assert shape["a/900.ts"] == shape["b/8.ts"] != shape["a/500.ts"] == shape["b/7.ts"]
    assert shape["b/7.ts"] != shape["a/100.ts"] == shape["b/6.ts"] == shape["b/5.ts"]
