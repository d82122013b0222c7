import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenwire_clustering.baselines import compare, greedy_documents, padme, power_of_two
from evenwire_clustering.documents import cluster_documents
from evenwire_clustering.errors import ClusteringError, TooFewObjectsError
from evenwire_clustering.plan import most_private, plan
from tests.clustering.makers import documents, grouped, partitions

seeded = settings(derandomize=True, deadline=None, max_examples=120)
sizes_lists = st.lists(st.integers(0, 6) | st.integers(0, 2**44), min_size=3, max_size=7)
SKEWED = np.random.default_rng(0).lognormal(9, 2, 400).astype(np.int64)


def padding(parts):
    return sum(max(part) - size for part in parts for size in part)


def overhead(parts):
    each = [max(*part, 1) / max(size, 1) - 1 for part in parts for size in part]
    return sum(each) / len(each)


@seeded
@given(sizes_lists, st.integers(1, 3))
def test_both_objectives_match_brute_force(sizes, min_size):
    every = list(partitions(sizes, min_size))
    by_bytes = cluster_documents(sizes, min_size, "bytes")
    relative = cluster_documents(sizes, min_size, "relative")
    assert by_bytes.padding_bytes == min(map(padding, every))
    assert relative.mean_overhead == pytest.approx(min(map(overhead, every)))
    for found in (by_bytes, relative):
        parts = grouped(sizes, found.labels.tolist())
        assert found.exact
        assert found.counts.tolist() == list(map(len, parts))
        assert found.ceilings.tolist() == sorted(set(map(max, parts))) == list(map(max, parts))
        assert found.counts.min() >= min_size


@pytest.mark.parametrize("min_size", [2, 7, 50, 199])
def test_a_large_corpus_matches_the_quadratic_programme(min_size):
    rising = np.sort(np.maximum(SKEWED, 1))
    best = [0.0] + [np.inf] * len(rising)
    for end in range(min_size, len(rising) + 1):
        starts = range(max(0, end - 2 * min_size + 1), end - min_size + 1)
        best[end] = min(best[at] + (rising[end - 1] / rising[at:end] - 1).sum() for at in starts)
    assert cluster_documents(SKEWED, min_size).mean_overhead == pytest.approx(best[-1] / 400)


def test_equal_sizes_may_be_split():
    assert cluster_documents([5, 5, 5, 9], 2, "bytes").counts.tolist() == [2, 2]


def test_an_empty_file_counts_as_one_byte():
    found = cluster_documents([0, 11], 2)
    assert (found.mean_overhead, found.padding_bytes) == (5, 11)


def test_sizes_too_large_to_pack_are_still_sorted():
    sizes = np.tile([2**52, 1], 2000)
    assert cluster_documents(sizes, 2000).labels.tolist() == [1, 0] * 2000


def test_weights_can_pair_documents_that_are_not_neighbours():
    found = cluster_documents([1, 2, 3, 100], 2, "bytes", weights=[1, 1000, 1000, 1])
    assert found.labels.tolist() == [1, 0, 0, 1]
    assert not found.exact


def test_weights_lower_the_weighted_overhead():
    weights = np.random.default_rng(1).pareto(0.7, 400).round()
    plain = cluster_documents(SKEWED, 8)
    unaware = np.average(plain.ceilings[plain.labels] / SKEWED - 1, weights=weights)
    weighted = cluster_documents(SKEWED, 8, weights=weights)
    assert weighted.mean_overhead < unaware / 2
    assert weighted.counts.min() >= 8


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (([1, 2], 3), TooFewObjectsError, r"fewer objects \(2\) than min_size \(3\)"),
        (([], 1), TooFewObjectsError, "fewer objects"),
        (([1, 2], 0), ClusteringError, "at least 1"),
        (([1, -2], 1), ClusteringError, "negative"),
        (([1.5, 2], 1), ClusteringError, "whole"),
        (([1, 2], 1, "bytes", [0, 0]), ClusteringError, "Every weight is 0"),
        (([1, 2], 1, "bytes", [1, np.nan]), ClusteringError, "one weight"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        cluster_documents(*arguments)


@seeded
@given(st.lists(st.integers(1, 1000), min_size=4, max_size=40), st.integers(1, 4))
def test_the_greedy_takes_the_cheapest_dominated_set_each_round(sizes, min_size):
    *rounds, last = grouped(sizes, greedy_documents(np.array(sizes), min_size).tolist())
    left = sizes
    for taken in rounds:
        dominated = [[size for size in left if size <= top] for top in left]
        costs = [overhead([each]) for each in dominated if len(each) >= min_size]
        assert overhead([taken]) == pytest.approx(min(costs), abs=1e-9)
        left = [size for size in left if size > max(taken)]
    assert last == left
    assert len(last) >= min_size


def test_rounding_baselines():
    sizes = np.array([0, 1, 2, 3, 9, 1024, 1025, 1_000_000])
    assert power_of_two(sizes).tolist() == [1, 1, 2, 4, 16, 1024, 2048, 1_048_576]
    assert padme(sizes).tolist() == [0, 1, 2, 3, 10, 1024, 1088, 1_015_808]


@pytest.fixture(scope="module")
def corpus():
    return documents({f"d{at}": int(size) for at, size in enumerate(SKEWED)})


def test_the_comparison_shows_what_rounding_leaves_alone(corpus):
    ours, greedy, _, rounded = compare(corpus, 8)
    assert ours.mean_overhead < greedy.mean_overhead
    assert (ours.alone, greedy.alone) == (0, 0)
    assert rounded.method == "Padmé"
    assert rounded.alone > 0


def test_a_plan_rises_to_one_cluster(corpus):
    rows = plan(corpus)
    assert [row.min_size for row in rows] == [2, 4, 8, 16, 32, 64, 128, 256, 400]
    assert [row.mean_overhead for row in rows] == sorted(row.mean_overhead for row in rows)
    assert rows[-1].clusters == 1


@pytest.mark.parametrize(
    ("objective", "figure"), [("relative", "mean_overhead"), ("bytes", "total_overhead")]
)
def test_a_budget_buys_the_largest_min_size_within_it(corpus, objective, figure):
    best = most_private(corpus, 0.9, objective)
    [next_up] = plan(corpus, [best.min_size + 1], objective)
    assert getattr(best, figure) <= 0.9 < getattr(next_up, figure)


def test_a_budget_at_either_extreme():
    corpus = documents({"a": 1, "b": 2, "c": 4, "d": 8})
    assert most_private(corpus, 0).min_size == 1
    assert most_private(corpus, 100).min_size == 4
