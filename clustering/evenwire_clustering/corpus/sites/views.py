"""Which of a crawled server's answers are pages, and which page each of the others belongs to."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

from evenwire_clustering.corpus.sites.loads import MAX_REDIRECTS

# The same query on this many pages' paths asks for a way of showing them, as `?print=1` does.
_COMMON_QUERY = 3
_MOST_PAIRS = 6


@dataclass(frozen=True, slots=True)
class Signs:
    """What an answer says of itself. In `classify`, its references are names."""

    redirect: str | None = None
    canonical: str | None = None
    title: int = 0
    """A hash of its title."""
    digest: bytes = b""
    """Of its HTML. A redirect has none, unless its HTML makes it."""
    hidden: bool = False
    """Whether the site keeps search engines from it."""


def classify(
    signs: Mapping[str, Signs], links: Callable[[str], Iterable[str | None]]
) -> dict[str, str]:
    """Map each page to itself and each view to its page.

    What is neither, such as the stand-in for a page that does not exist yet, is left out. As an
    unknown name it then gets the default schedule, which holds whatever it may become.
    """
    judge = _Judge(signs, links)
    originals: dict[bytes, str] = {}
    leads_to: dict[str, str | None] = {}
    for name in sorted(signs, key=lambda name: (signs[name].canonical != name, len(name), name)):
        leads_to[name] = judge.leads_to(name)
        if leads_to[name] == name:
            leads_to[name] = originals.setdefault(signs[name].digest, name)
    ends = {name: _end(name, leads_to) for name in signs}
    return {name: end for name, end in ends.items() if end is not None}


class _Judge:
    def __init__(
        self, signs: Mapping[str, Signs], links: Callable[[str], Iterable[str | None]]
    ) -> None:
        self._signs = signs
        self._offshoots = dict(_offshoots(signs, links))
        queries = [name.partition("?") for name in signs if "?" in name]
        self._paths_with = Counter(query for path, _, query in queries if path in signs)
        self._queries_of = Counter(path for path, _, _ in queries)

    def leads_to(self, name: str) -> str | None:
        """Return a page's own name, the name that a view stands for, or None for neither."""
        own = self._signs[name]
        if own.redirect != name and own.redirect in self._signs:
            return own.redirect
        if not own.digest:
            return None
        if own.canonical is not None and self._believes(name, own.canonical):
            return own.canonical
        for wider in filter(self._signs.__contains__, _with_fewer_pairs(name)):
            if "?" in wider or self._shows_path(name):
                return wider
        if name in self._offshoots:
            return self._offshoots[name]
        if not own.hidden:
            return name
        if "?" in name:
            return None
        above = name.rpartition("/")[0]
        return above if above and above in self._signs else name

    def _believes(self, name: str, canonical: str) -> bool:
        """Some sites give every page the home page's URL, so another's needs the same title."""
        return canonical in self._signs and self._signs[canonical].title == self._signs[name].title

    def _shows_path(self, name: str) -> bool:
        """Tell whether a query only changes how its path's page is shown, and picks no other."""
        path, _, query = name.partition("?")
        common = self._paths_with[query] >= _COMMON_QUERY
        return common or (self._signs[name].hidden and self._queries_of[path] < _COMMON_QUERY)


def _offshoots(
    signs: Mapping[str, Signs], links: Callable[[str], Iterable[str | None]]
) -> Iterator[tuple[str, str]]:
    """Yield what a page with a canonical URL passes its own query on to, if that has none.

    An example is `figure?id=a&n=2`, linked from `page?id=a`.
    """
    for page in sorted(name for name in signs if "?" in name and signs[name].canonical is not None):
        for link in filter(None, links(page)):
            unmarked = link in signs and signs[link].canonical is None
            if unmarked and set(_pairs(page)) < set(_pairs(link)):
                yield link, page


def _end(name: str, leads_to: Mapping[str, str | None]) -> str | None:
    for _ in range(MAX_REDIRECTS):
        further = leads_to.get(name)
        if further is None or further == name:
            return further
        name = further
    return None


def _with_fewer_pairs(name: str) -> Iterator[str]:
    """Yield the names that have only some of this one's pairs, those with most first."""
    pairs = _pairs(name)[:_MOST_PAIRS]
    for count in reversed(range(len(pairs))):
        for kept in combinations(pairs, count):
            yield f"{_path(name)}?{'&'.join(kept)}" if kept else _path(name)


def _path(name: str) -> str:
    return name.partition("?")[0]


def _pairs(name: str) -> list[str]:
    return name.partition("?")[2].split("&") if "?" in name else []
