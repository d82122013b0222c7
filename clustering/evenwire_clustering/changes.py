"""What changed between two corpora, and what an observer of both clusterings can learn."""

from dataclasses import dataclass

import numpy as np

from evenwire_clustering.core.arrays import Flags, Indices, Integers, Names, name_array
from evenwire_clustering.core.clustering import Clustering
from evenwire_clustering.corpus import Corpus, canonical_names
from evenwire_clustering.corpus.site import Kind
from evenwire_clustering.documents.update import NEW
from evenwire_clustering.errors import ClusteringError, quoted
from evenwire_clustering.pages.bundles import objects_of_resources

_TITLE = len(Kind)


@dataclass(frozen=True, eq=False)
class Update:
    """The counts are of documents, pages and titles."""

    clustering: Clustering
    added: int
    removed: int
    moved: int
    """Those that had to leave the rest of their old cluster."""
    smallest_intersection: int | None
    """The fewest that share both an old and a new cluster. None if nothing survived."""
    exposed: tuple[str, ...]
    """Those whose intersection is under `min_size`: pages first, and then the smallest first."""
    exposed_pages: int
    deleted: tuple[str, ...]
    """The pages that are gone."""
    afresh: bool
    """Whether the old clusters were given up."""
    notes: tuple[str, ...]


class History:
    """Pairs the members of two corpora by name. Arrays list titles, and then documents."""

    def __init__(self, old: Corpus, old_labels: Indices, new: Corpus) -> None:
        if len(old_labels) != len(old):
            raise ClusteringError("The old clustering is not a clustering of the old corpus.")
        self.old, self.old_labels, self.new = old, old_labels, new
        self.gains_site = old.site is None and new.site is not None
        self.old_kinds, self.kinds = _member_kinds(old), _member_kinds(new)
        _, olds, news = np.intersect1d(
            _member_keys(old), _member_keys(new), assume_unique=True, return_indices=True
        )
        self.before = np.full(len(self.kinds), NEW, np.int32)
        """Each member's old cluster, or NEW. What is or was a view hid nobody, so it has NEW."""
        self.before[news] = _member_labels(old, old_labels)[olds]
        self.gone = self.old_kinds != Kind.VIEW
        """For each old member, whether it has no successor."""
        self.gone[olds] = (self.old_kinds[olds] == Kind.PAGE) & (self.kinds[news] == Kind.VIEW)
        self._was = np.full(len(self.kinds), NEW, np.int8)
        self._was[news] = self.old_kinds[olds]
        self._follow_renames(olds, news)
        self._clusters = self.before.copy()
        self.before[(self.kinds == Kind.VIEW) | (self._was == Kind.VIEW)] = NEW

    def staying_in_site(self) -> Indices:
        """Give each object the cluster that it must keep, or NEW if it is new to its kind."""
        staying, first = np.full(len(self.new), NEW, np.int32), len(self.new.titles)
        if not self.gains_site:
            was = np.where(self._was == Kind.VIEW, Kind.PAGE, self._was)
            staying[self.new.documents] = np.where(was == self.kinds, self._clusters, NEW)[first:]
        return staying

    def pairs(self, clustering: Clustering) -> tuple[Integers, Integers, Integers]:
        """Return each survivor's pair of clusters, the pairs, and how many survivors each has."""
        kept, after = self.before != NEW, _member_labels(self.new, clustering.labels)
        keys = self.before[kept].astype(np.int64) << 32 | after[kept]
        distinct, of_survivor, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return of_survivor, np.column_stack([distinct >> 32, distinct & 0xFFFFFFFF]), counts

    def _follow_renames(self, olds: Integers, news: Integers) -> None:
        """A page that now redirects to a new name is the same page, so it keeps its cluster."""
        if self.new.site is None:
            return
        documents, first = self.new.documents, len(self.new.titles)
        renamed = self.gone[olds]
        for old, view in zip(olds[renamed].tolist(), news[renamed].tolist(), strict=True):
            page = first + np.searchsorted(
                documents, self.new.site.page_of[documents[view - first]]
            )
            if self.before[page] == NEW:
                self.before[page], self._was[page] = self.before[view], Kind.PAGE
                self.gone[old] = False


