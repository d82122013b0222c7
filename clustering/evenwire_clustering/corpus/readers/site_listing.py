"""The site listing: a corpus with its site, as JSON Lines. docs/reference/sites.md defines it."""

import io
from array import array
from collections.abc import Iterator
from typing import IO, Annotated, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from evenwire_clustering.core import limits
from evenwire_clustering.core.names import QUERY_KEY
from evenwire_clustering.corpus.entry import Entry, Part, Reading, Track
from evenwire_clustering.corpus.readers.lines import line_error
from evenwire_clustering.corpus.site_builder import SiteBuilder, Sizes
from evenwire_clustering.corpus.sites.urls import ORIGIN
from evenwire_clustering.errors import CorpusError, LimitError, quoted

_Size = Annotated[int, Field(ge=0, le=limits.MAX_OBJECT_BYTES)]
_Positions = list[Annotated[int, Field(ge=0, le=limits.MAX_OBJECTS)]]
# Targets and origins go into recipes and policies, where a space or a line end would mean more.
_Target = Annotated[str, Field(pattern=r'^/[!"$-~]*$', max_length=3 * limits.MAX_NAME_CHARACTERS)]
_Origin = Annotated[str, Field(pattern=f"^{ORIGIN.pattern}$", max_length=300)]


class _Line(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


class _Head(_Line):
    evenwire_site: Literal[1]
    resources: _Size
    objects: _Size
    crawled: bool = False
    query_keys: list[Annotated[str, Field(pattern=f"^{QUERY_KEY.pattern}$")]] = []
    origins: list[_Origin] = []
    foreign: dict[_Origin, _Size] = {}
    favicon: _Target | None = None


class _Resource(_Line):
    target: _Target
    packed: _Size
    gzipped: _Size
    shareable: bool = True


class _Object(_Line):
    name: Annotated[str, Field(min_length=1)]
    size: _Size
    kind: Literal["page", "view", "download", "file"] = "file"
    target: _Target | None = None
    weight: Annotated[float, Field(ge=0, le=limits.MAX_WEIGHT)] | None = None
    packed: _Size | None = None
    gzipped: _Size | None = None
    page: Annotated[str, Field(min_length=1)] | None = None
    loads: _Positions = []
    unnamed: _Positions = []
    links: _Positions = []
    title: str | None = None
    rendition: str | None = None
    track: Track = Track.VIDEO
    segment: _Size = 0
    duration_us: Annotated[int, Field(ge=1, le=limits.MAX_SEGMENT_SECONDS * 10**6)] = 1


_Model = TypeVar("_Model", bound=_Line)


class _Lines:
    def __init__(self, head: str, rest: IO[str]) -> None:
        self._head, self._rest = io.StringIO(head), rest
        self._characters = 0
        self.number = 0

    def take(self, model: type[_Model]) -> _Model:
        if not (line := self.next()):
            raise CorpusError("The site listing is cut short. Run evenwire scan again.")
        try:
            return model.model_validate_json(line)
        except ValidationError as error:
            first = error.errors()[0]
            where = f"{quoted(str(first['loc'][0]))}: " if first["loc"] else ""
            raise self.error(f"{where}{first['msg']}.") from None

    def next(self) -> str:
        """Return the next line that is not blank, or "" at the end."""
        while True:
            line = self._head.readline()
            if not line.endswith("\n"):
                line += self._rest.readline(limits.MAX_SITE_LINE_CHARACTERS + 1)
            self.number += 1
            self._characters += len(line)
            if len(line) > limits.MAX_SITE_LINE_CHARACTERS:
                raise LimitError(f"Line {self.number} has over 16 MiB.")
            if self.number > limits.MAX_LINES or self._characters > limits.MAX_TEXT_CHARACTERS:
                raise LimitError(f"The text is over {limits.MAX_LINES:,} lines or 4 GiB. Split it.")
            if not line.isspace():
                return line

    def error(self, cause: str) -> CorpusError:
        return line_error(self.number, cause)


class _SiteReader:
    def __init__(self, lines: _Lines) -> None:
        self._lines = lines
        self._head = head = lines.take(_Head)
        if head.resources > limits.MAX_RESOURCES or head.objects > limits.MAX_SITE_OBJECTS:
            raise LimitError(
                f"A site may have {limits.MAX_RESOURCES:,} resources and "
                f"{limits.MAX_SITE_OBJECTS:,} objects. Split it, or pass --no-pages."
            )
        if len(",".join(head.query_keys)) > limits.MAX_QUERY_KEY_BYTES:
            raise lines.error(f"the query keys are over {limits.MAX_QUERY_KEY_BYTES} bytes.")
        self.builder = SiteBuilder(crawled=head.crawled, query_keys=set(head.query_keys))
        self.builder.favicon, self.builder.origins = head.favicon, tuple(head.origins)
        self.builder.foreign.update(head.foreign)
        self._targets: list[str] = []
        self._names: list[str] = []
        self._links: list[array[int]] = []
        self._pages: set[str] = set()
        self._viewed: set[str] = set()
        self._references = 0

    def entries(self) -> Iterator[Entry]:
        for _ in range(self._head.resources):
            each = self._lines.take(_Resource)
            sizes = Sizes(each.packed, each.packed, each.gzipped)
            self.builder.resource(each.target, sizes, shareable=each.shareable)
            self._targets.append(each.target)
        weighted = set()
        for _ in range(self._head.objects):
            row = self._lines.take(_Object)
            weighted.add(row.weight is None)
            if len(weighted) > 1:
                raise self._lines.error("either every object has a weight, or none has.")
            self._check(row)
            self._add(row)
            part = Part(row.title or "", row.rendition, row.segment, row.duration_us, row.track)
            yield Entry(row.name, row.size, row.weight, part if row.title else None)
        self._finish()

    def _check(self, row: _Object) -> None:
        is_html = row.kind in ("page", "view")
        if (row.kind == "view") != (row.page is not None):
            raise self._lines.error('a view, and nothing else, names its "page".')
        if (row.title and row.kind != "file") or (row.rendition and not row.title):
            raise self._lines.error('a part of a title is a file, and names its "title".')
        if not is_html and (row.loads or row.unnamed or row.links):
            raise self._lines.error("only a page or a view loads or links to anything.")
        if max(row.loads + row.unnamed, default=-1) >= len(self._targets):
            raise self._lines.error("it loads a resource that is not listed.")
        if max(row.links, default=-1) >= self._head.objects:
            raise self._lines.error("it links to an object that is not listed.")
        loads = len(row.loads) + len(row.unnamed)
        self._references += loads + len(row.links)
        if loads > limits.MAX_LOADS or self._references > 2 * limits.MAX_TOTAL_LOADS:
            raise LimitError(f"Line {self._lines.number}: pages load or link to too much.")

    def _add(self, row: _Object) -> None:
        self._names.append(row.name)
        self._links.append(array("i", row.links))
        if row.kind in ("download", "file"):
            self.builder.file(row.name, row.size, download=row.kind != "file", target=row.target)
            return
        (self._pages if row.page is None else self._viewed).add(row.page or row.name)
        packed, gzipped = (row.size if each is None else each for each in (row.packed, row.gzipped))
        self.builder.page(
            row.name,
            Sizes(row.size, packed, gzipped),
            loads=[self._targets[at] for at in row.loads],
            unnamed=[self._targets[at] for at in row.unnamed],
            view_of=row.page,
            target=row.target,
        )

    def _finish(self) -> None:
        if self._lines.next():
            raise self._lines.error("the first line does not count this one.")
        if not self._pages:
            raise CorpusError("The site listing has no page.")
        if strays := self._viewed - self._pages:
            raise CorpusError(f"A view belongs to {quoted(min(strays))}, which is not a page.")
        for owner, links in enumerate(self._links):
            self.builder.link(owner, [self._names[at] for at in links])


def read_site_listing(head: str, rest: IO[str], reading: Reading) -> Iterator[Entry]:
    """Yield the objects, and then leave their site in `reading`."""
    if reading.root is not None:
        raise CorpusError("A site listing's names are already URLs' paths. Leave out --root.")
    reader = _SiteReader(_Lines(head, rest))
    yield from reader.entries()
    reading.site = reader.builder
