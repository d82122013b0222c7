from collections import Counter
from itertools import chain

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import build_corpus
from evenwire_clustering.update import update_clustering
from tests.clustering.makers import documents, library, random_videos, title, title_labels

SIZES = {f"d{at:02}": 100 * 2 ** (at // 3) + at for at in range(12)}


def updated(before, after, min_size=3):
    old, new = documents(before), documents(after)
    old_labels = cluster_corpus(old, min_size).labels
    update = update_clustering(old, old_labels, new, min_size)
    was = dict(zip(old.names, old_labels.tolist(), strict=True))
    return update, was, dict(zip(new.names, update.clustering.labels.tolist(), strict=True))


def test_nothing_changed_means_nothing_moves():
    update, was, now = updated(SIZES, SIZES)
    assert now == was
    assert (update.moved, update.smallest_intersection, update.exposed) == (0, 3, ())


def test_additions_leave_old_objects_under_their_old_numbers():
    update, was, now = updated(SIZES, SIZES | {"x": 1, "y": 2, "z": 3, "near": 199})
    assert {name: now[name] for name in was} == was
    assert (now["x"], now["near"], update.added) == (4, was["d03"], 4)


def test_a_cluster_that_shrinks_merges_whole():
    update, _, now = updated(SIZES, {n: s for n, s in SIZES.items() if n != "d04"})
    assert now["d03"] == now["d05"]
    assert (update.removed, update.moved, update.smallest_intersection) == (1, 0, 2)
    assert update.exposed == ("d03", "d05")


def test_a_little_growth_stays_and_a_lot_is_reported():
    assert updated(SIZES, SIZES | {"d00": 120})[0].moved == 0
    update, _, now = updated(SIZES, SIZES | {"d00": 805})
    assert now["d00"] == now["d09"]
    assert (update.moved, update.smallest_intersection, update.exposed[0]) == (1, 1, "d00")


def test_a_wholly_new_corpus_has_no_intersection():
    update, _, _ = updated(SIZES, {"x": 1, "y": 2, "z": 3})
    assert update.smallest_intersection is None


corpora = st.dictionaries(st.sampled_from("abcdefghijklmn"), st.integers(0, 9), min_size=3)


@settings(derandomize=True, deadline=None)
@given(corpora, corpora)
def test_unchanged_objects_are_never_parted(before, after):
    update, was, now = updated(before, after)
    went = {(was[name], now[name]) for name in after if before.get(name) == after[name]}
    assert len(went) == len(dict(went))
    assert min(Counter(now.values()).values()) >= 3
    assert all(after[name] <= update.clustering.ceilings[now[name]] for name in after)
    pairs = Counter((was[name], now[name]) for name in after if name in before)
    assert update.smallest_intersection == min(pairs.values(), default=None)


@pytest.mark.parametrize("added", [0, 2, 20])
def test_titles_keep_their_clusters(added):
    videos = random_videos(24 + added)
    old, new = library(videos[:24]), library(videos)
    first = cluster_corpus(old, 4, effort=0.05)
    update = update_clustering(old, first.labels, new, 4, effort=0.05)
    found = update.clustering
    assert title_labels(new, found.labels)[:24] == title_labels(old, first.labels)
    assert found.counts.tolist() == np.bincount(title_labels(new, found.labels)).tolist()
    assert found.counts.min() >= 4
    assert (found.shapes.clusters[found.shapes.of_object] == found.labels).all()
    assert (update.added, update.moved) == (added, 0)


def test_a_title_left_alone_joins_the_cheapest_cluster():
    sizes = {"a": 10, "b": 11, "c": 80, "d": 81, "e": 100, "f": 101}
    old = build_corpus(chain(*(title(name, [size]) for name, size in sizes.items())))
    new = build_corpus(chain(*(title(n, [size]) for n, size in sizes.items() if n != "d")))
    update = update_clustering(old, cluster_corpus(old, 2).labels, new, 2)
    a, b, c, e, f = update.clustering.labels
    assert a == b != c == e == f
    assert update.exposed == ("c",)
