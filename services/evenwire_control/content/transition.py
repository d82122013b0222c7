"""Shapes for the time of a deploy, when each name may hold its old content or its new."""

from dataclasses import replace

import numpy as np

from evenwire_clustering.core.arrays import Indices, Integers
from evenwire_clustering.core.clustering import Clustering, Shapes
from evenwire_clustering.corpus import Corpus, canonical_names
from evenwire_clustering.corpus.pairing import pair
from evenwire_clustering.schedules.model import ScheduleSet

_NONE = -1


def fitting_both(
    old: tuple[Corpus, Shapes], new: tuple[Corpus, Clustering]
) -> tuple[Corpus, Clustering]:
    """Widen the new clustering to every name of either corpus, at the larger of its sizes.

    A name that is going away stays with the rest of its old cluster. A schedule of its own would
    single it out. One that is only spelled anew joins its new spelling.
    """
    (old_corpus, before), (new_corpus, new_clustering) = old, new
    old_keys, new_keys = canonical_names(old_corpus.names), canonical_names(new_corpus.names)
    (olds, news), respelled = pair(old_corpus, old_keys, new_corpus, new_keys)
    leaving = np.setdiff1d(np.arange(len(old_corpus)), olds, assume_unique=True)
    all_olds, all_news = np.append(olds, respelled.olds), np.append(news, respelled.news)
    heirs, shapes = _inherit(before, new_clustering.shapes, all_olds, all_news)
    new_sizes, old_sizes = new_corpus.sizes.copy(), old_corpus.sizes.copy()
    np.maximum.at(new_sizes, all_news, old_corpus.sizes[all_olds])
    np.maximum.at(old_sizes, respelled.olds, new_corpus.sizes[respelled.news])
    of_old = heirs[before.of_object]
    of_old[respelled.olds] = shapes.of_object[respelled.news]

    order = np.argsort(np.concatenate([new_keys, old_keys[leaving]]), kind="stable")
    sizes = np.concatenate([new_sizes, old_sizes[leaving]])
    of_object = np.concatenate([shapes.of_object, of_old[leaving]])
    np.maximum.at(shapes.ceilings, of_object, sizes)

    names = np.concatenate([new_corpus.names, old_corpus.names[leaving]])
    shapes = replace(shapes, of_object=of_object[order])
    labels = shapes.clusters[shapes.of_object]
    return Corpus(names[order], sizes[order]), replace(
        new_clustering, labels=labels, video_shapes=shapes
    )


def shapes_of(corpus: Corpus, schedule_set: ScheduleSet) -> Shapes:
    """Recover the shapes that a set was made from, which may span many unfinished deploys."""
    schedules = schedule_set.schedules[:-1]
    ceilings = np.zeros(len(schedules), np.int64)
    np.maximum.at(ceilings, schedule_set.of_object, corpus.sizes)
    following = [_NONE if each.next_segment is None else each.next_segment for each in schedules]
    return Shapes(
        of_object=schedule_set.of_object,
        ceilings=ceilings,
        clusters=schedule_set.clusters,
        following=np.array(following, np.int32),
        durations_us=np.array([each.segment_duration_us for each in schedules], np.int64),
    )


def _inherit(
    before: Shapes, after: Shapes, olds: Integers, news: Integers
) -> tuple[Indices, Shapes]:
    """Return each old shape's heir, and the new shapes followed by the old ones that have none."""
    heirs = _where_most_went(before, after, olds, news)
    orphans = np.flatnonzero(heirs == _NONE)
    heirs[orphans] = len(after.ceilings) + np.arange(len(orphans))
    following = before.following[orphans]
    own_clusters = np.unique(before.clusters[orphans], return_inverse=True)[1].astype(np.int32)
    return heirs, Shapes(
        of_object=after.of_object,
        ceilings=np.concatenate([after.ceilings, before.ceilings[orphans]]),
        clusters=np.concatenate([after.clusters, own_clusters + after.clusters.max() + 1]),
        following=np.concatenate(
            [after.following, np.where(following == _NONE, following, heirs[following])]
        ),
        durations_us=np.concatenate([after.durations_us, before.durations_us[orphans]]),
    )


def _where_most_went(before: Shapes, after: Shapes, olds: Integers, news: Integers) -> Indices:
    sources, targets = before.of_object[olds], after.of_object[news]
    same_rhythm = before.durations_us[sources] == after.durations_us[targets]
    moves = sources[same_rhythm].astype(np.int64) << 32 | targets[same_rhythm]
    distinct, counts = np.unique(moves, return_counts=True)
    commonest_first = distinct[np.argsort(-counts, kind="stable")]
    with_survivors, first = np.unique(commonest_first >> 32, return_index=True)
    heirs = np.full(len(before.ceilings), _NONE, np.int32)
    heirs[with_survivors] = commonest_first[first] & 0xFFFFFFFF
    return heirs
