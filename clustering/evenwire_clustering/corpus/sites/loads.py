"""All that a page loads, as far as its HTML, its stylesheets and its frames show."""

import re
import string
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

from evenwire_clustering.core import limits
from evenwire_clustering.corpus.site_builder import Sizes
from evenwire_clustering.corpus.sites.answers import Answer, Fetch
from evenwire_clustering.corpus.sites.css import Face, Sheet, applied, parse_sheet, words_of
from evenwire_clustering.corpus.sites.html import Outline
from evenwire_clustering.corpus.sites.urls import Scope, is_own, rebase
from evenwire_clustering.errors import LimitError, quoted

MAX_REDIRECTS = 10

_LITERAL = re.compile(r""""[^"\n]*"|'[^'\n]*'|\d+""")
_FILE_NAME = re.compile(
    r"(?<![\w-])[\w-]+\.(?:json|m?js|css|png|jpe?g|gif|svg|webp|csv|xml|wasm)\b"
)


@dataclass
class Resource:
    sizes: Sizes
    ok: bool
    played: bool
    redirect: str = ""
    sheet: Sheet | None = None
    words: frozenset[str] = frozenset()
    """A script's words, among which are the names of the elements that it finds or makes."""


@dataclass
class Loads:
    """Each load is a target of the site, or another site's origin."""

    named: list[str]
    everything: set[str] = field(default_factory=set)
    frames: list[str] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)
    features: set[str] = field(default_factory=set)
    """What in the page its scripts may react to. It is empty if there is no script."""


class Loader:
    """Fetches each resource once. Unless a browser will run them, scripts may do anything."""

    def __init__(self, scope: Scope, fetch: Fetch, *, browsed: bool) -> None:
        self.scope = scope
        self.fetch = fetch
        self.browsed = browsed
        self.resources: dict[str, Resource] = {}
        self.inline_sheet = lru_cache(1 << 10)(parse_sheet)
        self._framed = lru_cache(1 << 10)(self._read_frame)

    def loads(self, target: str, markup: Outline) -> Loads:
        loads = _Document(self, target, markup).loads()
        pending, seen = list(loads.frames), {target}
        while pending and len(loads.everything) <= limits.MAX_LOADS:
            if (frame := pending.pop()) not in seen and (inner := self._framed(frame)):
                seen.add(frame)
                pending += inner.frames
                loads.everything |= inner.everything
                loads.scripts += inner.scripts
                loads.features |= inner.features
        if len(loads.everything) > limits.MAX_LOADS:
            raise LimitError(
                f"The page {quoted(target)} loads over {limits.MAX_LOADS:,} resources. Split it."
            )
        return loads

    def follow(self, load: str) -> list[str]:
        """Return a load, and then each that it redirects to."""
        chain = [load]
        while is_own(chain[-1]) and len(chain) <= MAX_REDIRECTS:
            if not (further := self.resource(chain[-1]).redirect):
                break
            chain.append(further)
        return chain

    def final(self, load: str) -> tuple[str, Resource | None]:
        """Return where a load's redirects end, and what is there if it is the site's own."""
        target = self.follow(load)[-1]
        return target, self.resource(target) if is_own(target) else None

    def resource(self, target: str) -> Resource:
        if target not in self.resources:
            if len(self.resources) >= limits.MAX_RESOURCES:
                raise LimitError(f"Pages load over {limits.MAX_RESOURCES:,} resources.")
            self.resources[target] = self._read(target, self.fetch(target))
        return self.resources[target]

    def _read(self, target: str, answer: Answer) -> Resource:
        resource = Resource(answer.measure(), answer.ok, answer.is_played)
        if answer.location:
            resource.redirect = self.scope.resolve(self.scope.url(target), answer.location)
        elif answer.is_sheet:
            resource.sheet = answer.sheet()
        elif answer.is_script:
            resource.words = answer.words()
        return resource

    def _read_frame(self, target: str) -> Loads | None:
        answer = self.fetch(target)
        if not answer.is_html and answer.media_type != "image/svg+xml":
            return None
        return _Document(self, target, answer.outline(target)).loads()


