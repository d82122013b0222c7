"""DASH manifests: templates, timelines, lists and indexed byte ranges."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from itertools import islice
from typing import Any
from urllib.parse import urljoin

import isodate
from defusedxml import minidom
from mpegdash.nodes import MPEGDASH

from evenwire_clustering.core import limits
from evenwire_clustering.corpus.entry import Track
from evenwire_clustering.corpus.readers.dash_features import check_features
from evenwire_clustering.corpus.readers.ladder import Offer, steps
from evenwire_clustering.corpus.readers.sidx import MAX_INDEX_BYTES, read_sidx
from evenwire_clustering.corpus.readers.tree import (
    Manifest,
    Piece,
    Stream,
    Tree,
    check_segment_count,
    unread,
    url_of,
)
from evenwire_clustering.errors import CorpusError, quoted

_IDENTIFIER = re.compile(r"\$(\w*)(?:%0?(\d{1,2})d)?\$")

_Timed = tuple[Piece, float]


@dataclass(frozen=True)
class _Representation:
    """A representation, with what it inherits from its adaptation set and its period."""

    tree: Tree
    base_url: str
    levels: Sequence[Any]
    """The representation, its adaptation set and its period."""
    period_seconds: Fraction | None
    in_last_period: bool

    def elements(self, kind: str) -> list[Any]:
        return [found[0] for level in self.levels if (found := getattr(level, kind))]

    def inherited(self, attribute: str) -> Any:
        kinds = ("segment_templates", "segment_lists", "segment_bases")
        elements = [element for kind in kinds for element in self.elements(kind)]
        values = (getattr(element, attribute, None) for element in elements)
        return next((value for value in values if value is not None), None)

    def piece(self, reference: str | None, span: str | None = None) -> Piece:
        url = urljoin(self.base_url, (reference or "").strip())
        return self.tree.piece(url, _span(span) if span else None)

    @property
    def track(self) -> Track | None:
        """None for previews, which `gpace connect` does not offer."""
        representation, adaptation, _ = self.levels
        kind = adaptation.content_type or adaptation.mime_type or representation.mime_type
        kind = (kind or "video").split("/")[0]
        essentials = [
            *(adaptation.essential_properties or []),
            *(representation.essential_properties or []),
        ]
        if kind == "image" or any("trickmode" in each.scheme_id_uri for each in essentials):
            return None
        return {"video": Track.VIDEO, "audio": Track.AUDIO}.get(kind, Track.TEXT)

    @property
    def offer(self) -> Offer:
        representation, adaptation, _ = self.levels
        return Offer(
            representation.bandwidth or 0, representation.codecs or adaptation.codecs or ""
        )


def read_dash(tree: Tree, name: str) -> Manifest:
    """Read an MPD. The renditions of later periods continue those of the first."""
    mpd = _load(tree, name)
    periods = [
        _read_period(list(_representations(tree, url_of(name), mpd, period, seconds)))
        for period, seconds in zip(mpd.periods, _period_seconds(mpd), strict=True)
    ]
    if len(periods) > 1:
        tree.note("the wire can show where each Period after the first starts")
    extras = [piece for period in periods for piece in period.extras]
    return Manifest(_join_periods([period.streams for period in periods]), extras)


def _representations(
    tree: Tree, url: str, mpd: Any, period: Any, seconds: Fraction | None
) -> Iterator[_Representation]:
    for adaptation in period.adaptation_sets or []:
        for element in adaptation.representations or []:
            base_url = _base_url(url, (mpd, period, adaptation, element))
            levels, last = (element, adaptation, period), period is mpd.periods[-1]
            yield _Representation(tree, base_url, levels, seconds, last)


def _read_period(representations: list[_Representation]) -> Manifest:
    if len(representations) > limits.MAX_RENDITIONS:
        raise CorpusError(f"it has over {limits.MAX_RENDITIONS} renditions")
    manifest = Manifest([], [])
    for representation, step in zip(representations, _steps(representations), strict=True):
        if representation.track:
            manifest.extras.extend(_openers(representation))
            timed = list(islice(_segments(representation), limits.MAX_SEGMENTS + 1))
            check_segment_count(len(timed))
            manifest.add(representation.track, step, timed)
    manifest.streams.sort(key=lambda stream: (stream.track, stream.step))
    return manifest


def _steps(representations: list[_Representation]) -> list[int]:
    """All main video forms one ladder, across adaptation sets. All sound shares one step."""
    ladders = defaultdict(list)
    for at, each in enumerate(representations):
        adaptation = each.levels[1]
        is_alternative = any(role.value != "main" for role in adaptation.roles or [])
        if each.track == Track.VIDEO:
            ladders[id(adaptation) if is_alternative else None].append(at)
    found: dict[int, int] = {}
    for own in ladders.values():
        found.update(zip(own, steps([representations[at].offer for at in own]), strict=True))
    return [found.get(at, 0) for at in range(len(representations))]


def _load(tree: Tree, name: str) -> Any:
    root = minidom.parse(io.BytesIO(tree.manifest_bytes(name))).documentElement
    if root is None or root.localName != "MPD":
        raise CorpusError("its root element is not MPD")
    # The standard once allowed any text here, and packagers use it, but mpegdash wants a number.
    for element in root.getElementsByTagNameNS("*", "AdaptationSet"):
        element.setAttribute("id", "0")
    mpd = MPEGDASH()
    mpd.parse(root)
    if mpd.type == "dynamic":
        raise CorpusError('it is a live stream (type="dynamic"), which needs constant mode')
    check_features(tree, root)
    if not mpd.periods:
        raise CorpusError("it has no Period")
    return mpd


def _period_seconds(mpd: Any) -> Iterator[Fraction | None]:
    ends = [period.start for period in mpd.periods[1:]] + [mpd.media_presentation_duration]
    start = Fraction(0)
    for period, end in zip(mpd.periods, ends, strict=True):
        start = _seconds(period.start) if period.start else start
        length = _seconds(period.duration) if period.duration else None
        if length is None and end:
            length = _seconds(end) - start
        yield length
        start += length or 0


def _seconds(duration: str) -> Fraction:
    start = datetime(2000, 1, 1)
    return Fraction(str((start + isodate.parse_duration(duration) - start).total_seconds()))


def _base_url(url: str, levels: Sequence[Any]) -> str:
    for level in levels:
        urls = [urljoin(url, (each.base_url_value or "").strip()) for each in level.base_urls or []]
        if len(set(urls)) > 1:
            raise unread(
                "several BaseURL elements in one place", "mirrors that a player picks from"
            )
        url = urls[0] if urls else url
    return url


def _openers(representation: _Representation) -> Iterator[Piece]:
    template = representation.inherited("initialization")
    inits = representation.inherited("initializations")
    if template:
        yield representation.piece(_fill(template, representation))
    if inits:
        yield representation.piece(inits[0].source_url, inits[0].range)
    if index_range := representation.inherited("index_range"):
        yield representation.piece(None, index_range)
        # With no Initialization, a player takes all that precedes the index for the init segment.
        if not (template or inits) and (first := _span(index_range)[0]):
            yield representation.piece(None, f"0-{first - 1}")
        yield from _trailer(representation)


def _trailer(representation: _Representation) -> Iterator[Piece]:
    """`gpace connect` fetches what follows the last segment for a player that ignores the index."""
    if representation.inherited("media") or representation.inherited("segment_urls"):
        return
    size = representation.piece(None).size
    end = max((last + 1 for (_, last), _ in _index(representation)), default=size)
    if end < size:
        yield representation.piece(None, f"{end}-{size - 1}")


def _segments(representation: _Representation) -> Iterator[_Timed]:
    if representation.inherited("media"):
        return _templated(representation)
    if representation.inherited("segment_urls"):
        return _listed(representation)
    if representation.inherited("index_range"):
        return _indexed(representation)
    if representation.elements("segment_bases") and representation.track != Track.TEXT:
        raise unread("SegmentBase without indexRange", "an index that a player must search for")
    return iter([(representation.piece(None), float(representation.period_seconds or 0))])


def _templated(representation: _Representation) -> Iterator[_Timed]:
    template = representation.inherited("media")
    first, last = representation.inherited("start_number"), representation.inherited("end_number")
    first = 1 if first is None else first
    for number, (time, seconds, may_be_absent) in enumerate(_times(representation), first):
        reference = _fill(template, representation, Number=number, Time=time)
        absent = may_be_absent and not representation.tree.has(
            urljoin(representation.base_url, reference)
        )
        if absent or (last is not None and number > last):
            return
        yield representation.piece(reference), seconds


def _listed(representation: _Representation) -> Iterator[_Timed]:
    """The list gives the number of segments, even if the period's length suggests another."""
    times = _times(representation)
    seconds = float(representation.period_seconds or 0)
    timed = representation.inherited("duration") or representation.inherited("segment_timelines")
    for url in representation.inherited("segment_urls"):
        if timed:
            _, seconds, _ = next(times, (0, seconds, False))
        yield representation.piece(url.media, url.media_range), seconds


