"""The site in a folder or an archive, as a static server would serve it."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

from evenwire_clustering.core import limits
from evenwire_clustering.core.names import aliases, canonical_target, target_of
from evenwire_clustering.core.progress import Progress
from evenwire_clustering.corpus.entry import Entry
from evenwire_clustering.corpus.readers.tree import Tree
from evenwire_clustering.corpus.site_builder import SiteBuilder
from evenwire_clustering.corpus.sites.answers import MISSING, Answer, is_packable, media_type
from evenwire_clustering.corpus.sites.loads import MAX_REDIRECTS, Loader
from evenwire_clustering.corpus.sites.memory import Memory
from evenwire_clustering.corpus.sites.scripts import Browse, add_script_loads
from evenwire_clustering.corpus.sites.survey import Survey
from evenwire_clustering.corpus.sites.urls import Scope
from evenwire_clustering.errors import LimitError

# Scripts behave as they do for readers, whose client is also under `localhost`.
_ORIGIN = "http://site.localhost"


class FileSite:
    """`played` names the files that belong to titles."""

    def __init__(self, tree: Tree, played: Collection[str], memory: Memory | None = None) -> None:
        self.tree = tree
        self._memory = memory
        self._played = played
        self._names = sorted(tree.sizes)
        self._aliases = aliases(self._names)
        self.page_names = [name for name in self._names if self._file(name).is_html]
        self._find = lru_cache(1 << 16)(self._name_of)
        self._leads_to: dict[str, str] = {}
        """The page that each copy or stub stands for."""
        self.clean_names: dict[str, str] = {}
        """Each page's file by its name without `.html`, if that is how the site links to pages."""

    def survey(self, origins: Collection[str], browse: Browse | None, progress: Progress) -> Survey:
        if len(self.page_names) > limits.MAX_PAGES:
            raise LimitError(f"The site has over {limits.MAX_PAGES:,} pages. Split it.")
        survey = Survey(Loader(Scope(_ORIGIN, origins), self._fetch, browsed=browse is not None))
        if (home := self._fetch("/")).ok:
            survey.adopt_origin(home.outline("/"), self._is_home)
        self._read_pages(survey, progress)
        self._find_clean_names(survey)
        self._tie_frames(survey)
        add_script_loads(
            survey, self._memory.browsing(browse) if self._memory and browse else browse
        )
        return survey

    def builder(self, survey: Survey, objects: Iterable[tuple[str, int]]) -> SiteBuilder:
        """Describe the corpus's `objects`, each a name and a size."""
        builder = SiteBuilder()
        builder.origins = tuple(survey.loader.scope.origins[1:])
        linked: set[str] = set()
        for name in self.page_names:
            page = survey.pages[target_of(name)]
            links = list(filter(None, map(self._find, page.links)))
            linked.update(links)
            survey.write_page(builder, name, page, links, self._page_of(name))
        for stem, name in self.clean_names.items():
            page = replace(survey.pages[target_of(name)], target=target_of(stem))
            survey.write_page(builder, stem, page, (), self._page_of(name) or name)
        pages = set(self.page_names)
        for name, size in objects:
            if name not in pages:
                builder.file(name, size, download=name in linked and name not in self._played)
        survey.write_resources(builder, shareable=lambda target: True)
        return builder

    def _read_pages(self, survey: Survey, progress: Progress) -> None:
        """Of identical copies, the one with the shortest name is the page."""
        originals: dict[bytes, str] = {}
        for done, name in enumerate(sorted(self.page_names, key=len)):
            progress(done / len(self.page_names))
            answer, target = self._file(name), target_of(name)
            markup = answer.outline(target)
            survey.add(target, answer.measure(), markup)
            onward = [self._find(each) for each in survey.own(target, markup, [markup.refresh])]
            if onward and onward[0] and self._file(onward[0]).is_html:
                self._leads_to[name] = onward[0]
            elif (original := originals.setdefault(answer.digest, name)) != name:
                self._leads_to[name] = original

    def _find_clean_names(self, survey: Survey) -> None:
        """A few links without the suffix are broken. Many show that the server adds it."""
        stems = {name.removesuffix(".html"): name for name in self.page_names}
        clean = {
            stem: name for stem, name in stems.items() if self._name_of(target_of(stem)) is None
        }
        targets = {link for page in survey.pages.values() for link in page.links}
        linked = set(map(canonical_target, targets))
        if len(linked & clean.keys()) > max(1, len(linked.intersection(clean.values()))):
            self.clean_names = {
                s: n for s, n in clean.items() if s.rpartition("/")[2] not in ("", "index")
            }
            self._find.cache_clear()
            survey.notes.append("Pages are linked to without .html, so each has both names.")

    def clean_entries(self) -> Iterator[Entry]:
        return (Entry(stem, self.tree.sizes[name]) for stem, name in self.clean_names.items())

    def _tie_frames(self, survey: Survey) -> None:
        """HTML that pages frame, and that none links to, is a part of the first that frames it."""
        pages = [(name, survey.pages[target_of(name)]) for name in self.page_names]
        linked = set(map(self._find, {"/"}.union(*(page.links for _, page in pages))))
        for name, page in pages:
            for framed in filter(None, map(self._find, page.named)):
                if framed not in linked and framed != name:
                    self._leads_to.setdefault(framed, name)

    def _page_of(self, name: str) -> str | None:
        """Return the page that a name is a view of. Stubs that lead in a circle are pages."""
        end = name
        for _ in range(MAX_REDIRECTS):
            end = self._leads_to.get(end, end)
        return None if end == name or end in self._leads_to else end

    def _is_home(self, target: str) -> bool:
        return self._find(target) == self._find("/")

    def _name_of(self, target: str) -> str | None:
        name = canonical_target(target)
        if name in self.tree.sizes:
            return name
        return (
            self._names[self._aliases[name]]
            if name in self._aliases
            else self.clean_names.get(name)
        )

    def _fetch(self, target: str) -> Answer:
        name, path = self._find(target), target.partition("?")[0]
        if name is None:
            return MISSING
        if canonical_target(path) == name.rpartition("/")[0] and not path.endswith("/"):
            return Answer(301, size=MISSING.size, location=f"{path}/")
        return self._file(name)

    def _file(self, name: str) -> Answer:
        size = self.tree.sizes[name]
        kind = "video/mp4" if name in self._played else media_type(name)
        at_hand = self.tree.whole or is_packable(kind)
        read: Callable[[], bytes] = partial(self.tree.read, name, 0, size) if at_hand else bytes
        answer = Answer(200, kind, size, read)
        return self._memory.answer(name, answer) if self._memory else answer