class _Document:
    """A page or a frame, without the frames inside it."""

    def __init__(self, loader: Loader, target: str, markup: Outline) -> None:
        self._loader = loader
        self._markup = markup
        self._base = rebase(loader.scope.url(target), markup.base)
        self._scripts = self._resolve(markup.scripts)
        self._scripted = bool(self._scripts or markup.inline_scripts)
        self._found: set[str] = set()

    def loads(self) -> Loads:
        named = self._resolve(self._markup.named)
        self._add(named + self._resolve(self._markup.unnamed))
        self._add_styled(list(self._sheets(named)))
        ends = (self._loader.follow(each)[-1] for each in self._resolve(self._markup.frames))
        return Loads(
            named, self._found, list(filter(is_own, ends)), self._scripts, self._features()
        )

    def _resolve(self, references: Iterable[str], base: str = "") -> list[str]:
        return self._loader.scope.resolve_all(base or self._base, references)

    def _add(self, loads: Iterable[str]) -> None:
        for load in loads:
            self._found.update(self._loader.follow(load))

    def _sheets(self, named: list[str]) -> Iterator[tuple[str, Sheet, bool]]:
        """Yield each stylesheet with its URL and whether it applies. A script can apply any."""
        applying = self._resolve(self._markup.sheets)
        for style in dict.fromkeys(self._markup.styles):
            sheet = self._loader.inline_sheet(style)
            applying += self._resolve(sheet.imports)
            yield self._base, sheet, True
        seen: set[str] = set()
        for pending, applies in ((applying, True), (list(named), self._scripted)):
            while pending:
                self._add([load := pending.pop()])
                target, resource = self._loader.final(load)
                if resource and resource.sheet and target not in seen:
                    seen.add(target)
                    url = self._loader.scope.url(target)
                    pending += self._resolve(resource.sheet.imports, url)
                    yield url, resource.sheet, applies

    def _add_styled(self, found: list[tuple[str, Sheet, bool]]) -> None:
        sheets = [(url, sheet) for url, sheet, applies in found if applies]
        faces = [(url, face) for url, sheet in sheets for face in sheet.faces]
        fonts = ""
        for url, sheet in sheets:
            deciding = sheet.vocabulary if faces else sheet.image_words
            images, names = applied(sheet, self._present(deciding))
            self._add(self._resolve(images, url))
            fonts += names + "\n"
        styled = (
            {character for _, sheet in sheets for character in sheet.characters} if faces else ()
        )
        for url, face in faces:
            if self._uses(face, fonts, styled):
                self._add_first(self._resolve(face.urls, url))

    def _present(self, words: frozenset[str]) -> frozenset[str]:
        """Keep the words that the page has, or that its scripts may give it."""
        if not words or (self._scripted and not self._loader.browsed):
            return words
        return frozenset().union(
            *(words & each for each in (self._markup.words, *self._script_words))
        )

    def _uses(self, face: Face, fonts: str, styled: Iterable[str]) -> bool:
        family = frozenset(words_of(face.family))
        if face.family not in fonts and not any(family <= each for each in self._script_words):
            return False
        if not face.ranges or (self._scripted and not self._loader.browsed):
            return True
        codes = [ord(character) for character in self._characters.union(styled)]
        return any(code in span for span in face.ranges for code in codes)

    def _add_first(self, sources: list[str]) -> None:
        for source in sources:
            self._add([source])
            _, resource = self._loader.final(source)
            if resource and resource.ok:
                return

    def _features(self) -> set[str]:
        """Inline scripts that differ only in their data are taken to do the same."""
        if not self._scripted:
            return set()
        features = {"script"}.union(*(self._markup.words & words for words in self._script_words))
        for script in self._markup.inline_scripts:
            features.update([_LITERAL.sub("", script), *_FILE_NAME.findall(script)])
        return features

    @cached_property
    def _script_words(self) -> list[frozenset[str]]:
        resources = (self._loader.final(script)[1] for script in self._scripts)
        inline = frozenset(words_of(" ".join(self._markup.inline_scripts)))
        return [inline, *(resource.words for resource in resources if resource)]

    @cached_property
    def _characters(self) -> set[str]:
        """A rule may change the case of a page's text."""
        written = "".join({*self._markup.characters, *string.printable, "\xa0"})
        return {*written, *written.upper(), *written.lower()}
