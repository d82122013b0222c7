"""One site that covers two, for the time of a deploy, when a name may hold either's content."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from evenwire_clustering.core.arrays import Indices, Integers, Names, name_array
from evenwire_clustering.corpus.site import Kind, Resources, Rows, Site
from evenwire_clustering.corpus.site_builder import MISSING_BYTES
from evenwire_clustering.pages.shell import ShellLimit

# This holds two whole shells, and leaves room in the site's recipe for its keys and origins.
UNITED_SHELL_LIMIT = ShellLimit(16 << 20, 48 << 10)


@dataclass(frozen=True, eq=False)
class Side:
    """A site, and where its objects go in the union."""

    site: Site
    places: Integers
    """The position of each object's own name."""
    sources: Integers
    targets: Integers
    """Each of `sources` may be served at the position beside it: its own, or another spelling's."""


def unite(old: Side, new: Side, count: int) -> Site:
    """Make a site of `count` objects, where each loads what it does in either, at the larger size.

    A name that is in both has the kind that it has in the new site.
    """
    resources, places = _resources(old.site.resources, new.site.resources)
    sides = list(zip((old, new), places, strict=True))
    loads = np.concatenate([_moved(side, side.site.loads, own) for side, own in sides])
    unnamed = np.concatenate([~side.site.named[_spans(side, side.site.loads)] for side, _ in sides])
    distinct = np.unique(loads)
    links = np.concatenate([_moved(side, side.site.links, side.places) for side in (old, new)])
    kinds, page_of, targets = _identities(old, new, count)
    return replace(
        new.site,
        kinds=kinds,
        page_of=page_of,
        targets=targets,
        packed=_larger(count, [(side, side.site.packed) for side in (old, new)]),
        gzipped=_larger(count, [(side, side.site.gzipped) for side in (old, new)]),
        loads=Rows.of_pairs(distinct, count),
        links=Rows.of_pairs(np.unique(links), count),
        named=~np.isin(distinct, loads[unnamed]),
        resources=resources,
        favicon=None if new.site.favicon is None else int(places[1][new.site.favicon]),
        query_keys=tuple(sorted({*old.site.query_keys, *new.site.query_keys})),
        crawled=old.site.crawled or new.site.crawled,
    )


def united_shell(site: Site, old: Sequence[str], new: Sequence[str]) -> tuple[str, ...]:
    """Add the old shell to the new. What cannot go in still travels in its pages' bundles."""
    places = {target: at for at, target in enumerate(site.resources.targets.tolist())}
    kept = [places[target] for target in new]
    extra = np.setdiff1d(np.array([places[target] for target in old], np.int64), kept)
    extra = extra[site.resources.shareable[extra]]
    extra = extra[np.argsort(site.resources.packed[extra], kind="stable")]
    wanted = np.concatenate([np.array(kept, np.int64), extra])
    fitting = wanted[UNITED_SHELL_LIMIT.holds(site, wanted)]
    return tuple(site.resources.targets[np.union1d(fitting, wanted[: len(kept)])].tolist())


def _resources(old: Resources, new: Resources) -> tuple[Resources, list[Integers]]:
    """Return both tables as one, and where each one's rows went."""
    both = old.targets.tolist() + new.targets.tolist()
    rows = {target: at for at, target in enumerate(sorted(set(both)))}
    places = np.array([rows[target] for target in both], np.int64)
    # A resource that only one side has is a 404 while the other is served.
    packed = np.where(np.bincount(places, minlength=len(rows)) == 1, MISSING_BYTES, 0)
    gzipped, shareable = np.zeros(len(rows), np.int64), np.ones(len(rows), np.bool)
    np.maximum.at(packed, places, np.concatenate([old.packed, new.packed]))
    np.maximum.at(gzipped, places, np.concatenate([old.gzipped, new.gzipped]))
    shareable[places[~np.concatenate([old.shareable, new.shareable])]] = False
    united = Resources(name_array(list(rows)), packed, gzipped, shareable)
    return united, np.split(places, [len(old)])


def _identities(old: Side, new: Side, count: int) -> tuple[NDArray[np.int8], Indices, Names]:
    """Return each object's kind, page and target."""
    kinds, page_of = np.empty(count, np.int8), np.empty(count, np.int32)
    targets = name_array([""] * count)
    for side in (old, new):
        site = side.site
        kinds[side.places], targets[side.places] = site.kinds, site.targets
        page_of[side.places] = np.where(site.page_of < 0, -1, side.places[site.page_of])
    # The page of a view that is going away may itself have become a view, or a download.
    views = np.flatnonzero(kinds == Kind.VIEW)
    page_of[views] = page_of[page_of[views]]
    stranded = views[page_of[views] < 0]
    kinds[stranded], page_of[stranded] = Kind.PAGE, stranded
    return kinds, page_of, targets


def _larger(count: int, values: Sequence[tuple[Side, Integers]]) -> Integers:
    larger = np.zeros(count, np.int64)
    for side, own in values:
        np.maximum.at(larger, side.targets, own[side.sources])
    return larger


def _spans(side: Side, rows: Rows) -> Integers:
    """List the positions in `rows.values` of each source's row, one row after another."""
    lengths = np.diff(rows.offsets)[side.sources]
    shifts = rows.offsets[side.sources] - (np.cumsum(lengths) - lengths)
    spans: Integers = np.repeat(shifts, lengths) + np.arange(lengths.sum())
    return spans


def _moved(side: Side, rows: Rows, places: Integers) -> Integers:
    """Return each pair of an object and one of its values, renumbered, as one number."""
    owners = np.repeat(side.targets, np.diff(rows.offsets)[side.sources])
    pairs: Integers = owners << 32 | places[rows.values[_spans(side, rows)]]
    return pairs
