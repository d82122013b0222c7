import io
from xml.etree import ElementTree

import numpy as np
import pytest

from evenwire_clustering.audit.attack import attack
from evenwire_clustering.audit.plot import plot_attacks
from evenwire_clustering.audit.recordings import (
    Recording,
    fetch_order,
    read_recordings,
    write_recordings,
)
from evenwire_clustering.errors import TraceError

CLUSTERS = {f"{cluster}{at}": number for number, cluster in enumerate("ab") for at in range(4)}


def record(sizes_of, delay_of=lambda name: 0, seed=0):
    """Fetch every object 12 times from a host that jitters, and slows down as it goes."""
    random = np.random.default_rng(seed)
    recordings = []
    for turn, name in enumerate(fetch_order(list(CLUSTERS), 12, seed)):
        sizes = [-1232, *sizes_of(name)]
        times = np.cumsum(random.exponential(20_000, len(sizes))).astype(int)
        times[1:] += 500 * turn + delay_of(name)
        recordings.append(Recording.from_pairs(name, np.column_stack([times, sizes])))
    return recordings


def shaped(name):
    return [1232] * (5 + 20 * CLUSTERS[name])


@pytest.fixture(scope="module")
def direct():
    return attack(record(lambda name: [900_000_000, 100 + int(name[1])]), CLUSTERS)


def test_one_byte_gives_away_a_direct_fetch(direct):
    assert (direct.best.classifier, direct.best.accuracy) == ("bytes", 1)
    assert (direct.chance, direct.held_out) == (0.25, 48)
    assert direct.leaks
    assert direct.leaking_clusters == (0, 1)


@pytest.mark.parametrize("seed", range(3))
def test_shaped_fetches_stay_at_chance_although_clusters_differ(seed):
    found = attack(record(shaped, seed=seed), CLUSTERS)
    assert not found.leaks
    assert all(each.low <= found.chance <= each.high for each in found.accuracies)


def test_a_title_is_named_by_its_run_of_replies_although_totals_are_equal():
    def session(name):
        return [size for k in range(4) for size in (-80, 5000 + 100 * (k == int(name[1])))]

    by_classifier = {a.classifier: a.accuracy for a in attack(record(session), CLUSTERS).accuracies}
    assert (by_classifier["bytes"], by_classifier["sizes and counts"]) == (0.25, 1)


def test_a_timing_leak_in_one_cluster_is_caught():
    found = attack(record(shaped, lambda name: 10**6 * int(name[1]) * CLUSTERS[name]), CLUSTERS)
    by_classifier = {each.classifier: each for each in found.accuracies}
    assert found.leaking_clusters == (1,)
    assert by_classifier["timing"].low > found.chance == by_classifier["bytes"].accuracy


@pytest.mark.parametrize(
    ("kept", "clusters", "message"),
    [
        (96, {}, "is in no cluster"),
        (24, CLUSTERS, "needs 4 recordings"),
        (96, {name: at for at, name in enumerate(CLUSTERS)}, "nothing to test"),
        (32, {name: max(at, 1) for at, name in enumerate(CLUSTERS)}, "too few to show a leak"),
    ],
)
def test_recordings_that_can_show_nothing_are_refused(kept, clusters, message):
    with pytest.raises(TraceError, match=message):
        attack(record(shaped)[:kept], clusters)


def test_recordings_read_back_in_time_order():
    stream = io.BytesIO()
    write_recordings([Recording.from_pairs("a", [[15, 100], [10, -40]])], stream)
    [found] = read_recordings(io.BytesIO(stream.getvalue()))
    assert (found.times_ns.tolist(), found.sizes.tolist()) == ([0, 5], [-40, 100])


def test_the_plot_keeps_labels_as_text(direct):
    svg = ElementTree.fromstring(plot_attacks({"<script>\x1b&": direct}))
    assert any(text.startswith("<script>&: leaks") for text in svg.itertext())
    assert "100.0%" in svg.itertext()
