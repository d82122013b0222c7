"""A few of an audit's recordings, thinned so that they can be drawn."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from evenwire_clustering.audit.recordings import Recording

MOST_CLUSTERS = 8
MOST_OBJECTS = 8
MOST_POINTS = 64


def choose(clusters: Mapping[str, int], leaking: Collection[int]) -> list[str]:
    """Choose names that share their cluster with others, from the leaking clusters first."""
    members = defaultdict(list)
    for name, cluster in sorted(clusters.items()):
        members[cluster].append(name)
    shared = [cluster for cluster, names in members.items() if len(names) > 1]
    shared.sort(key=lambda cluster: (cluster not in leaking, cluster))
    return [
        name
        for cluster in sorted(shared[:MOST_CLUSTERS])
        for name in members[cluster][:MOST_OBJECTS]
    ]


def outlines(recordings: Sequence[Recording], names: Sequence[str]) -> list[list[list[int]]]:
    """Outline the last recording of each name, as [time in µs, bytes from the host so far]."""
    last = {recording.name: recording for recording in recordings}
    return [_outline(last[name]) for name in names]


def _outline(recording: Recording) -> list[list[int]]:
    out = recording.sizes > 0
    points = np.column_stack([recording.times_ns[out] // 1000, np.cumsum(recording.sizes[out])])
    kept = np.linspace(0, len(points) - 1, min(len(points), MOST_POINTS)).round().astype(np.int64)
    outline: list[list[int]] = points[kept].tolist()
    return outline
