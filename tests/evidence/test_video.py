"""Stock players play two titles of one cluster through the real programs, before an observer."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import read_corpus
from evenwire_clustering.schedule_db import write_schedule_db
from evenwire_clustering.schedules import ScheduleSettings, first_schedule_set
from tests.clustering.makers import write_tree
from tests.evidence.titles import Played, make_title, play, start_hls_js
from tests.support.browser import chromium
from tests.support.traffic import cells
from tests.tunnel.rig import CELL, REQUEST_CELLS, Rig

SHORT_S, LONG_S = 6, 9
# A session has ended when three of its one-second periods have passed in silence.
QUIET_S = 3
# Nearly all that a one-second segment allows, so that a busy machine does not make nginx too slow.
LATEST_FIRST_CELL_US = 750_000


@dataclass(frozen=True)
class Session:
    played: Played | dict
    exchanges: int
    cells: tuple[int, int]
    """Seen on the wire each way, less any that a busy machine made HyPace or gpace resend."""
    counters: dict


def database_of(site, min_size, first_cell_us):
    corpus = read_corpus(site)
    clustering = cluster_corpus(corpus, min_size, effort=0.01)
    schedule_set = first_schedule_set(
        corpus, clustering, ScheduleSettings(first_cell_us=first_cell_us)
    )
    return write_schedule_db(schedule_set, corpus.names, range(1, len(schedule_set.schedules) + 1))


class Library:
    """A short title with a high bit rate, and a long one with half of it."""

    def __init__(self, rig, packaging, kilobits=300, first_cell_us=500_000):
        self.rig, self.site = rig, rig.folder / "site"
        self.titles = [
            make_title(self.site / "short", packaging, SHORT_S, kilobits),
            make_title(self.site / "long", packaging, LONG_S, kilobits // 2),
        ]
        self.database = database_of(self.site, 2, first_cell_us)
        self.logs = rig.folder / "served"
        self.logs.mkdir()
        # nginx's usual log line has whole seconds, so the file's name carries the time.
        self.upstream = rig.nginx(self.site, f"access_log {self.logs}/$msec;")

    def served(self, title):
        """When nginx served each segment of each of a title's tracks."""
        segment = rf'/{Path(title).parent}/(chunk-stream\d|title)-?\d+\.\w+ HTTP/1.1" 20'
        tracks = defaultdict(list)
        for log in sorted(self.logs.iterdir()):
            for track in re.findall(segment, log.read_text()):
                tracks[track].append(float(log.name))
        assert tracks
        return tracks.values()

    def watch(self, player, *connect_options):
        """Play both titles at once, each as a service of its own so that it has its counters."""
        services = [self.rig.service(self.database, self.upstream) for _ in self.titles]
        clients = [self.rig.connect(each, *connect_options, observed=True) for each in services]
        before = [self.rig.counters(service) for service in services]
        plays = player([client.url for client in clients], self.titles)
        with ThreadPoolExecutor() as pool:
            packets = list(pool.map(lambda client: client.observer.take(QUIET_S), clients))
        return [self._session(*each) for each in zip(services, before, plays, packets, strict=True)]

    def _session(self, service, before, played, packets):
        counters = {name: n - before[name] for name, n in self.rig.counters(service).items()}
        resent = counters["resent_bytes_in"] // CELL, counters["resent_bytes_out"] // CELL
        sent = tuple(seen - again for seen, again in zip(cells(packets), resent, strict=True))
        assert {packet.size for packet in packets} == {CELL, 128}
        return Session(played, counters["exchanges"], sent, counters)


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


def ffmpeg(*options):
    def play_all(origins, titles):
        with ThreadPoolExecutor() as pool:
            return list(
                pool.map(lambda at, title: play(f"{at}/{title}", *options), origins, titles)
            )

    return play_all


