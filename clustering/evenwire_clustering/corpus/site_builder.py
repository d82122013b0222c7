"""Collects what is known of a site by name, in any order, and packs it into arrays."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from evenwire_clustering.core.arrays import Flags, Indices, Integers, Names, name_array
from evenwire_clustering.core.names import canonical_name, canonical_target, target_of
from evenwire_clustering.corpus.entry import Entry
from evenwire_clustering.corpus.site import Kind, Resources, Rows, Site

MISSING_BYTES = 1024
"""The room for the body of a 404 that nobody has seen."""


class Sizes(NamedTuple):
    """A body's bytes: as it is, in a bundle, and with gzip."""

    plain: int
    packed: int
    gzipped: int


class _Object(NamedTuple):
    name: str
    kind: Kind
    sizes: Sizes
    target: str
    page: str = ""


class _Edges:
    """Pairs of an object and a text. Each text is kept once, because pages repeat them."""

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self._owners, self._values = array("i"), array("i")

    def add(self, owner: int, texts: Iterable[str]) -> None:
        values = [self.texts.setdefault(text, len(self.texts)) for text in texts]
        self._values.extend(values)
        self._owners.extend([owner] * len(values))

    def pairs(self, owners: Indices, positions: dict[str, int]) -> Integers:
        """Return each pair of positions as one number, without the texts that have none."""
        table = np.array([positions.get(text, -1) for text in self.texts], np.int32)
        values = table[np.asarray(self._values)]
        pairs: Integers = owners[np.asarray(self._owners)].astype(np.int64) << 32 | values
        return np.compress(values >= 0, pairs)


class SiteBuilder:
    """Objects are given by name and resources by target. A plain number is all three sizes."""

    def __init__(self, *, crawled: bool = False, query_keys: Iterable[str] = ()) -> None:
        self.crawled = crawled
        self.query_keys = tuple(sorted(query_keys))
        self.favicon: str | None = None
        self.origins: tuple[str, ...] = ()
        self.foreign: Counter[str] = Counter()
        self._objects: list[_Object] = []
        self._resources: dict[str, tuple[Sizes, bool]] = {}
        self._named, self._unnamed, self._links = _Edges(), _Edges(), _Edges()

    def page(
        self,
        name: str,
        sizes: Sizes | int,
        *,
        loads: Iterable[str] = (),
        unnamed: Iterable[str] = (),
        links: Iterable[str] = (),
        view_of: str | None = None,
        target: str | None = None,
    ) -> None:
        """Add a page or a view. Its HTML names `loads`, and it also loads `unnamed`."""
        self._named.add(len(self._objects), loads)
        self._unnamed.add(len(self._objects), unnamed)
        self.link(len(self._objects), links)
        kind, page = (Kind.PAGE, name) if view_of is None else (Kind.VIEW, view_of)
        self._objects.append(_Object(name, kind, _sizes(sizes), target or self._target(name), page))

    def file(
        self, name: str, size: int, *, download: bool = False, target: str | None = None
    ) -> None:
        kind = Kind.DOWNLOAD if download else Kind.FILE
        self._objects.append(_Object(name, kind, _sizes(size), target or self._target(name)))

    def link(self, owner: int, names: Iterable[str]) -> None:
        """Add links from an object, given how many were added before it."""
        self._links.add(owner, names)

    def resource(self, target: str, sizes: Sizes | int, *, shareable: bool = True) -> None:
        """Measure a resource. Without this it has the sizes of its object, or else of a 404."""
        self._resources[target] = (_sizes(sizes), shareable)

    def entries(self) -> Iterator[Entry]:
        return (Entry(each.name, each.sizes.plain) for each in self._objects)

    def build(self, names: Names) -> Site:
        """Lay the site out in the order of `names`, which are those of the objects added."""
        positions = {name: at for at, name in enumerate(names.tolist())}
        owners = np.array([positions[each.name] for each in self._objects], np.int32)
        objects = [self._objects[at] for at in np.argsort(owners).tolist()]
        targets = {*self._named.texts, *self._unnamed.texts, *filter(None, [self.favicon])}
        places = {target: at for at, target in enumerate(sorted(targets))}
        loads, named = self._loads(owners, places)
        return Site(
            kinds=np.array([each.kind for each in objects], np.int8),
            page_of=np.array([positions.get(each.page, -1) for each in objects], np.int32),
            targets=name_array([each.target for each in objects]),
            packed=np.array([each.sizes.packed for each in objects], np.int64),
            gzipped=np.array([each.sizes.gzipped for each in objects], np.int64),
            loads=loads,
            links=Rows.of_pairs(np.unique(self._links.pairs(owners, positions)), len(objects)),
            named=named,
            resources=self._table(list(places)),
            favicon=None if self.favicon is None else places[self.favicon],
            query_keys=self.query_keys,
            crawled=self.crawled,
            origins=tuple(dict.fromkeys(self.origins)),
            foreign=tuple(sorted(self.foreign.items())),
        )

    def _target(self, name: str) -> str:
        return target_of(name, has_keys=bool(self.query_keys))

    def _loads(self, owners: Indices, places: dict[str, int]) -> tuple[Rows, Flags]:
        named = self._named.pairs(owners, places)
        pairs = np.union1d(named, self._unnamed.pairs(owners, places))
        return Rows.of_pairs(pairs, len(owners)), np.isin(pairs, named)

    def _table(self, targets: list[str]) -> Resources:
        own = {canonical_name(each.name): each.sizes for each in self._objects}
        missing = _sizes(MISSING_BYTES)
        rows = [
            self._resources.get(target)
            or (own.get(canonical_target(target, self.query_keys), missing), True)
            for target in targets
        ]
        return Resources(
            name_array(targets),
            np.array([sizes.packed for sizes, _ in rows], np.int64),
            np.array([sizes.gzipped for sizes, _ in rows], np.int64),
            np.array([shareable for _, shareable in rows], np.bool),
        )


def _sizes(sizes: Sizes | int) -> Sizes:
    return sizes if isinstance(sizes, Sizes) else Sizes(sizes, sizes, sizes)
