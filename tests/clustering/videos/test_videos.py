from collections import defaultdict
from itertools import chain

import numpy as np
import pytest

from evenwire_clustering.baselines import cluster_greedily, compare
from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import build_corpus
from evenwire_clustering.corpus.entry import Entry, Part, Track
from evenwire_clustering.errors import ScheduleError, TooFewObjectsError
from evenwire_clustering.schedule_db import read_schedule_db, write_schedule_db
from evenwire_clustering.schedules import ScheduleSettings, first_schedule_set, predict_overhead
from evenwire_clustering.storage import dump_clustering, load_clustering
from tests.clustering.makers import (
    grouped,
    library,
    partitions,
    random_videos,
    title,
    title_labels,
    video_overhead,
)


def packaged(name, *renditions, audio=()):
    yield from title(name, *renditions)
    yield Entry(f"{name}/title.mpd", 900 + len(renditions[0]), part=Part(name))
    for index, size in enumerate(audio):
        part = Part(name, f"{name}/a", index, 2_005_333, Track.AUDIO)
        yield Entry(f"{name}/a/{index}", size, part=part)


@pytest.mark.parametrize("seed", range(6))
def test_a_small_library_reaches_the_brute_force_optimum(seed):
    videos = [video.tolist() for video in random_videos(8, seed)]
    best = min(map(video_overhead, partitions(videos, 2 + seed % 2)))
    found = cluster_corpus(library(videos), 2 + seed % 2, effort=0.2)
    assert found.mean_overhead == pytest.approx(best)


@pytest.mark.parametrize("min_size", [4, 25])
def test_the_search_beats_the_greedy_and_reports_its_true_overhead(min_size):
    videos = random_videos(150)
    corpus = library(videos)
    found = cluster_corpus(corpus, min_size, effort=0.02)
    clusters = grouped(videos, title_labels(corpus, found.labels))
    assert found.counts.tolist() == list(map(len, clusters))
    assert found.counts.min() >= min_size
    assert found.mean_overhead == pytest.approx(video_overhead(clusters))
    assert found.mean_overhead < 0.9 * cluster_greedily(corpus, min_size).mean_overhead


def test_a_seed_repeats_and_progress_only_rises():
    corpus, reports = library(random_videos(80)), []
    first = cluster_corpus(corpus, 4, seed=7, effort=0.002, progress=reports.append)
    again = cluster_corpus(corpus, 4, seed=7, effort=0.002)
    other = cluster_corpus(corpus, 4, seed=8, effort=0.002)
    assert first.labels.tolist() == again.labels.tolist() != other.labels.tolist()
    assert reports == sorted(reports)
    assert reports[-1] == 1


def test_each_objective_wins_on_its_own_measure():
    corpus = library(random_videos(60))
    relative, by_bytes = (cluster_corpus(corpus, 6, o, effort=0.05) for o in ("relative", "bytes"))
    assert relative.mean_overhead < by_bytes.mean_overhead
    assert by_bytes.padding_bytes < relative.padding_bytes


@pytest.mark.parametrize("videos", [[[0]] * 4, [[5, 5]] * 6, [[2**44] * 20_000] * 2 + [[1]] * 2])
def test_extreme_libraries_pair_up_without_padding(videos):
    assert cluster_corpus(library(videos), 2, effort=0.1).padding_bytes == 0


def test_the_greedy_merges_its_leftover_into_the_last_cluster():
    corpus = library([[10], [10], [50, 50], [51, 51], [900] * 9])
    assert title_labels(corpus, cluster_greedily(corpus, 2).labels) == [0, 0, 1, 1, 1]


def test_rounding_leaves_videos_alone():
    ours, _, _, padme = compare(library(random_videos(20)), 4, effort=0.01)
    assert (ours.alone, padme.alone) == (0, 20)


def test_min_size_counts_titles_and_not_renditions():
    corpus = build_corpus(chain(title("a", [1], [2], [3]), title("b", [1], [2], [3])))
    with pytest.raises(TooFewObjectsError, match=r"fewer titles \(2\)"):
        cluster_corpus(corpus, 3)


