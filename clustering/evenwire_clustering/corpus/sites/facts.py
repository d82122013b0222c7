"""Outlines, stylesheets and visits as JSON, to keep them or to pass them between processes."""

import json
from typing import Any

from evenwire_clustering.corpus.sites.css import Face, Rule, Sheet
from evenwire_clustering.corpus.sites.html import Outline
from evenwire_clustering.corpus.sites.scripts import Visit

_TEXTS = ("base", "canonical", "refresh")
_LISTS = ("named", "unnamed", "frames", "sheets", "styles", "scripts", "inline_scripts", "links")


def as_json(value: object) -> bytes:
    return json.dumps(value, default=_listed).encode()


def dump_outline(outline: Outline) -> dict[str, Any]:
    """An index may link to thousands of places in a few pages, so fragments are left out."""
    links = dict.fromkeys(link.partition("#")[0] for link in outline.links)
    return {name: getattr(outline, name) for name in (*_TEXTS, *_LISTS)} | {
        "links": list(links),
        "words": " ".join(outline.words),
        "characters": "".join(outline.characters),
    }


def load_outline(fields: dict[str, Any]) -> Outline:
    texts: dict[str, Any] = {name: str(fields[name]) for name in _TEXTS}
    lists: dict[str, Any] = {name: [*map(str, fields[name])] for name in _LISTS}
    outline = Outline(**texts, **lists)
    outline.words = set(str(fields["words"]).split())
    outline.characters = set(str(fields["characters"]))
    return outline


def dump_visit(visit: Visit) -> dict[str, Any]:
    outlines: list[dict[str, Any]] = [dump_outline(each) | {"links": []} for each in visit.outlines]
    return vars(visit) | {"outlines": outlines}


def load_visit(fields: dict[str, Any]) -> Visit:
    requests = {str(each) for each in fields["requests"]}
    outlines = [load_outline(each) for each in fields["outlines"]]
    return Visit(requests, outlines, bool(fields["posts"]), bool(fields["finished"]))


def load_sheet(fields: dict[str, Any]) -> Sheet:
    rules = [Rule(tuple(map(frozenset, needs)), *rest) for needs, *rest in fields["rules"]]
    faces = [
        Face(family, urls, [range(*span) for span in spans])
        for family, urls, spans in fields["faces"]
    ]
    return Sheet(fields["imports"], rules, faces, set(fields["characters"]))


def _listed(value: set[str] | frozenset[str] | range) -> list[Any]:
    return [value.start, value.stop] if isinstance(value, range) else list(value)
