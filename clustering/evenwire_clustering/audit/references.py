"""The URLs that a page or a style sheet makes a browser fetch."""

import re
from dataclasses import dataclass, field
from html.parser import HTMLParser

_LOADING_ATTRIBUTES = {
    "audio": ("src",),
    "embed": ("src",),
    "frame": ("src",),
    "iframe": ("src",),
    "image": ("href", "xlink:href"),
    "img": ("src",),
    "input": ("src",),
    "object": ("data",),
    "script": ("src",),
    "source": ("src",),
    "track": ("src",),
    "use": ("href", "xlink:href"),
    "video": ("src", "poster"),
}
_LOADING_RELATIONS = {"stylesheet", "icon", "preload", "modulepreload", "prefetch", "manifest"}
_SRCSET_CANDIDATE = re.compile(r"([^\s,]\S*?)(?:,+(?:\s|$)|\s[^,]*,?|$)")
_CSS_TOKEN = re.compile(
    r"""/\*.*?(?:\*/|\Z)
    | (?:url\(|@import)\s*+(?:"([^"\n]*+)"|'([^'\n]*+)')
    | url\(\s*+([^\s"'()]++)""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)


@dataclass
class References:
    loads: list[str] = field(default_factory=list)
    """Fetched along with the page."""
    links: list[str] = field(default_factory=list)
    """Fetched if the reader follows them."""
    base: str = ""


def css_references(css: str) -> References:
    urls = ("".join(groups) for groups in _CSS_TOKEN.findall(css))
    return References(loads=list(filter(None, urls)))


def html_references(html: str) -> References:
    parser = _PageParser()
    # A browser takes an unknown `<![` for a comment, where some releases of Python assert.
    parser.feed(html.replace("<![", "<!-"))
    parser.close()
    return parser.references


class _PageParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.references = References()
        self._in_style = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        values = {name: value for name, value in reversed(attrs) if value}
        found = self.references
        self._in_style = tag == "style"
        found.loads += [values[key] for key in _LOADING_ATTRIBUTES.get(tag, ()) if key in values]
        found.loads += _SRCSET_CANDIDATE.findall(values.get("srcset", ""))
        found.loads += css_references(values.get("style", "")).loads
        if "href" not in values:
            return
        if tag == "link" and _LOADING_RELATIONS.intersection(values.get("rel", "").lower().split()):
            found.loads.append(values["href"])
        elif tag in ("a", "area"):
            found.links.append(values["href"])
        elif tag == "base":
            found.base = found.base or values["href"]

    def handle_endtag(self, tag: str) -> None:
        self._in_style = False

    def handle_data(self, data: str) -> None:
        if self._in_style:
            self.references.loads += css_references(data).loads