def _index(representation: _Representation) -> Iterator[tuple[tuple[int, int], float]]:
    index_range = representation.inherited("index_range")
    index = representation.piece(None, index_range)
    first, _ = _span(index_range)
    data = representation.tree.read(index.file, first, min(index.size, MAX_INDEX_BYTES))
    return read_sidx(data, first)


def _indexed(representation: _Representation) -> Iterator[_Timed]:
    for span, seconds in _index(representation):
        yield representation.tree.piece(representation.base_url, span), seconds


def _times(representation: _Representation) -> Iterator[tuple[int, float, bool]]:
    """Yield each segment's time, its seconds, and whether it may not exist.

    Packagers round a period's length, so a count worked out from it can be one out, either way.
    """
    timescale = representation.inherited("timescale") or 1
    time = representation.inherited("presentation_time_offset") or 0
    seconds = representation.period_seconds
    end = None if seconds is None else time + seconds * timescale
    for start, ticks, repeats, until in _timeline(representation, time, end):
        time = time if start is None else start
        if not ticks or ticks < 0 or (repeats < 0 and until is None):
            raise CorpusError("it does not give the length of its segments and of their period")
        count = repeats + 1 if repeats >= 0 else math.ceil((until - time) / ticks)
        spare = repeats < 0 and until is end and representation.in_last_period
        for index in range(count + spare):
            yield time, ticks / timescale, repeats < 0 and index >= max(1, count - 1)
            time += ticks