def report(history: History, clustering: Clustering, min_size: int, *, afresh: bool) -> Update:
    of_survivor, pairs, counts = history.pairs(clustering)
    largest_parts = np.zeros(history.old_labels.max() + 1, np.int64)
    np.maximum.at(largest_parts, pairs[:, 0], counts)
    survivors = np.flatnonzero(history.before != NEW)
    watched = _fetched_alone(history.new)[survivors]
    members, intersections = survivors[watched], counts[of_survivor][watched]
    order = np.lexsort((intersections, history.kinds[members] != Kind.PAGE))
    exposed = members[order[(intersections < _promised(history, min_size)[members])[order]]]
    pages = int((history.kinds[exposed] == Kind.PAGE).sum())
    deleted = tuple(_member_names(history.old)[history.gone & (history.old_kinds == Kind.PAGE)])
    return Update(
        clustering,
        added=int((history.kinds != Kind.VIEW).sum()) - len(survivors),
        removed=int(history.gone.sum()),
        moved=len(survivors) - int(largest_parts.sum()),
        smallest_intersection=int(intersections.min()) if len(members) else None,
        exposed=tuple(_member_names(history.new)[exposed].tolist()),
        exposed_pages=pages,
        deleted=deleted,
        afresh=afresh,
        notes=tuple(_notes(history, deleted, pages, min_size, afresh=afresh)),
    )


def _promised(history: History, min_size: int) -> Integers:
    """Return how many each member hid among. A kind that was short of min_size had fewer."""
    if history.new.site is None:
        return np.full(len(history.kinds), min_size)
    kinds = history.kinds if history.gains_site else history.old_kinds
    promised: Integers = np.minimum(np.bincount(kinds, minlength=_TITLE + 1), min_size)
    promised[_TITLE] = min_size
    return promised[history.kinds]


def _fetched_alone(corpus: Corpus) -> Flags:
    """A file that pages load reaches readers inside bundles, so its own cluster tells nothing."""
    alone = np.ones(len(corpus), np.bool)
    if (site := corpus.site) is not None:
        loaded = objects_of_resources(site, corpus)
        loaded = loaded[loaded >= 0]
        alone[loaded] = site.kinds[loaded] != Kind.FILE
    return np.concatenate([np.ones(len(corpus.titles), np.bool), alone[corpus.documents]])


def _notes(
    history: History, deleted: tuple[str, ...], exposed: int, min_size: int, *, afresh: bool
) -> list[str]:
    notes = []
    if history.gains_site:
        notes.append("The old clusters were of files, so pages are clustered afresh.")
    elif history.old.site is not None and history.new.site is None:
        notes.append("The new corpus has no pages, so only single files are hidden from now on.")
    elif afresh:
        notes.append("The old clusters were given up.")
    if deleted:
        notes.append(
            f"Deleted pages: {len(deleted):,}, such as {quoted(deleted[0])}. "
            "A cluster that this left short has gained pages, or merged with another."
        )
    if exposed:
        notes.append(
            f"Pages that hide among fewer than {min_size:,} from someone who sees one reader view "
            f"them both before and after this change: {exposed:,}."
        )
    return notes


def _member_kinds(corpus: Corpus) -> Indices:
    kinds = np.full(len(corpus.titles) + len(corpus.documents), _TITLE, np.int32)
    site = corpus.site
    kinds[len(corpus.titles) :] = Kind.FILE if site is None else site.kinds[corpus.documents]
    return kinds


def _member_labels(corpus: Corpus, labels: Indices) -> Indices:
    firsts = np.array([title.renditions[0].segments[0] for title in corpus.titles], np.int64)
    return np.concatenate([labels[firsts], labels[corpus.documents]])


def _member_names(corpus: Corpus) -> Names:
    titles = name_array([title.name for title in corpus.titles])
    return np.concatenate([titles, corpus.names[corpus.documents]])


def _member_keys(corpus: Corpus) -> Names:
    """No canonical name starts with a slash, so a title's key never equals a document's."""
    keys = canonical_names(_member_names(corpus))
    keys[: len(corpus.titles)] = ["/" + title.name for title in corpus.titles]
    return keys
