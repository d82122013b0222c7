"""Which titles may share a cluster, and how their renditions line up."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from evenwire_clustering.core.arrays import Integers
from evenwire_clustering.corpus.entry import Track
from evenwire_clustering.corpus.titles import Rendition, Title
from evenwire_clustering.errors import TooFewObjectsError, quoted


class Rhythm(NamedTuple):
    """What sets the pace of a session's requests. Titles that differ in it cannot look alike."""

    durations_us: tuple[tuple[Track, int], ...]
    has_extras: bool

    def __str__(self) -> str:
        return " and ".join(f"{us / 1e6:g} s {track}" for track, us in self.durations_us)


def rhythm(title: Title) -> Rhythm:
    played = (each for each in title.renditions if each.track != Track.TEXT)
    durations = {(each.track, each.nominal_duration_us) for each in played}
    return Rhythm(tuple(sorted(durations)), len(title.extras) > 0)


def _subtitle_durations(title: Title) -> tuple[tuple[Track, int], ...]:
    """Subtitles in one segment are read at once, so they suit any pace."""
    paced = (r for r in title.renditions if r.track == Track.TEXT and len(r.segments) > 1)
    return tuple(sorted({(each.track, each.nominal_duration_us) for each in paced}))


def _rhythms_with_subtitles(titles: Sequence[Title]) -> list[Rhythm]:
    """A title whose subtitles set no pace takes the commonest among titles like it."""
    pairs = [(rhythm(title), _subtitle_durations(title)) for title in titles]
    by_count = Counter(pair for pair in pairs if pair[1]).most_common()
    commonest = dict(pair for pair, _ in reversed(by_count))
    return [
        Rhythm(base.durations_us + (own or commonest.get(base, ())), base.has_extras)
        for base, own in pairs
    ]


def by_rhythm(titles: Sequence[Title], min_size: int) -> list[list[int]]:
    """Split titles by rhythm, and refuse a rhythm that too few have."""
    groups = defaultdict(list)
    for position, key in enumerate(_rhythms_with_subtitles(titles)):
        groups[key].append(position)
    for key, members in groups.items():
        if len(members) < min_size:
            raise TooFewObjectsError(
                f"Fewer titles ({len(members)}) than min_size ({min_size}) have {key} segments, "
                f"such as {quoted(titles[members[0]].name)}. Only titles with equal segment "
                "durations share a cluster. Package them like the others, or lower min_size."
            )
    return list(groups.values())


def title_groups(titles: Sequence[Title], min_size: int) -> list[list[int]]:
    """Split titles into groups of at least `min_size`, to be clustered one by one."""
    return [
        group
        for members in by_rhythm(titles, min_size)
        for group in _by_layout(titles, members, min_size)
    ]


def levels(titles: Sequence[Title], sizes: Integers) -> list[list[list[Rendition]]]:
    """List, for each level, the renditions of each title that are padded to it.

    Renditions line up by their step below the best, as `gpace connect` picks them. A level that
    some title lacked would rule that title out, so there are only as many levels as the shortest
    ladder has, and the lowest takes all that is left. Only subtitles may be missing from a title.
    """
    found = []
    for track in Track:
        ladders = [ladder(title, track, sizes) for title in titles]
        count = min(filter(None, map(len, ladders)), default=0)
        for step in reversed(range(count)):
            end = None if step == count - 1 else step + 1
            found.append([list(chain.from_iterable(each[step:end])) for each in ladders])
    return found


def ladder(title: Title, track: Track, sizes: Integers) -> list[list[Rendition]]:
    """List a track's renditions by step, best first. With no manifest, the largest is the best."""
    own = [each for each in title.renditions if each.track == track]
    steps = sorted({each.step for each in own if each.step is not None})
    if any(each.step is None for each in own):
        return [[each] for each in sorted(own, key=lambda each: -sizes[each.segments].mean())]
    return [[each for each in own if each.step == step] for step in steps]


def ceiling(renditions: Sequence[Rendition], sizes: Integers) -> Integers:
    """Return the largest size at each segment index."""
    largest = np.zeros(max((len(each.segments) for each in renditions), default=0), np.int64)
    for each in renditions:
        reached = largest[: len(each.segments)]
        np.maximum(reached, sizes[each.segments], out=reached)
    return largest


def profiles(titles: Sequence[Title], sizes: Integers) -> list[Integers]:
    """Return each title's sizes by segment and level."""
    found = []
    for own_levels in zip(*levels(titles, sizes), strict=True):
        columns = [ceiling(renditions, sizes) for renditions in own_levels]
        profile = np.zeros((max(map(len, columns)), len(columns)), np.int64)
        for level, column in enumerate(columns):
            profile[: len(column), level] = column
        found.append(profile)
    return found


def _by_layout(titles: Sequence[Title], members: list[int], min_size: int) -> list[list[int]]:
    """Keep apart, where there are enough of each, titles that open with different requests."""
    layouts = {at: (len(titles[at].renditions), len(titles[at].extras)) for at in members}
    counts = Counter(layouts.values())
    common = [layout for layout, count in counts.items() if count >= min_size]
    rare = len(members) - sum(counts[layout] for layout in common)
    groups: dict[tuple[int, int] | None, list[int]] = defaultdict(list)
    for at, layout in layouts.items():
        if layout not in common and rare >= min_size:
            groups[None].append(at)
        else:
            nearest = min(common, key=lambda c: (abs(c[0] - layout[0]), abs(c[1] - layout[1])))
            groups[nearest].append(at)
    return list(groups.values())