def _timeline(
    representation: _Representation, start: int, end: Fraction | None
) -> Iterator[tuple[int | None, int | None, int, Any]]:
    """Yield the start, ticks, repeats and limit of each run. A fixed duration is one open run."""
    timelines = representation.inherited("segment_timelines")
    if not timelines:
        yield start, representation.inherited("duration"), -1, end
        return
    runs = timelines[0].Ss or []
    for run, until in zip(runs, [*(later.t for later in runs[1:]), end], strict=False):
        yield run.t, run.d, run.r or 0, until


def _fill(template: str, representation: _Representation, **values: int) -> str:
    element = representation.levels[0]
    known = {"": "$", "RepresentationID": element.id, "Bandwidth": element.bandwidth, **values}

    def value_of(identifier: re.Match[str]) -> str:
        if known.get(identifier[1]) is None:
            raise CorpusError(f"it has no value for {quoted(identifier[0])} in a template")
        return str(known[identifier[1]]).zfill(int(identifier[2] or 0))

    return _IDENTIFIER.sub(value_of, template)


def _span(text: str) -> tuple[int, int]:
    first, _, last = text.partition("-")
    if not last:
        raise unread(f"the range {quoted(text)}", "which has no end")
    return int(first), int(last)


def _join_periods(periods: list[list[Stream]]) -> list[Stream]:
    if len({tuple((each.track, each.step) for each in streams) for streams in periods}) > 1:
        raise CorpusError("its periods have different renditions. Package it as one Period")
    return [
        Stream(
            streams[0].track,
            tuple(piece for stream in streams for piece in stream.segments),
            tuple(duration for stream in streams for duration in stream.durations_us),
            streams[0].step,
        )
        for streams in zip(*periods, strict=True)
    ]
