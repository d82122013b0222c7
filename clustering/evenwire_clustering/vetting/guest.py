"""What a running guest said when it was asked for some names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote, urljoin, urlsplit

from evenwire_clustering.core.names import INDEX_PAGES, canonical_target, spellings
from evenwire_clustering.corpus.sites.html import html_references

NO_SUCH_NAME = "evenwire-no-such-object.html"
"""Shows whether the server answers every name with one page, as single-page sites do."""

_SERVED = (200, 206)
_GONE = (403, 404, 410)


@dataclass(frozen=True)
class Answer:
    status: int
    head_bytes: int
    size: int
    """The bytes of the whole object, however little of it was fetched."""
    text: str = ""
    """The start of the body, if it is a page."""


class Guest:
    """A name that was not asked for, or that drew an error, is neither served nor lacked."""

    def __init__(self, answers: Mapping[str, Answer]) -> None:
        self._answers = answers
        stand_in = answers.get(NO_SUCH_NAME)
        self._stand_in_size = stand_in.size if stand_in and stand_in.status in _SERVED else None

    def __bool__(self) -> bool:
        return any(each.status in (*_SERVED, *_GONE) for each in self._answers.values())

    def served(self, name: str) -> Answer | None:
        """Return the answer that holds an object, under any spelling of its name."""
        for answer in filter(None, map(self._answers.get, spellings(name))):
            own = answer.size != self._stand_in_size or name in ("", *INDEX_PAGES)
            if answer.status in _SERVED and own:
                return answer
        return None

    def lacks(self, name: str) -> bool:
        answer = self._answers.get(name)
        return bool(answer and answer.status in (*_SERVED, *_GONE) and not self.served(name))

    def links(self, pages: Sequence[str], *, loads: bool = False) -> list[str]:
        """Return the names within the site that these pages link to, and perhaps load."""
        names: set[str] = set()
        for page in pages:
            if answer := self.served(page):
                found = html_references(answer.text)
                urls = found.loads + found.links if loads else found.links
                names.update(_name_of(page, found.base, url) for url in urls)
        return sorted(names - {""})


def _name_of(page: str, base: str, reference: str) -> str:
    """Leave out other sites, and links with a query, which may change something when followed."""
    try:
        url = urlsplit(urljoin(urljoin("/" + quote(page), base), reference.strip()))
    except ValueError:
        return ""
    return "" if url.scheme or url.netloc or url.query else canonical_target(url.path)
