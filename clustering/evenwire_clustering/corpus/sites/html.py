"""What a page's HTML says: what it loads, where it links, and what its elements are called."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from selectolax.lexbor import LexborHTMLParser, LexborNode

from evenwire_clustering.core import limits
from evenwire_clustering.corpus.sites.css import css_references, words_of
from evenwire_clustering.errors import LimitError, quoted

# With `srcset` and `link`, these are exactly what the guest takes when it scans a page.
_LOADING = {
    "body": ("background",),
    "embed": ("src",),
    "frame": ("src",),
    "iframe": ("src",),
    "image": ("href", "xlink:href"),
    "img": ("src",),
    "object": ("data",),
    "script": ("src",),
    "table": ("background",),
    "td": ("background",),
    "track": ("src",),
    "use": ("href", "xlink:href"),
    "video": ("poster",),
}
_LOADING_RELATIONS = {"stylesheet", "icon", "preload", "modulepreload", "manifest"}
_FRAMES = ("embed", "frame", "iframe", "object")
# Scripts that load images lazily keep the URLs in the first two.
_ALSO_LOADING = ("data-src", "data-srcset", "imagesrcset", "background")
# Scripts turn a link with one of these into a request that changes something.
_ACTING = {"data-method", "data-turbo-method", "data-confirm", "hx-post", "hx-put", "hx-delete"}
_OF_INTEREST = ",".join(
    [*_LOADING, "a,area,audio,base,form,input,link,meta,source,style,[style],[onload],[background]"]
)
_FREE_TEXT = "textarea,input:not([type]),input[type=text i],input[type=search i]"
_SCRIPT_TYPE = re.compile(r"^\s*(module\s*)?$|script", re.IGNORECASE)
_SRCSET_CANDIDATE = re.compile(r"([^\s,]\S*?)(?:,+(?:\s|$)|\s[^,]*,?|$)")
_PROMPT_REFRESH = re.compile(r"\s*0*\d(?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?(.+)", re.I | re.DOTALL)
_NEEDS_NO_END = (
    rb"area|br|col|d[dt]|embed|hr|img|input|li|link|meta|option|p|r[pt]|source|t[dhr]|wbr"
)
_OPENING = re.compile(rb"<(?!(?:%s)\b)([a-z]\w*+)[^<>]*+(?<!/)>" % _NEEDS_NO_END, re.IGNORECASE)
_CLOSING = re.compile(rb"</(\w+)")


@dataclass
class Outline:
    """What decides a page's loads. References are as the page wrote them."""

    base: str = ""
    named: list[str] = field(default_factory=list)
    """What the guest would find by scanning the page."""
    unnamed: list[str] = field(default_factory=list)
    """What other attributes, and templates, make a browser load."""
    frames: list[str] = field(default_factory=list)
    sheets: list[str] = field(default_factory=list)
    """The stylesheets that apply, which alternate ones do not until they are chosen."""
    styles: list[str] = field(default_factory=list)
    """Inline CSS. Attributes are written as rules for every element."""
    scripts: list[str] = field(default_factory=list)
    inline_scripts: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    """What is fetched if the reader follows or plays it."""
    canonical: str = ""
    refresh: str = ""
    """Where the page sends its reader on to, within ten seconds."""

    @cached_property
    def words(self) -> set[str]:
        """The words in its elements' tags, classes and IDs, which selectors go by."""
        return set()

    @cached_property
    def characters(self) -> set[str]:
        """Every character of its HTML, since attributes such as `placeholder` are drawn too."""
        return set()


@dataclass(kw_only=True)
class Markup(Outline):
    """A page that is still at hand."""

    tree: LexborHTMLParser
    followable: list[str] = field(default_factory=list)
    """The links that are not marked `nofollow`."""
    noindex: bool = False
    text_keys: list[str] = field(default_factory=list)
    """The query keys in which its forms send what a reader types."""

    @property
    def loads(self) -> list[str]:
        """Everything that the HTML may make a browser load."""
        styled = [url for style in self.styles for url in css_references(style)]
        return self.named + self.unnamed + styled

    @property
    def title(self) -> str:
        node = self.tree.css_first("title")
        return node.text() if node else ""

    def text(self) -> str:
        return self.tree.text(separator=" ")

    @cached_property
    def characters(self) -> set[str]:
        return set(self.tree.html or "")

    @cached_property
    def words(self) -> set[str]:
        names: set[str | None] = set()
        for root in filter(None, [self.tree.root, *self.tree.template_fragments()]):
            names.update(node.tag for node in root.css("*"))
            names.update(node.attrs.get("class") for node in root.css("[class]"))
            names.update(node.id for node in root.css("[id]"))
        return words_of(" ".join(filter(None, names)))


