"""What bundles and the shell weigh, by the model in docs/reference/bundles.md."""

from collections.abc import Iterable

import numpy as np

from evenwire_clustering.core.arrays import Flags, Floats, Integers, Names
from evenwire_clustering.core.names import canonical_target
from evenwire_clustering.corpus import Corpus, canonical_names
from evenwire_clustering.corpus.site import Site

PART_BYTES = 48
"""What a part adds to a bundle's packed index, besides its target."""


def site_of(corpus: Corpus) -> Site:
    """Return the site of a corpus that the caller knows to have one."""
    assert corpus.site is not None
    return corpus.site


def is_bundled(site: Site) -> Flags:
    """Tell which objects travel as bundles: the pages and their views."""
    return site.page_of >= 0


def part_sizes(packed: Integers, targets: Names) -> Integers:
    sizes: Integers = packed + PART_BYTES + np.strings.str_len(targets)
    return sizes


def resource_sizes(site: Site) -> Integers:
    return part_sizes(site.resources.packed, site.resources.targets)


def in_shell(site: Site, shell: Iterable[str]) -> Flags:
    """Tell which of a site's resources have one of the shell's targets."""
    wanted = set(shell)
    return np.array([target in wanted for target in site.resources.targets.tolist()], np.bool)


def shell_size(site: Site, shell: Iterable[str]) -> int:
    """Return the shell's bytes, without header room."""
    return int(resource_sizes(site)[in_shell(site, shell)].sum())


def bundle_sizes(corpus: Corpus, shell: Iterable[str]) -> Integers:
    """Return each page's and view's bundle, without header room, and each other object's size."""
    site = site_of(corpus)
    carried = np.where(in_shell(site, shell), 0, resource_sizes(site))
    sizes = np.where(is_bundled(site), part_sizes(site.packed, site.targets), corpus.sizes)
    np.add.at(sizes, site.loads.owners, carried[site.loads.values])
    return sizes


def with_views(site: Site, sizes: Integers) -> Integers:
    """Raise each page to the size of its largest view."""
    raised, bundled = sizes.copy(), is_bundled(site)
    np.maximum.at(raised, site.page_of[bundled], sizes[bundled])
    return raised


def weights_with_views(corpus: Corpus) -> Floats | None:
    """Move each view's weight to its page."""
    if corpus.weights is None:
        return None
    site = site_of(corpus)
    owners = np.where(is_bundled(site), site.page_of, np.arange(len(corpus)))
    return np.bincount(owners, corpus.weights, len(corpus)).astype(np.float64)


def weights_among(weights: Floats | None, members: Integers) -> Floats | None:
    """Pick some objects' weights. Where none has any, all count alike."""
    return weights[members] if weights is not None and weights[members].any() else None


def view_shares(corpus: Corpus, pages: Integers) -> Floats:
    """Return the share of all page views that each page gets."""
    weights = weights_among(weights_with_views(corpus), pages)
    shares = np.ones(len(pages)) if weights is None else weights
    return shares / float(shares.sum())


def objects_of_resources(site: Site, corpus: Corpus) -> Integers:
    """Return the object of `corpus` that has each resource's name, or -1."""
    positions = {name: at for at, name in enumerate(canonical_names(corpus.names).tolist())}
    names = (canonical_target(each, site.query_keys) for each in site.resources.targets.tolist())
    return np.array([positions.get(name, -1) for name in names], np.int64)
