"""ffmpeg plays two titles of one cluster through the real programs, before an observer."""

import re
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import read_corpus
from evenwire_clustering.schedule_db import write_schedule_db
from evenwire_clustering.schedules import first_schedule_set
from tests.evidence.titles import Played, make_title, play
from tests.support.traffic import cells
from tests.tunnel.rig import CELL, REQUEST_CELLS, Rig

SHORT_S, LONG_S = 6, 9
QUIET_S = 1.6


@dataclass(frozen=True)
class Session:
    played: Played
    exchanges: int
    cells: tuple[int, int]
    """Seen on the wire each way, less any that a busy machine made HyPace or gpace resend."""
    counters: dict


class Library:
    """A short title with a high bit rate, and a long one with a low one."""

    def __init__(self, rig, packaging):
        self.rig, self.site = rig, rig.folder / "site"
        self.titles = [
            make_title(self.site / "short", packaging, SHORT_S, kilobits=300),
            make_title(self.site / "long", packaging, LONG_S, kilobits=150),
        ]
        corpus = read_corpus(self.site)
        schedule_set = first_schedule_set(corpus, cluster_corpus(corpus, 2, effort=0.01))
        sids = range(1, len(schedule_set.schedules) + 1)
        self.database = write_schedule_db(schedule_set, corpus.names, sids)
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

    def watch(self, *player_options, connect_options=()):
        """Play both titles at once, each as a service of its own so that it has its counters."""
        services = [self.rig.service(self.database, self.upstream) for _ in self.titles]
        clients = [self.rig.connect(each, *connect_options, observed=True) for each in services]
        before = [self.rig.counters(service) for service in services]

        def view(client, title):
            return play(f"{client.url}/{title}", *player_options), client.observer.take(QUIET_S)

        with ThreadPoolExecutor() as pool:
            views = list(pool.map(view, clients, self.titles))
        return [self._session(*each) for each in zip(services, before, views, strict=True)]

    def _session(self, service, before, view):
        played, packets = view
        counters = {name: n - before[name] for name, n in self.rig.counters(service).items()}
        resent = counters["resent_bytes_in"] // CELL, counters["resent_bytes_out"] // CELL
        sent = tuple(seen - again for seen, again in zip(cells(packets), resent, strict=True))
        assert {packet.size for packet in packets} == {CELL, 128}
        return Session(played, counters["exchanges"], sent, counters)


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


def assert_alike_and_whole(library, sessions):
    short, long = sessions
    assert (short.exchanges, short.cells) == (long.exchanges, long.cells)
    assert short.cells[0] == short.exchanges * REQUEST_CELLS
    assert len(short.played.frames) < len(long.played.frames)
    for title, session in zip(library.titles, sessions, strict=True):
        assert session.played.frames == play(str(library.site / title)).frames
        assert session.counters["default_schedules"] == 0


@pytest.mark.parametrize("packaging", ["dash", "dash-no-timeline", "hls"])
def test_titles_played_in_real_time_draw_the_same_exchanges_and_never_stall(rig, packaging):
    library = Library(rig, packaging)
    sessions = library.watch("-re")
    assert_alike_and_whole(library, sessions)
    for title, session, seconds in zip(library.titles, sessions, (SHORT_S, LONG_S), strict=True):
        for served in library.served(title):
            assert len(served) >= seconds
            assert all(at < session.played.began + n for n, at in enumerate(served))


@pytest.mark.parametrize("packaging", ["hls-ladder", "hls-byte-ranges"])
def test_a_player_that_reads_ahead_draws_the_same_exchanges(rig, packaging):
    library = Library(rig, packaging)
    assert_alike_and_whole(library, library.watch())


def test_without_the_clock_the_wire_shows_the_length(rig):
    library = Library(rig, "hls")
    short, long = library.watch(connect_options=["--no-video-clock"])
    assert (short.exchanges, long.exchanges) == (1 + SHORT_S, 1 + LONG_S)
    assert short.cells[1] < long.cells[1]
