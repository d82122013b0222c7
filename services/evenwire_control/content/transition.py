"""Shapes for the time of a deploy, when each name may hold its old content or its new."""

from dataclasses import replace

import numpy as np

from evenwire_clustering.core.arrays import Flags, Indices, Integers
from evenwire_clustering.core.clustering import Clustering, Shapes
from evenwire_clustering.corpus import Corpus, canonical_names
from evenwire_clustering.corpus.pairing import Pairs, pair
from evenwire_clustering.pages.bundles import bundle_sizes, is_bundled, site_of
from evenwire_clustering.pages.guess import as_files, guess_site
from evenwire_clustering.pages.recipes import shell_in
from evenwire_clustering.pages.union import Side, unite, united_shell
from evenwire_clustering.schedules.model import ScheduleSet

_NONE = -1


def fitting_both(
    old: tuple[Corpus, Shapes], new: tuple[Corpus, Clustering]
) -> tuple[Corpus, Clustering]:
    """Widen the new clustering to every name of either corpus, at the larger of its sizes.

    A name that is going away stays with the rest of its old cluster. A schedule of its own would
    single it out. One that is only spelled anew joins its new spelling. The result has a site if
    the new corpus has one, and each page then loads what it does in either.
    """
    (old_corpus, before), (new_corpus, clustering) = old, new
    if old_corpus.site is not None and new_corpus.site is None:
        old_corpus, kept = as_files(old_corpus)
        before = replace(before, of_object=before.of_object[kept])
    names = _Names(old_corpus, new_corpus)
    if old_corpus.site is None and new_corpus.site is not None:
        site, shell = guess_site(old_corpus, new_corpus, names.shared)
        old_corpus, before = replace(old_corpus, site=site), replace(before, shell=shell)
    corpus = names.united(old_corpus, new_corpus)
    shapes = _shapes(names, (old_corpus, before), (new_corpus, clustering.shapes))
    sizes = corpus.sizes
    if corpus.site is not None:
        shell = united_shell(corpus.site, before.shell, clustering.shell)
        clustering = replace(clustering, shell=shell, changing=True)
        sizes, bundled = bundle_sizes(corpus, shell), is_bundled(corpus.site)
        shapes.of_object[bundled] = shapes.of_object[corpus.site.page_of[bundled]]
    np.maximum.at(shapes.ceilings, shapes.of_object, sizes)
    labels = shapes.clusters[shapes.of_object]
    return corpus, replace(clustering, labels=labels, video_shapes=shapes)


def shapes_of(corpus: Corpus, schedule_set: ScheduleSet) -> Shapes:
    """Recover the shapes that a set was made from, which may span many unfinished deploys."""
    bundling = schedule_set.bundling
    schedules = schedule_set.schedules[: -1 if bundling is None else bundling.shell]
    shell = () if bundling is None else shell_in(bundling.site_recipe)
    ceilings = np.zeros(len(schedules), np.int64)
    sizes = corpus.sizes if bundling is None else bundle_sizes(corpus, shell)
    np.maximum.at(ceilings, schedule_set.of_object, sizes)
    following = [_NONE if each.next_segment is None else each.next_segment for each in schedules]
    return Shapes(
        of_object=schedule_set.of_object,
        ceilings=ceilings,
        clusters=schedule_set.clusters[: len(schedules)],
        following=np.array(following, np.int32),
        durations_us=np.array([each.segment_duration_us for each in schedules], np.int64),
        shell=shell,
    )


class _Names:
    """Every name of two corpora, in order, and which of their objects answer the same requests."""

    def __init__(self, old: Corpus, new: Corpus) -> None:
        old_keys, new_keys = canonical_names(old.names), canonical_names(new.names)
        same, self.respelled = pair(old, old_keys, new, new_keys)
        self.shared = Pairs(*map(np.append, same, self.respelled))
        leaving = np.setdiff1d(np.arange(len(old)), same.olds, assume_unique=True)
        order = np.argsort(np.concatenate([new_keys, old_keys[leaving]]), kind="stable")
        self.all = np.concatenate([new.names, old.names[leaving]])[order]
        self.of_new, of_leaving = np.split(np.argsort(order), [len(new)])
        self.of_old = np.empty(len(old), np.int64)
        self.of_old[same.olds], self.of_old[leaving] = self.of_new[same.news], of_leaving

    def united(self, old: Corpus, new: Corpus) -> Corpus:
        olds, news = self.respelled
        from_old = np.append(np.arange(len(old)), olds), np.append(self.of_old, self.of_new[news])
        from_new = np.append(np.arange(len(new)), news), np.append(self.of_new, self.of_old[olds])
        sizes = np.zeros(len(self.all), np.int64)
        for corpus, (sources, targets) in ((old, from_old), (new, from_new)):
            np.maximum.at(sizes, targets, corpus.sizes[sources])
        if new.site is None:
            return Corpus(self.all, sizes)
        sides = Side(site_of(old), self.of_old, *from_old), Side(new.site, self.of_new, *from_new)
        return Corpus(self.all, sizes, site=unite(*sides, len(self.all)))


def _shapes(names: _Names, old: tuple[Corpus, Shapes], new: tuple[Corpus, Shapes]) -> Shapes:
    """Give every name a shape. Pages follow only pages, and other objects only their like."""
    (old_corpus, before), (new_corpus, after), (olds, news) = old, new, names.shared
    old_pages, new_pages = _bundled(old_corpus), _bundled(new_corpus)
    plain, paged = ~old_pages[olds] & ~new_pages[news], old_pages[olds] & new_pages[news]
    heirs = _where_most_went(before, after, olds[plain], news[plain])
    shapes = _adopt_orphans(before, after, heirs, before.of_object[~old_pages])
    of_old = heirs[before.of_object]
    if old_pages.any():
        heirs = _where_most_went(before, after, olds[paged], news[paged])
        nearest = _nearest(before.ceilings, after, after.of_object[new_pages])
        of_old[old_pages] = np.where(heirs == _NONE, nearest, heirs)[before.of_object[old_pages]]
    of_old[names.respelled.olds] = after.of_object[names.respelled.news]
    of_object = np.empty(len(names.all), np.int32)
    of_object[names.of_old] = of_old
    of_object[names.of_new] = after.of_object
    return replace(shapes, of_object=of_object)


def _bundled(corpus: Corpus) -> Flags:
    return np.zeros(len(corpus), np.bool) if corpus.site is None else is_bundled(corpus.site)


def _nearest(ceilings: Integers, after: Shapes, allowed: Indices) -> Indices:
    """Pick the smallest allowed shape that reaches each ceiling, or else the largest."""
    shapes = np.unique(allowed if len(allowed) else after.of_object)
    shapes = shapes[np.argsort(after.ceilings[shapes], kind="stable")]
    return shapes.take(np.searchsorted(after.ceilings[shapes], ceilings), mode="clip")


def _adopt_orphans(before: Shapes, after: Shapes, heirs: Indices, used: Indices) -> Shapes:
    """Append the `used` old shapes that have no heir to the new ones, each as its own heir."""
    needed = before.durations_us > 0  # A chain of segments must stay whole.
    needed[used] = True
    orphans = np.flatnonzero(needed & (heirs == _NONE))
    heirs[orphans] = len(after.ceilings) + np.arange(len(orphans))
    following = before.following[orphans]
    own_clusters = np.unique(before.clusters[orphans], return_inverse=True)[1].astype(np.int32)
    return Shapes(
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
