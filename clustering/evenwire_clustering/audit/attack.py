"""Classifiers that try to tell a cluster's objects apart, scored on recordings they never saw."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from evenwire_clustering.audit.recordings import Recording
from evenwire_clustering.core.arrays import Floats, Indices, Integers
from evenwire_clustering.core.names import canonical_name
from evenwire_clustering.core.progress import Progress, silent
from evenwire_clustering.core.rates import rate_interval
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.errors import LimitError, TraceError, quoted

MIN_RECORDINGS = 4
MIN_HELD_OUT = 16
MAX_OBJECTS_PER_CLUSTER = 256
SIGNIFICANCE = 0.01

_SHUFFLES_PER_BATCH = 500
_MIN_BATCHES = 20
_MAX_BATCHES = 400


def _nearest(seed: int) -> Any:
    # A tree search compares exact differences. The brute-force one subtracts large squares, whose
    # rounding hides a difference of one byte.
    return KNeighborsClassifier(n_neighbors=1, algorithm="kd_tree")


def _forest(seed: int) -> Any:
    return RandomForestClassifier(n_estimators=60, random_state=seed)


def _everything(recording: Recording) -> Floats:
    return np.concatenate([recording.size_features(), recording.timing_features()])


_CLASSIFIERS: dict[str, tuple[Callable[[Recording], Floats], Callable[[int], Any]]] = {
    "bytes": (Recording.volume, _nearest),
    "sizes and counts": (Recording.size_features, _forest),
    "timing": (Recording.timing_features, _forest),
    "everything": (_everything, _forest),
}


@dataclass(frozen=True)
class Accuracy:
    """How often one classifier named the right object of a known cluster."""

    classifier: str
    accuracy: float
    low: float
    high: float
    """The intervals of an attack's classifiers all hold together, with 95% confidence."""


@dataclass(frozen=True)
class Attack:
    accuracies: tuple[Accuracy, ...]
    chance: float
    held_out: int
    p_value: float
    """How often shuffled labels do as well, by any classifier, overall or in any one cluster."""
    leaking_clusters: tuple[int, ...]

    @property
    def best(self) -> Accuracy:
        return max(self.accuracies, key=lambda each: each.accuracy)

    @property
    def leaks(self) -> bool:
        return self.p_value <= SIGNIFICANCE


def clusters_by_name(
    corpus: Corpus, labels: Indices, recordings: Sequence[Recording]
) -> dict[str, int]:
    """Find the cluster of each recording's document, title or rendition."""
    videos = {
        name: int(each.segments[0])
        for title in corpus.titles
        for each in title.renditions
        for name in (title.name, each.name)
    }
    names = {recording.name for recording in recordings}
    found = {name: videos.get(name, corpus.find(canonical_name(name))) for name in names}
    return {name: int(labels[at]) for name, at in found.items() if at is not None}


def attack(
    recordings: Sequence[Recording],
    clusters: Mapping[str, int],
    *,
    seed: int = 0,
    progress: Progress = silent,
) -> Attack:
    """Train on the earlier half of each object's recordings, and name the later half.

    `clusters` gives each name's cluster, which the observer is assumed to know.
    """
    grouped = _by_cluster(recordings, clusters)
    random = np.random.default_rng(seed)
    # The more clusters share the allowed error, the smaller the p-value that must be resolved.
    batches = min(max(_MIN_BATCHES, len(grouped)), _MAX_BATCHES)
    overall = np.zeros((1 + batches * _SHUFFLES_PER_BATCH, len(_CLASSIFIERS)), np.int64)
    each_p, held_out, lucky = [], 0, 0.0
    for step, objects in enumerate(grouped.values(), 1):
        truth, guesses = _guess(objects, seed)
        hits = _hits(truth, guesses, batches, random)
        overall += hits
        # Half of the allowed error goes to the overall test, and the clusters share the rest.
        each_p.append(_p_value(hits) * 2 * len(grouped))
        held_out += len(truth)
        lucky += len(truth) / len(objects)
        progress(step / len(grouped))
    if held_out < MIN_HELD_OUT:
        raise TraceError(
            f"Only {held_out} recordings can be held out, too few to show a leak. "
            f"Record at least {2 * MIN_HELD_OUT}."
        )
    return Attack(
        tuple(_accuracy(*pair, held_out) for pair in zip(_CLASSIFIERS, overall[0], strict=True)),
        chance=lucky / held_out,
        held_out=held_out,
        p_value=min(1.0, 2 * _p_value(overall), *each_p),
        leaking_clusters=tuple(
            cluster for cluster, p in zip(grouped, each_p, strict=True) if p <= SIGNIFICANCE
        ),
    )


def _by_cluster(
    recordings: Sequence[Recording], clusters: Mapping[str, int]
) -> dict[int, list[list[Recording]]]:
    by_name = defaultdict(list)
    for recording in recordings:
        by_name[recording.name].append(recording)
    grouped = defaultdict(list)
    for name, own in sorted(by_name.items()):
        if name not in clusters:
            raise TraceError(f"{quoted(name)} was recorded, but is in no cluster.")
        if len(own) < MIN_RECORDINGS:
            raise TraceError(f"{quoted(name)} needs {MIN_RECORDINGS} recordings, not {len(own)}.")
        grouped[clusters[name]].append(own)
    if any(len(objects) > MAX_OBJECTS_PER_CLUSTER for objects in grouped.values()):
        raise LimitError(f"Record up to {MAX_OBJECTS_PER_CLUSTER} objects of a cluster.")
    if all(len(objects) < 2 for objects in grouped.values()):
        raise TraceError("No two recorded objects share a cluster, so there is nothing to test.")
    return {cluster: objects for cluster, objects in sorted(grouped.items()) if len(objects) > 1}


def _guess(objects: list[list[Recording]], seed: int) -> tuple[Integers, Integers]:
    """Return the held-out labels, and each classifier's guesses.

    Every object gives as many recordings, from the same rounds, so chance is one in their number.
    """
    rounds = min(map(len, objects))
    recordings = [own[at] for at in range(rounds) for own in objects]
    labels = np.tile(np.arange(len(objects)), rounds)
    cut = (rounds - rounds // 2) * len(objects)
    guesses = []
    for features, classifier in _CLASSIFIERS.values():
        table = np.array([features(recording) for recording in recordings])
        guesses.append(classifier(seed).fit(table[:cut], labels[:cut]).predict(table[cut:]))
    return labels[cut:], np.array(guesses)


def _hits(
    truth: Integers, guesses: Integers, batches: int, random: np.random.Generator
) -> Integers:
    """Count each classifier's right guesses: first as they were, then for each shuffle."""
    copies = np.tile(truth, (_SHUFFLES_PER_BATCH, 1))
    labellings = chain([truth[None]], (random.permuted(copies, axis=1) for _ in range(batches)))
    return np.concatenate([(guesses == labels[:, None]).sum(axis=2) for labels in labellings])


def _p_value(hits: Integers) -> float:
    best = hits.max(axis=1)
    return float((best >= best[0]).mean())


def _accuracy(classifier: str, right: int, held_out: int) -> Accuracy:
    interval = rate_interval(int(right), held_out, 1 - 0.05 / len(_CLASSIFIERS))
    return Accuracy(classifier, int(right) / held_out, *interval)