def hls_js(origins, titles):
    with chromium() as browser:
        pages = [start_hls_js(browser, *each) for each in zip(origins, titles, strict=True)]
        ends = (page.wait_for_function("outcome()", polling=200, timeout=120_000) for page in pages)
        return [end.json_value() for end in ends]


def assert_alike(short, long):
    assert (short.exchanges, short.cells) == (long.exchanges, long.cells)
    assert short.cells[0] == short.exchanges * REQUEST_CELLS
    assert short.counters["default_schedules"] == long.counters["default_schedules"] == 0


def assert_alike_and_whole(library, sessions):
    short, long = sessions
    assert_alike(short, long)
    assert len(short.played.frames) < len(long.played.frames)
    for title, session in zip(library.titles, sessions, strict=True):
        assert session.played.frames == play(str(library.site / title)).frames


@pytest.mark.parametrize("packaging", ["dash", "dash-no-timeline", "hls"])
def test_titles_played_in_real_time_draw_the_same_exchanges_and_never_stall(rig, packaging):
    library = Library(rig, packaging)
    sessions = library.watch(ffmpeg("-re"))
    assert_alike_and_whole(library, sessions)
    for title, session, seconds in zip(library.titles, sessions, (SHORT_S, LONG_S), strict=True):
        for served in library.served(title):
            assert len(served) >= seconds
            assert all(at < session.played.began + n for n, at in enumerate(served))


@pytest.mark.parametrize("packaging", ["hls-ladder", "hls-byte-ranges", "dash-indexed"])
def test_a_player_that_reads_ahead_draws_the_same_exchanges(rig, packaging):
    # Listed byte ranges cannot be guessed, so the player needs the rest of each period to ask.
    first_cell_us = 300_000 if packaging == "hls-byte-ranges" else LATEST_FIRST_CELL_US
    library = Library(rig, packaging, first_cell_us=first_cell_us)
    assert_alike_and_whole(library, library.watch(ffmpeg()))


def test_without_the_clock_the_wire_shows_the_length(rig):
    library = Library(rig, "hls")
    short, long = library.watch(ffmpeg(), "--no-video-clock")
    assert (short.exchanges, long.exchanges) == (1 + SHORT_S, 1 + LONG_S)
    assert short.cells[1] < long.cells[1]


def test_hls_js_plays_the_best_rendition_and_only_without_the_clock_does_the_title_show(rig):
    library = Library(rig, "hls-adaptive", kilobits=1600, first_cell_us=LATEST_FIRST_CELL_US)
    sessions = library.watch(hls_js)
    assert_alike(*sessions)
    for session, seconds in zip(sessions, (SHORT_S, LONG_S), strict=True):
        whole = pytest.approx(seconds, abs=0.3)
        assert session.played == {"errors": [], "seconds": whole, "height": 360, "levels": 1}
    short, long = library.watch(hls_js, "--no-video-clock")
    assert short.played["levels"] == long.played["levels"] == 3
    assert (short.exchanges, short.cells) != (long.exchanges, long.cells)


def test_a_seek_does_not_wait_for_its_slot(rig):
    """Segments last ten minutes, so a request that waited for a slot would never be answered."""
    segments = {f"{number}.ts": f"segment {number}" for number in range(1, 21)}
    listed = "".join(f"#EXTINF:600,\n{name}\n" for name in segments)
    site = write_tree(
        rig.folder / "site", segments | {"t.m3u8": f"#EXTM3U\n{listed}#EXT-X-ENDLIST"}
    )
    client = rig.connect(rig.service(database_of(site, 1, 500_000), rig.nginx(site)))

    def read(*numbers):
        for number in numbers:
            assert client.fetch(f"/{number}.ts").body == b"segment %d" % number

    read(1, 2, 3, 8, 9, 10)
    # A browser gives up on the segment that it was waiting for, and then asks for another.
    abandoned = client.connection()
    abandoned.request("GET", "/11.ts")
    abandoned.close()
    read(12, 13, 14)
