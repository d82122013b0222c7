"""What `gpace connect` leaves of a manifest, as the libraries that read a corpus see it."""

import gzip
import random
import re
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import m3u8
import pytest

from evenwire_clustering.corpus import read_corpus
from tests.clustering.corpus.test_manifest_features import master, variant
from tests.clustering.corpus.test_manifests import media, mpd
from tests.clustering.makers import write_tree
from tests.tunnel.rig import Rig, database, schedule

TITLES = 24
CODECS = ["avc1.64,mp4a.40.2", "avc1.64,mp4a.40.2", "avc1.4d,ec-3", "hvc1.2,mp4a.40.2", ""]
TWO_VARIANTS = master(variant("low.m3u8", 1), variant("high.m3u8", 2))


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


def serve(rig, site, settings=""):
    return rig.service(database([schedule(8, first_ms=1500)]), rig.nginx(site, settings))


def random_playlists(draw):
    lines, files = ['#EXT-X-I-FRAME-STREAM-INF:BANDWIDTH=99,URI="i.m3u8"'], {}
    for name in ("a", "b"):
        lines.append(f'#EXT-X-MEDIA:NAME="x,TYPE=y",TYPE=AUDIO,GROUP-ID="{name}",URI="{name}.m3u8"')
    lines.append(variant("a.m3u8", draw.randint(1, 9), ',CODECS="mp4a.40.2"'))
    names = [str(draw.randrange(6)) for _ in range(draw.randint(1, 8))]
    for name in names:
        codecs = draw.choice(CODECS)
        more = f',AVERAGE-BANDWIDTH={draw.randint(1, 9)},AUDIO="{draw.choice("ab")}"'
        more += f',CODECS="{codecs}"' if codecs else ""
        lines.append(variant(f"{name}.m3u8", draw.randint(1, 9), more))
    for name in ("a", "b", *names):
        files |= {f"{name}.m3u8": media(f"{name}.ts"), f"{name}.ts": draw.randint(1, 99)}
    text = draw.choice(["", "\ufeff"]) + master(*lines).replace("\n", draw.choice(["\n", "\r\n"]))
    return files | {"t.m3u8": text, "i.m3u8": "#EXTM3U\n#EXT-X-I-FRAMES-ONLY"}


def left_of_playlist(text):
    playlist = m3u8.loads(text.decode("utf-8-sig"))
    [left] = playlist.playlists
    assert [each.group_id for each in playlist.media] == [left.stream_info.audio]
    assert not playlist.iframe_playlists
    return left.uri.replace("m3u8", "ts")


def random_mpd(draw):
    files = {}

    def adaptation(kind, inside=""):
        for _ in range(draw.randint(1, 4)):
            name = f"{kind}{len(files)}"
            files[name] = draw.randint(1, 99)
            codecs = draw.choice(['codecs="avc1"', 'codecs="vp09"', ""])
            inside += f'<Representation id="{name}" bandwidth="{draw.randint(1, 9)}" {codecs}/>'
        return (
            f'<AdaptationSet mimeType="{kind}/mp4" codecs="{draw.choice(["avc1", "hev1"])}">'
            f'<SegmentTemplate media="$RepresentationID$" duration="6" endNumber="1"/>{inside}'
            "</AdaptationSet>"
        )

    preview = '<EssentialProperty schemeIdUri="http://dashif.org/guidelines/trickmode"/>'
    sets = [adaptation("video") for _ in range(draw.randint(1, 3))]
    sets += [adaptation("audio"), adaptation("image"), adaptation("video", preview)]
    draw.shuffle(sets)
    return files | {"t.mpd": mpd(f"<Period>{''.join(sets)}</Period>")}


def left_of_mpd(text):
    sets = ElementTree.fromstring(text).findall(".//{*}AdaptationSet")
    [sound], [picture] = sorted([r.get("id") for r in s.findall("{*}Representation")] for s in sets)
    assert sound.startswith("audio")
    return picture


@pytest.mark.parametrize(
    ("make", "name", "left_of"),
    [(random_playlists, "t.m3u8", left_of_playlist), (random_mpd, "t.mpd", left_of_mpd)],
)
def test_the_one_rendition_left_is_at_the_step_that_the_corpus_gives_it(rig, make, name, left_of):
    site, draw = rig.folder / "site", random.Random(1)
    ladders = []
    for title in range(TITLES):
        corpus = read_corpus(write_tree(site / str(title), make(draw)))
        pictures = [each for each in corpus.titles[0].renditions if each.track == "video"]
        ladders.append({corpus.names[each.segments[0]]: each.step for each in pictures})
    service = serve(rig, site)
    for step in range(3):
        client = rig.connect(service, "--video-step-down", step)
        with ThreadPoolExecutor(TITLES) as pool:
            responses = pool.map(client.fetch, (f"/{title}/{name}" for title in range(TITLES)))
        for ladder, response in zip(ladders, responses, strict=True):
            assert ladder[left_of(response.body)] == min(step, max(ladder.values()))


def test_no_way_of_asking_gets_the_choice_back(rig):
    site = write_tree(rig.folder / "site", {"t.m3u8": TWO_VARIANTS, "chunked.m3u8": TWO_VARIANTS})
    compress = "gzip on; gzip_types *; location /chunked { sub_filter_types *; sub_filter @ @; }"
    client = rig.connect(serve(rig, site, compress))
    asks = [
        ("/t.m3u8", {"Accept-Encoding": "gzip"}),
        ("/t.m3u8?token=1", {"Range": "bytes=0-"}),
        ("/t.m3u8", {"If-None-Match": "*"}),
        ("/chunked.m3u8", {}),
    ]
    with ThreadPoolExecutor(len(asks)) as pool:
        responses = list(pool.map(lambda ask: client.fetch(ask[0], headers=ask[1]), asks))
    for response in responses:
        assert (response.status, response.headers["ETag"]) == (200, None)
        assert response.body.decode() == master(variant("high.m3u8", 2))


def test_what_cannot_be_cut_is_refused_and_what_offers_no_choice_is_untouched(rig):
    refused = {
        "no-rate.m3u8": re.sub("BANDWIDTH=1", "RESOLUTION=1x1", TWO_VARIANTS),
        "hidden.m3u8": TWO_VARIANTS.replace("#EXT-X", "#EXT-X-NOTE:#EXT-X", 1),
        "many.m3u8": master(*(variant(n) for n in range(1025))),
        "cut-short.mpd": "<MPD><Period>",
        "entity.mpd": '<!DOCTYPE MPD [<!ENTITY r "<Representation/>">]><MPD>&r;</MPD>',
    }
    untouched = {"media.m3u8": media("1.ts"), "plan.mpd": "a project's plan", "empty.mpd": ""}
    site = write_tree(rig.folder / "site", refused | untouched)
    (site / "packed.m3u8.gz").write_bytes(gzip.compress(TWO_VARIANTS.encode()))
    upstream = rig.nginx(site, "gzip_static always;")
    client = rig.connect(rig.service(database([schedule(40, first_ms=1500)]), upstream))
    names = [*refused, *untouched, "packed.m3u8", "missing.m3u8"]
    with ThreadPoolExecutor(len(names)) as pool:
        responses = dict(zip(names, pool.map(client.fetch, (f"/{n}" for n in names)), strict=True))
    for name in [*refused, "packed.m3u8"]:
        assert responses[name].headers["X-Evenwire-Error"] == "bad-manifest", name
    for name, text in untouched.items():
        assert responses[name].body.decode() == text
        assert responses[name].headers["ETag"]
    assert responses["missing.m3u8"].status == 404
