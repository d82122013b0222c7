"""What can be assumed of content that was listed as files, while a site replaces it."""

from dataclasses import replace

import numpy as np

from evenwire_clustering.core.arrays import Flags, Integers, Names, name_array
from evenwire_clustering.core.names import canonical_name, target_of
from evenwire_clustering.corpus import Corpus, canonical_names
from evenwire_clustering.corpus.pairing import Pairs
from evenwire_clustering.corpus.site import Kind, Resources, Rows, Site
from evenwire_clustering.pages.bundles import objects_of_resources, site_of

_PAGE_ENDINGS = (".html", ".htm", ".xhtml")
_RESOURCE_ENDINGS = (
    *(".css", ".js", ".mjs", ".woff", ".woff2", ".ttf", ".otf"),
    *(".png", ".jpg", ".jpeg", ".gif", ".svg", ".webp", ".avif", ".ico"),
)


def guess_site(old: Corpus, new: Corpus, shared: Pairs) -> tuple[Site, tuple[str, ...]]:
    """Give a corpus of files a site and a shell that bound what its pages may need.

    A file whose size has not changed is taken to be the same. Any other may not pack at all. Nobody
    knows which pages load the styles, scripts, fonts and images that are going away, so they go in
    the shell. A crawl has seen the server as it is now, so it needs none of those.
    """
    site, names = site_of(new), canonical_names(old.names)
    kinds = np.where(_ending(names, _PAGE_ENDINGS), Kind.PAGE, Kind.FILE).astype(np.int8)
    kinds[shared.olds] = np.where(site.page_of[shared.news] < 0, Kind.FILE, Kind.PAGE)
    packed = old.sizes.copy()
    same = old.sizes[shared.olds] == new.sizes[shared.news]
    packed[shared.olds[same]] = site.packed[shared.news[same]]
    targets = name_array([target_of(name) for name in names.tolist()])
    leaving = _ending(names, _RESOURCE_ENDINGS) & (not site.crawled)
    leaving[shared.olds] = False
    nothing = Rows(np.zeros(len(old) + 1, np.int64), np.zeros(0, np.int32))
    page_of = np.where(kinds == Kind.PAGE, np.arange(len(old)), -1).astype(np.int32)
    resources = _resources(old, new, targets[leaving], old.sizes[leaving])
    unnamed = np.zeros(0, np.bool)
    guessed = Site(kinds, page_of, targets, packed, packed, nothing, nothing, unnamed, resources)
    return guessed, tuple(targets[leaving].tolist())


def as_files(corpus: Corpus) -> tuple[Corpus, Integers]:
    """Drop a corpus's site. Names that differ only by query become one, at the largest size.

    Also returns the old position of each object that is left.
    """
    if not site_of(corpus).query_keys:
        return replace(corpus, site=None), np.arange(len(corpus))
    largest: dict[str, int] = {}
    for at in np.argsort(corpus.sizes, kind="stable").tolist():
        largest[canonical_name(corpus.names[at].partition("?")[0])] = at
    paths = sorted(largest)
    kept = np.array([largest[path] for path in paths], np.int64)
    return Corpus(name_array([path or "/" for path in paths]), corpus.sizes[kept]), kept


def _resources(old: Corpus, new: Corpus, leaving: Names, sizes: Integers) -> Resources:
    """List the new site's resources as the old content has them, and then the `leaving` ones."""
    site = site_of(new)
    olds, news = objects_of_resources(site, old), objects_of_resources(site, new)
    had = (olds >= 0) | (news < 0)
    changed = (olds >= 0) & ((news < 0) | (old.sizes[olds] != new.sizes[news]))
    packed = np.concatenate([np.where(changed, old.sizes[olds], 0)[had], sizes])
    targets = np.concatenate([site.resources.targets[had], leaving])
    return Resources(targets, packed, packed, np.ones(len(packed), np.bool))


def _ending(names: Names, endings: tuple[str, ...]) -> Flags:
    return np.array([name.lower().endswith(endings) for name in names.tolist()], np.bool)
