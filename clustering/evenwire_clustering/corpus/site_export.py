"""Writes the site listing. Equal corpora give equal text, so its hash can stand for the content."""

import json
from collections.abc import Iterator
from typing import Any

from evenwire_clustering.core.names import target_of
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.site import Kind, Site

_ENCODER = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def site_listing(corpus: Corpus, site: Site) -> Iterator[str]:
    """Yield the lines, each with its end."""
    for rows in ([_head(corpus, site)], _resources(site), _objects(corpus, site)):
        yield from (_ENCODER.encode(row) + "\n" for row in rows)


def _head(corpus: Corpus, site: Site) -> dict[str, Any]:
    return {
        "evenwire_site": 1,
        "resources": len(site.resources),
        "objects": len(corpus),
        "crawled": site.crawled,
        "query_keys": site.query_keys,
        "origins": site.origins,
        "foreign": dict(site.foreign),
        "favicon": None if site.favicon is None else site.resources.targets[site.favicon],
    }


def _resources(site: Site) -> Iterator[dict[str, Any]]:
    table = site.resources
    columns = (table.targets, table.packed, table.gzipped, table.shareable)
    for row in zip(*(column.tolist() for column in columns), strict=True):
        yield dict(zip(("target", "packed", "gzipped", "shareable"), row, strict=True))


def _objects(corpus: Corpus, site: Site) -> Iterator[dict[str, Any]]:
    parts = dict(_parts(corpus))
    for at, name in enumerate(corpus.names.tolist()):
        kind = Kind(site.kinds[at])
        row = {"name": name, "size": int(corpus.sizes[at]), "kind": kind.name.lower()}
        if site.targets[at] != target_of(name, has_keys=bool(site.query_keys)):
            row["target"] = site.targets[at]
        if corpus.weights is not None:
            row["weight"] = float(corpus.weights[at])
        if kind == Kind.VIEW:
            row["page"] = corpus.names[site.page_of[at]]
        yield row | (_page(site, at) if kind in (Kind.PAGE, Kind.VIEW) else parts.get(at, {}))


def _page(site: Site, at: int) -> dict[str, Any]:
    loads, named = site.loads[at], site.named[site.loads.span(at)]
    return {
        "packed": int(site.packed[at]),
        "gzipped": int(site.gzipped[at]),
        "loads": loads[named].tolist(),
        "unnamed": loads[~named].tolist(),
        "links": site.links[at].tolist(),
    }


def _parts(corpus: Corpus) -> Iterator[tuple[int, dict[str, Any]]]:
    for title in corpus.titles:
        yield from ((at, {"title": title.name}) for at in title.extras.tolist())
        for each in title.renditions:
            shared = {"title": title.name, "rendition": each.name, "track": each.track}
            for index, at in enumerate(each.segments.tolist()):
                yield at, shared | {"segment": index, "duration_us": int(each.durations_us[index])}