def test_only_equal_segment_durations_share_a_cluster():
    shapes = {"a": ([10], 2), "b": ([900], 2.002), "c": ([10], 4), "d": ([900], 4)}
    corpus = build_corpus(chain(*(title(n, s, seconds=d) for n, (s, d) in shapes.items())))
    assert title_labels(corpus, cluster_corpus(corpus, 2).labels) == [0, 0, 1, 1]
    with pytest.raises(TooFewObjectsError, match="have 2 s video segments, such as 'a'"):
        cluster_corpus(corpus, 3)


def test_titles_with_the_same_ladder_stay_together_where_they_can():
    titles = [title("a", [10]), title("b", [90]), title("c", [9], [10]), title("d", [89], [90])]
    corpus = build_corpus(chain(*titles))
    assert title_labels(corpus, cluster_corpus(corpus, 2).labels) == [0, 0, 1, 1]


@pytest.fixture
def uneven():
    return build_corpus(
        chain(
            packaged("long", [9000, 7000, 8000], [100, 300, 200], audio=[50, 50, 50, 9]),
            packaged("short", [400, 100], [3000, 2000], [5000, 9500], audio=[60, 40]),
            [Entry("player.js", 4000)],
        )
    )


def test_every_level_holds_every_title(uneven):
    found = load_clustering(dump_clustering(cluster_corpus(uneven, 2)))
    sharing = defaultdict(set)
    for name, shape in zip(uneven.names, found.shapes.of_object, strict=True):
        sharing[shape].add(name)
    assert found.counts.tolist() == [2]
    assert {"long/r1/0", "short/r0/0", "short/r1/0"} in sharing.values()
    assert {"long/r0/1", "short/r2/1"} in sharing.values()
    assert {"long/a/0", "short/a/0"} in sharing.values()
    assert {"long/title.mpd", "short/title.mpd", "player.js"} in sharing.values()
    assert (found.shapes.ceilings[found.shapes.of_object] >= uneven.sizes).all()


def test_a_short_title_chains_on_through_the_long_ones_schedules(uneven):
    schedules = first_schedule_set(uneven, cluster_corpus(uneven, 2))
    sids = np.random.default_rng(0).permutation(len(schedules.schedules)) + 1
    database = read_schedule_db(write_schedule_db(schedules, uneven.names, sids.tolist()))
    chained, at = [], database.find("short/r2/0")
    while at is not None:
        schedule = database.schedules[at]
        assert schedule.last_cell_ns < schedule.segment_duration_us * 1000 == 2 * 10**9
        chained.append(at)
        at = schedule.next_segment
    assert chained == [database.find(f"long/r0/{index}") for index in range(3)]
    assert all(database.find(name) is not None for name in uneven.names)
    assert database.schedules[database.find("long/title.mpd")].segment_duration_us == 0


def test_the_prediction_counts_cover_requests():
    corpus = library([[10], [10, 10, 10]])
    schedules = first_schedule_set(corpus, cluster_corpus(corpus, 2))
    assert predict_overhead(corpus, schedules).wire_bytes == 2 * 3 * 2 * 1232


def test_a_segment_that_cannot_be_sent_in_time_is_refused():
    corpus = library([[2_000_000]] * 2)
    with pytest.raises(ScheduleError, match="segment of 2 s would take"):
        first_schedule_set(corpus, cluster_corpus(corpus, 2), ScheduleSettings(guest_rate=1e6))


def test_enough_documents_get_clusters_of_their_own():
    pages = [Entry(f"{size}.html", size) for size in (1, 2, 800, 900)]
    corpus = build_corpus(chain(title("a", [5]), title("b", [6]), pages))
    found = cluster_corpus(corpus, 2)
    assert found.labels.tolist() == [1, 1, 2, 2, 0, 0]
    assert found.padding_bytes == 102
