"""What a stylesheet may make a page load.

A browser fetches an image only for a rule that applies, and a font only for text that is set in it.
Here a rule applies if the page has every tag, class and ID that its selector asks for. Structure,
attributes, states such as `:hover`, and media such as print or a dark theme are all taken to hold.
So a page may be given more than it loads, but never less.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import tinycss2

_Token: TypeAlias = Any
_Needs: TypeAlias = tuple[frozenset[str], ...]
"""For each selector of a list, the words that a page must have."""

_WORD = re.compile(r"[\w-]+")
_MAY_MATTER = re.compile(r"url\(|image-set\(|@import|font|--|\\", re.IGNORECASE)
_READ_FORMAT = re.compile(r"woff|truetype|^opentype|collection")
_OLD_FONT = re.compile(r"\.(eot|svg)(?:[?#]|$)", re.IGNORECASE)
_ALWAYS: _Needs = (frozenset(),)
_MAX_DEPTH = 32


class Rule(NamedTuple):
    needs: _Needs
    urls: list[str]
    fonts: str
    """The values in which it may name a font family, in lower case."""


class Face(NamedTuple):
    family: str
    urls: list[str]
    """A browser loads the first of these that exists."""
    ranges: list[range]
    """The characters that it is for, or none if it is for all."""


@dataclass(eq=False)
class Sheet:
    imports: list[str] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)
    faces: list[Face] = field(default_factory=list)
    characters: set[str] = field(default_factory=set)
    """Those that its strings may add to a page, as icon fonts' rules do."""

    @cached_property
    def vocabulary(self) -> frozenset[str]:
        """The words that decide which rules apply."""
        return frozenset(word for rule in self.rules for need in rule.needs for word in need)

    @cached_property
    def image_words(self) -> frozenset[str]:
        return frozenset(w for rule in self.rules if rule.urls for n in rule.needs for w in n)


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


@lru_cache(1 << 10)
def applied(sheet: Sheet, words: frozenset[str]) -> tuple[tuple[str, ...], str]:
    """Return the URLs, and the fonts' names, of the rules that apply to a page with `words`."""
    rules = [rule for rule in sheet.rules if any(need <= words for need in rule.needs)]
    urls = dict.fromkeys(url for rule in rules for url in rule.urls)
    return tuple(urls), "\n".join({rule.fonts for rule in rules})


def css_references(css: str) -> list[str]:
    """Return all that a stylesheet may load, whatever the page."""
    sheet = parse_sheet(css)
    images = [url for rule in sheet.rules for url in rule.urls]
    return sheet.imports + images + [url for face in sheet.faces for url in face.urls]


def parse_sheet(css: str | bytes) -> Sheet:
    sheet = Sheet()
    text = css if isinstance(css, str) else tinycss2.bytes.decode_stylesheet_bytes(css)[0]
    if _MAY_MATTER.search(text):
        _read_block(sheet, tinycss2.parse_stylesheet(text, skip_comments=True), _ALWAYS, 0)
    return sheet


def _read_block(sheet: Sheet, nodes: Sequence[_Token], needs: _Needs, depth: int) -> None:
    _read_declarations(sheet, [node for node in nodes if node.type == "declaration"], needs)
    for node in nodes if depth < _MAX_DEPTH else ():
        keyword = node.lower_at_keyword if node.type == "at-rule" else ""
        if keyword == "import":
            sheet.imports += _strings(node.prelude)[:1] or list(_urls(node.prelude))[:1]
        elif node.type in ("at-rule", "qualified-rule") and node.content:
            inside = tinycss2.parse_blocks_contents(node.content, skip_comments=True)
            if keyword == "font-face":
                sheet.faces.append(_face(inside))
            else:
                _read_block(sheet, inside, needs if keyword else _needs(node.prelude), depth + 1)


def _read_declarations(sheet: Sheet, declarations: Iterable[_Token], needs: _Needs) -> None:
    urls: list[str] = []
    fonts = []
    for each in declarations:
        urls += _urls(each.value)
        sheet.characters.update(*_strings(each.value))
        if each.lower_name in ("font", "font-family") or each.name.startswith("--"):
            fonts.append(_names(each.value))
    if urls or any(fonts):
        sheet.rules.append(Rule(needs, urls, " ".join(fonts)))


def _needs(prelude: Sequence[_Token]) -> _Needs:
    return tuple(frozenset(_required(each)) for each in _split(prelude)) or _ALWAYS


def _required(selector: list[_Token]) -> Iterator[str]:
    if any(token == "|" for token in selector):
        return
    for before, token in zip([None, *selector], selector, strict=False):
        # The steps of an animation are written like tags.
        is_name = (
            token.type == "ident" and before != ":" and token.lower_value not in ("from", "to")
        )
        if is_name or token.type == "hash":
            yield from words_of(token.value)


def _face(nodes: Sequence[_Token]) -> Face:
    values = {node.lower_name: node.value for node in nodes if node.type == "declaration"}
    urls = [url for source in _split(values.get("src", [])) for url in _readable(source)]
    spans = [token for token in values.get("unicode-range", []) if token.type == "unicode-range"]
    ranges = [range(span.start, span.end + 1) for span in spans]
    return Face(_names(values.get("font-family", [])), urls, ranges)


def _readable(source: list[_Token]) -> list[str]:
    """Return the URL of one of a font's sources, unless browsers pass over its format."""
    formats = [_names(token.arguments) for token in source if _function(token) == "format"]
    if formats:
        return list(_urls(source)) if _READ_FORMAT.search(formats[0]) else []
    return [url for url in _urls(source) if not _OLD_FONT.search(url)]


def _urls(tokens: Sequence[_Token]) -> Iterator[str]:
    for token in _flat(tokens):
        if token.type == "url":
            found = [token.value]
        else:
            takes_strings = _function(token) in ("url", "image-set", "-webkit-image-set")
            found = _strings(token.arguments) if takes_strings else []
        yield from (url for url in found if not url.startswith(("data:", "#")))


def _names(tokens: Sequence[_Token]) -> str:
    names = (token.value for token in _flat(tokens) if token.type in ("ident", "string"))
    return " ".join(names).lower()


def _strings(tokens: Sequence[_Token]) -> list[str]:
    return [token.value for token in tokens if token.type == "string"]


def _function(token: _Token) -> str:
    return str(token.lower_name) if token.type == "function" else ""


def _flat(tokens: Sequence[_Token]) -> Iterator[_Token]:
    pending = list(reversed(tokens))
    while pending:
        yield (token := pending.pop())
        pending += reversed(token.arguments) if token.type == "function" else ()


def _split(tokens: Sequence[_Token]) -> list[list[_Token]]:
    return [list(run) for comma, run in groupby(tokens, lambda token: token == ",") if not comma]