def html_references(html: str | bytes, target: str = "/") -> Markup:
    """Read a page. `target` names it in an error."""
    _check_depth(html.encode(errors="replace") if isinstance(html, str) else html, target)
    markup = _parse(html)
    for fragment in markup.tree.template_fragments():
        _absorb(markup, _parse(fragment.html or ""))
    for frame in markup.tree.css("iframe[srcdoc]"):
        _absorb(markup, _parse(frame.attrs.get("srcdoc") or ""))
    return markup


def _parse(html: str | bytes) -> Markup:
    markup = Markup(tree=LexborHTMLParser(html, encoding=isinstance(html, bytes)))
    for node in dict.fromkeys(markup.tree.css(_OF_INTEREST)):
        values = {name: value for name, value in node.attributes.items() if value}
        if node.tag in ("a", "area"):
            _read_anchor(markup, values)
        else:
            _read_loads(markup, node, values)
            _read_element(markup, node, values)
        if style := values.get("style"):
            markup.styles.append(f"*{{{style}}}")
    return markup


def _check_depth(html: bytes, target: str) -> None:
    """Parsing HTML takes time in the square of its depth, so that is estimated first."""
    if html.count(b"<") > limits.MAX_OPEN_ELEMENTS:
        unclosed = Counter(_OPENING.findall(html)) - Counter(_CLOSING.findall(html))
        if unclosed.total() > limits.MAX_OPEN_ELEMENTS:
            raise LimitError(
                f"The page {quoted(target)} leaves over {limits.MAX_OPEN_ELEMENTS:,} elements "
                "open. Close them, or pass --no-pages."
            )


def _absorb(markup: Markup, inner: Markup) -> None:
    markup.unnamed += inner.named + inner.unnamed
    markup.frames += inner.frames
    markup.sheets += inner.sheets
    markup.styles += inner.styles
    markup.scripts += inner.scripts
    markup.inline_scripts += inner.inline_scripts


def _read_anchor(markup: Markup, values: Mapping[str, str]) -> None:
    if "href" in values and _ACTING.isdisjoint(values):
        markup.links.append(values["href"])
        if "nofollow" not in values.get("rel", "").lower():
            markup.followable.append(values["href"])


def _read_loads(markup: Markup, node: LexborNode, values: Mapping[str, str]) -> None:
    tag = node.tag or ""
    keys = _LOADING.get(tag, ())
    played = tag in ("audio", "video") or (tag == "source" and "srcset" not in values)
    if tag == "input" and values.get("type", "").lower() == "image":
        keys = ("src",)
    named = list(_urls(values, (*keys, "srcset")))
    markup.named += named
    if played:
        markup.links += _urls(values, ("src",))
    elif tag != "script":
        markup.unnamed += _urls(values, _ALSO_LOADING)
    if tag in _FRAMES:
        markup.frames += named
    if "onload" in values:
        markup.inline_scripts.append(values["onload"])


def _urls(values: Mapping[str, str], keys: tuple[str, ...]) -> Iterator[str]:
    for key in filter(values.__contains__, keys):
        yield from _SRCSET_CANDIDATE.findall(values[key]) if "srcset" in key else [values[key]]


def _read_element(markup: Markup, node: LexborNode, values: Mapping[str, str]) -> None:
    match node.tag:
        case "base":
            markup.base = markup.base or values.get("href", "")
        case "link" if "href" in values:
            _read_link(markup, values["href"], set(values.get("rel", "").lower().split()))
        case "meta":
            _read_meta(markup, values)
        case "style":
            markup.styles.append(node.text())
        case "script" if "src" in values:
            markup.scripts.append(values["src"])
        case "script" if _SCRIPT_TYPE.search(values.get("type", "")):
            markup.inline_scripts.append(node.text())
        case "form" if values.get("method", "").lower() != "post":
            markup.text_keys += [each.attrs.get("name") or "" for each in node.css(_FREE_TEXT)]


def _read_link(markup: Markup, url: str, relations: set[str]) -> None:
    if relations & _LOADING_RELATIONS:
        markup.named.append(url)
    if "stylesheet" in relations and "alternate" not in relations:
        markup.sheets.append(url)
    if "canonical" in relations:
        markup.canonical = markup.canonical or url


def _read_meta(markup: Markup, values: Mapping[str, str]) -> None:
    content = values.get("content", "")
    if values.get("name", "").lower() == "robots":
        markup.noindex |= "noindex" in content.lower()
    refreshes = values.get("http-equiv", "").lower() == "refresh"
    if refreshes and (found := _PROMPT_REFRESH.match(content)):
        markup.refresh = found[1].strip().strip("'\"")
