"""The links that a crawl does not follow, because a GET of them may change something."""

import re
from collections.abc import Iterable
from fnmatch import translate
from urllib.parse import unquote

from evenwire_clustering.core.names import query_pairs

# Opening a page's edit form is among these, because wikis lock the page for whoever opened it.
_VERBS = (
    r"(?:log|sign)[-_]?(?:out|off)|(?:un)?(?:subscribe|watch|follow|like|lock|publish)"
    r"|(?:up|down)?vote|add[-_]?to[-_]?\w+|del|delete|remove|destroy|trash|purge|revert|rollback"
    r"|restore|reset|clear|cancel|approve|toggle|save|(?:ve)?edit"
)
_VERB = re.compile(_VERBS, re.IGNORECASE)
_STARTS_WITH_VERB = re.compile(rf"(?:{_VERBS})(?![a-z])", re.IGNORECASE)
_ACTION_KEY = re.compile(r"do|act|op|cmd|task|mode|method|\w*action", re.IGNORECASE)
_TOKEN_KEY = re.compile(r"[cx]srf|nonce|token|sectok|sesskey", re.IGNORECASE)
_SCRIPT_SUFFIX = re.compile(r"\.(?:php|aspx?|jsp|cgi|do)$")
_LEAVES = re.compile(r"(?:log|sign)[-_]?(?:out|off)$", re.IGNORECASE)


def changes_state(target: str) -> bool:
    path, _, query = target.partition("?")
    segments = _SCRIPT_SUFFIX.sub("", unquote(path).rstrip("/")).split("/")
    if any(map(_VERB.fullmatch, segments)) or _LEAVES.search(segments[-1]):
        return True
    return bool(acting_keys(target)) or any(
        _STARTS_WITH_VERB.match(key)
        or (value and _TOKEN_KEY.search(key))
        or _LEAVES.search(value.decode("latin-1"))
        for key, value in query_pairs(query)
    )


def acting_keys(target: str) -> list[str]:
    """Return the query keys by which a target asks for an action, as `do` does in `do=edit`."""
    return [
        key
        for key, value in query_pairs(target.partition("?")[2])
        if _ACTION_KEY.fullmatch(key) and _STARTS_WITH_VERB.match(value.decode("latin-1"))
    ]


class Exclusions:
    """Shell patterns. One that starts with `/` matches a target's start, and another any part."""

    def __init__(self, patterns: Iterable[str]) -> None:
        whole = (f"{each}*" if each.startswith("/") else f"*{each}*" for each in patterns if each)
        self._patterns = [re.compile(translate(pattern)) for pattern in whole]

    def __contains__(self, target: str) -> bool:
        return any(each.match(target) or each.match(unquote(target)) for each in self._patterns)
