"""Titles: the videos of a corpus, and which of its objects make up each."""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from evenwire_clustering.core import limits
from evenwire_clustering.core.arrays import Integers
from evenwire_clustering.corpus.entry import Part, Track
from evenwire_clustering.errors import CorpusError, LimitError, quoted

# Frame rates and audio frames make nominally equal durations differ by milliseconds.
_DURATION_STEP_US = 100_000
_STEP = re.compile(r"step (\d{1,4}): ")


def name_at_step(step: int, name: str) -> str:
    """Name a rendition so that every form of a corpus keeps its place in its manifest's ladder."""
    return f"step {step}: {name}"


@dataclass(frozen=True, eq=False)
class Rendition:
    name: str
    track: Track
    segments: Integers
    """The position in the corpus of each segment."""
    durations_us: Integers

    @property
    def step(self) -> int | None:
        """How many renditions below the best its manifest puts it, if a manifest was read."""
        found = _STEP.match(self.name)
        return int(found[1]) if found else None

    @property
    def nominal_duration_us(self) -> int:
        """The usual length of a segment, rounded so that titles can be compared."""
        steps = round(float(np.median(self._whole_durations_us)) / _DURATION_STEP_US)
        return steps * _DURATION_STEP_US

    @property
    def period_us(self) -> int:
        """How often a player needs a segment."""
        return int(self._whole_durations_us.mean())

    @property
    def _whole_durations_us(self) -> Integers:
        """The last segment holds only what is left over."""
        return self.durations_us[: max(1, len(self.durations_us) - 1)]


@dataclass(frozen=True, eq=False)
class Title:
    name: str
    renditions: tuple[Rendition, ...]
    extras: Integers
    """The positions in the corpus of its manifests, init segments, keys and subtitles."""
    listed: bool = False
    """Whether the corpus named only renditions, so that segments are `RENDITION/SEGMENT`."""

    @property
    def objects(self) -> Integers:
        return np.concatenate([self.extras, *(each.segments for each in self.renditions)])


class TitleBuilder:
    """Collects parts in any order, at 24 bytes each."""

    def __init__(self) -> None:
        self._segments: dict[str, dict[tuple[str, Track], array[int]]] = defaultdict(dict)
        self._extras: dict[str, list[int]] = defaultdict(list)
        self._listed = False

    def add(self, row: int, part: Part) -> None:
        self._listed |= part.listed
        renditions = self._segments[part.title]
        if part.rendition is None:
            self._extras[part.title].append(row)
        else:
            fields = renditions.setdefault((part.rendition, part.track), array("q"))
            fields.extend((part.segment, row, part.duration_us))
        if len(self._segments) > limits.MAX_TITLES:
            raise LimitError(f"The corpus has over {limits.MAX_TITLES:,} titles. Split it.")
        if len(renditions) > limits.MAX_RENDITIONS:
            raise LimitError(f"{quoted(part.title)} has over {limits.MAX_RENDITIONS} renditions.")

    def build(self, order: Integers) -> tuple[Title, ...]:
        """Make the titles, in order of name. `order` lists the rows as the corpus holds them."""
        if not self._segments:
            return ()
        self._check_numbering()
        positions = np.argsort(order)
        return tuple(self._title(name, positions) for name in sorted(self._segments))

    def _check_numbering(self) -> None:
        """Among videos that count from 0, one that starts at 1 has lost a row or is misspelt."""
        starts = {
            min(fields[::3]): name
            for renditions in self._segments.values()
            for (name, _), fields in renditions.items()
        }
        if 0 in starts and 1 in starts:
            raise CorpusError(
                f"{quoted(starts[1])} has no segment 0, but {quoted(starts[0])} has one. "
                "Check the names' spelling, and number all segments from 0."
            )

    def _title(self, name: str, positions: Integers) -> Title:
        if not self._segments[name]:
            raise CorpusError(f"The title {quoted(name)} has no segments.")
        renditions = tuple(
            _rendition(*key, np.array(fields).reshape(-1, 3), positions)
            for key, fields in sorted(self._segments[name].items())
        )
        return Title(name, renditions, np.sort(positions[self._extras[name]]), self._listed)


def _rendition(name: str, track: Track, fields: Integers, positions: Integers) -> Rendition:
    numbers, rows, durations_us = fields[np.argsort(fields[:, 0], kind="stable")].T
    if len(numbers) > limits.MAX_SEGMENTS:
        raise LimitError(f"{quoted(name)} has over {limits.MAX_SEGMENTS:,} segments.")
    if numbers[0] > 1:
        raise CorpusError(f"{quoted(name)} starts at segment {numbers[0]}, not at 0 or 1.")
    for at in np.flatnonzero(np.diff(numbers) != 1):
        if numbers[at] == numbers[at + 1]:
            raise CorpusError(f"{quoted(name)} has segment {numbers[at]} twice.")
        raise CorpusError(f"{quoted(name)} has no segment {numbers[at] + 1}, but has later ones.")
    return Rendition(name, track, positions[rows], durations_us.copy())
