"""Which query keys select a page or a resource, found by asking again without each."""

import re
from collections import Counter
from collections.abc import Iterable

from evenwire_clustering.core import limits
from evenwire_clustering.core.names import QUERY_KEY, query_pairs
from evenwire_clustering.corpus.sites.answers import Answer, Fetch
from evenwire_clustering.corpus.sites.html import html_references
from evenwire_clustering.corpus.sites.urls import with_query

_TRIALS = 8
_NEVER_SELECTS = re.compile(r"utm_\w+|(?:fb|g|ms)clk?id|phpsessid|jsessionid", re.IGNORECASE)


class QueryKeys:
    """A key that made no difference in several trials is left out of targets from then on."""

    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._idle_trials: Counter[str] = Counter()
        self.selecting: set[str] = set()
        self.left_out: set[str] = set()
        """Keys that select, but that a name cannot keep."""

    def add(self, keys: Iterable[str]) -> None:
        for key in filter(None, keys):
            room = len(",".join(self.selecting | {key})) <= limits.MAX_QUERY_KEY_BYTES
            (self.selecting if room and QUERY_KEY.fullmatch(key) else self.left_out).add(key)

    def reduce(self, target: str) -> str:
        path, _, query = target.partition("?")
        pairs = filter(None, query.split("&"))
        return with_query(path, [pair for pair in pairs if not self._is_idle(_key(pair))])

    def learn(self, target: str, answer: Answer) -> None:
        """Idle keys stay out of later trials, so that of two which say the same, one selects."""
        path, _, query = target.partition("?")
        pairs = list(filter(None, query.split("&")))
        for key in dict.fromkeys(key for key, value in query_pairs(query) if value):
            if key in self.selecting or key in self.left_out or self._is_idle(key):
                continue
            fewer = [pair for pair in pairs if _key(pair) != key]
            if self._differs(target, answer, self._fetch(with_query(path, fewer))):
                self.add([key])
            else:
                self._idle_trials[key] += 1
                pairs = fewer

    def _is_idle(self, key: str) -> bool:
        tried = self._idle_trials[key] >= _TRIALS or bool(_NEVER_SELECTS.fullmatch(key))
        return tried and key not in self.selecting

    def _differs(self, target: str, answer: Answer, other: Answer) -> bool:
        """A page may show the time or a token, so it is also compared with itself."""
        if (answer.status, answer.location) != (other.status, other.location):
            return True
        if not (answer.is_html and other.is_html):
            return answer.digest != other.digest
        shown = _shown(answer)
        distance = len(shown ^ _shown(other))
        return distance > 0 and distance > len(shown ^ _shown(self._fetch(target)))


def _key(pair: str) -> str:
    return query_pairs(pair)[0][0]


def _shown(answer: Answer) -> set[str]:
    """Return a page's words and the files that it loads. Its links may only echo the query."""
    markup = html_references(answer.body)
    markup.tree.strip_tags(["script", "style"])
    return {*markup.title.split(), *markup.text().split(), *markup.named}
