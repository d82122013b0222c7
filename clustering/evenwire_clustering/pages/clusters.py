"""The clusters of a site. Pages, downloads and other files never share one."""

from dataclasses import replace

import numpy as np

from evenwire_clustering.core.arrays import Floats, Indices, Integers
from evenwire_clustering.core.clustering import (
    Clustering,
    Objective,
    byte_prices,
    check_min_size,
    measure,
)
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.site import Kind
from evenwire_clustering.documents import cluster_documents
from evenwire_clustering.documents.update import NEW, update_documents
from evenwire_clustering.pages.bundles import (
    bundle_sizes,
    site_of,
    weights_among,
    weights_with_views,
    with_views,
)
from evenwire_clustering.pages.shell import choose_shell
from evenwire_clustering.videos.shapes import library_clustering

_NOUNS = {Kind.PAGE: "page", Kind.DOWNLOAD: "download", Kind.FILE: "other file"}


def groups(corpus: Corpus) -> dict[Kind, Integers]:
    """List the objects of each kind that has any. Views and the parts of titles are in no list."""
    kinds = site_of(corpus).kinds[corpus.documents]
    return {kind: corpus.documents[kinds == kind] for kind in _NOUNS if (kinds == kind).any()}


def cluster_site(
    corpus: Corpus,
    min_size: int,
    objective: Objective,
    *,
    titles: Indices | None = None,
    staying: Indices | None = None,
    seed: int = 0,
) -> Clustering:
    """Choose a shell, and cluster each kind of object. Pages get the lowest numbers after titles.

    `titles` labels the corpus's titles. `staying` has each object's old cluster, or NEW.
    """
    check_min_size(min_size, count=min_size)
    site, members = site_of(corpus), groups(corpus)
    staying = np.full(len(corpus), NEW, np.int32) if staying is None else staying
    shell = _shell(corpus, members.get(Kind.PAGE), min_size, staying)
    sizes, weights = with_views(site, bundle_sizes(corpus, shell)), weights_with_views(corpus)
    labels, exact = np.full(len(corpus), -1, np.int32), not corpus.titles
    for kind, own in members.items():
        goal = Objective.BYTES if kind is Kind.PAGE and corpus.titles else objective
        problem = (sizes[own], min(min_size, len(own)), goal, weights_among(weights, own))
        found = _cluster_group(*problem, staying[own], seed)
        labels[own], exact = labels.max() + 1 + found.labels, exact and found.exact
    views = site.of_kind(Kind.VIEW)
    labels[views] = labels[site.page_of[views]]
    clustering = _measure(replace(corpus, sizes=sizes, weights=weights), labels, titles, min_size)
    return replace(clustering, exact=exact, shell=shell, notes=_shortages(members, min_size))


def _shell(
    corpus: Corpus, pages: Integers | None, min_size: int, staying: Indices
) -> tuple[str, ...]:
    return () if pages is None else choose_shell(corpus, min(min_size, len(pages)), staying[pages])


def _cluster_group(
    sizes: Integers,
    min_size: int,
    objective: Objective,
    weights: Floats | None,
    staying: Indices,
    seed: int,
) -> Clustering:
    if (staying == NEW).all():
        return cluster_documents(sizes, min_size, objective, weights, seed=seed)
    prices = byte_prices(sizes, objective, weights)
    return measure(sizes, update_documents(sizes, prices, staying, min_size), weights)


def _measure(sent: Corpus, labels: Indices, titles: Indices | None, min_size: int) -> Clustering:
    """Work out ceilings and costs from the sizes that travel. No view counts as a member."""
    views = site_of(sent).of_kind(Kind.VIEW)
    if titles is None:
        own = np.delete(np.arange(len(sent)), views)
        found = measure(sent.sizes[own], labels[own], weights_among(sent.weights, own))
        return replace(found, labels=labels)
    documents = labels[sent.documents] if len(sent.documents) else None
    found = library_clustering(sent, titles, documents, min_size)
    uncounted = np.bincount(found.labels[views], minlength=len(found.counts))
    return replace(found, counts=found.counts - uncounted)


def _shortages(members: dict[Kind, Integers], min_size: int) -> tuple[str, ...]:
    return tuple(
        _shortage(_NOUNS[kind], len(own), min_size)
        for kind, own in members.items()
        if len(own) < min_size
    )


def _shortage(noun: str, count: int, min_size: int) -> str:
    if count == 1:
        return f"The site has one {noun}, under min_size ({min_size:,}), so nothing hides it."
    return (
        f"The site has {count:,} {noun}s, under min_size ({min_size:,}). "
        "They form one cluster, and hide only among each other."
    )
