"""From the clusters of a library's titles and documents to the shape of every object."""

from collections.abc import Sequence

import numpy as np

from evenwire_clustering.core.arrays import Indices, Integers, positions_by_label
from evenwire_clustering.core.clustering import Clustering, Shapes, padding_cost
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.titles import Rendition, Title
from evenwire_clustering.errors import TooFewObjectsError, quoted
from evenwire_clustering.videos.groups import ceiling, levels


class _ShapeList:
    def __init__(self, sizes: Integers) -> None:
        self.sizes = sizes
        self.of_object = np.full(len(sizes), -1, np.int32)
        self._rows: list[tuple[int, int, int, int]] = []

    def add_objects(self, cluster: int, objects: Integers) -> None:
        self.of_object[objects] = len(self._rows)
        self._rows.append((int(self.sizes[objects].max()), cluster, -1, 0))

    def add_level(self, cluster: int, renditions: Sequence[Rendition]) -> None:
        first = len(self._rows)
        for each in renditions:
            self.of_object[each.segments] = first + np.arange(len(each.segments))
        # The quickest member sets the session's clock, so that none of them stalls.
        period_us = min(each.period_us for each in renditions)
        ceilings = ceiling(renditions, self.sizes).tolist()
        following = [*range(first + 1, first + len(ceilings)), -1]
        self._rows += [
            (size, cluster, after, period_us)
            for size, after in zip(ceilings, following, strict=True)
        ]

    def finish(self) -> Shapes:
        ceilings, clusters, following, durations_us = np.array(self._rows, np.int64).T.copy()
        return Shapes(
            self.of_object,
            ceilings,
            clusters.astype(np.int32),
            following.astype(np.int32),
            durations_us,
        )


def library_clustering(
    corpus: Corpus, title_labels: Indices, document_labels: Indices | None, min_size: int
) -> Clustering:
    """Assemble a library's clustering. The clusters of documents come after those of titles.

    Documents that are too few to have labels hide among the extras of a cluster of titles.
    """
    clusters = [[corpus.titles[at] for at in own] for own in positions_by_label(title_labels)]
    counts = list(map(len, clusters))
    extras = [np.concatenate([title.extras for title in titles]) for titles in clusters]
    if document_labels is None and len(corpus.documents):
        _shelter_documents(corpus, extras, min_size)
    shape_list = _ShapeList(corpus.sizes)
    for cluster, titles in enumerate(clusters):
        _add_cluster(shape_list, cluster, titles, extras[cluster])
    for own in [] if document_labels is None else positions_by_label(document_labels):
        shape_list.add_objects(len(counts), corpus.documents[own])
        counts.append(len(own))
    return _measure(corpus, shape_list.finish(), np.array(counts))


def with_cover(corpus: Corpus, of_object: Indices, each: Integers, following: Indices) -> Integers:
    """Give each object the value that `each` has for its shape, and count cover requests too.

    Those run from a rendition's last segment to the end of its chain, and go to that segment.
    """
    values = each[of_object]
    if not corpus.titles:
        return values
    rest = each.tolist()
    for shape, after in reversed(list(enumerate(following.tolist()))):
        if after >= 0:
            rest[shape] += rest[after]
    for title in corpus.titles:
        for rendition in title.renditions:
            last = rendition.segments[-1]
            values[last] = rest[of_object[last]]
    return values


def _add_cluster(
    shape_list: _ShapeList, cluster: int, titles: Sequence[Title], extras: Integers
) -> None:
    if len(extras):
        shape_list.add_objects(cluster, extras)
    for level in levels(titles, shape_list.sizes):
        shape_list.add_level(cluster, [each for own in level for each in own])


def _shelter_documents(corpus: Corpus, extras: list[Integers], min_size: int) -> None:
    host = int(np.argmax([corpus.sizes[own].max(initial=-1) for own in extras]))
    extras[host] = np.concatenate([extras[host], corpus.documents])
    if len(extras[host]) < min_size:
        raise TooFewObjectsError(
            f"Fewer objects ({len(corpus.documents)}) than min_size ({min_size}) are in no title, "
            f"such as {quoted(corpus.names[corpus.documents[0]])}. Remove them, or add more."
        )


def _measure(corpus: Corpus, shapes: Shapes, counts: Integers) -> Clustering:
    padded = with_cover(corpus, shapes.of_object, shapes.ceilings, shapes.following)
    cost = padding_cost(
        corpus.member_sums(corpus.sizes), corpus.member_sums(padded), corpus.member_weights
    )
    ceilings = np.zeros(len(counts), np.int64)
    np.add.at(ceilings, shapes.clusters, shapes.ceilings)
    labels = shapes.clusters[shapes.of_object]
    return Clustering(labels, ceilings, counts, *cost, video_shapes=shapes)
