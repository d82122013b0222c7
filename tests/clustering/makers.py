"""Small corpora, and plain reference calculations to check the real ones against."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from evenwire_clustering.corpus import Corpus, build_corpus, read_corpus_stream
from evenwire_clustering.corpus.entry import Entry, Part


def read(content: str | bytes, **options) -> Corpus:
    data = content.encode() if isinstance(content, str) else content
    return read_corpus_stream(io.BytesIO(data), **options)


def contents(corpus: Corpus) -> dict[str, int]:
    return dict(zip(corpus.names.tolist(), corpus.sizes.tolist(), strict=True))


def documents(sizes: dict[str, int]) -> Corpus:
    return build_corpus(Entry(name, size) for name, size in sizes.items())


def write_tree(root: Path, files: dict[str, int | str | bytes]) -> Path:
    """Make files of the given sizes or contents."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else bytes(content))
    return root


def title(name: str, *renditions: Sequence[int], seconds: float = 2) -> Iterator[Entry]:
    for rank, sizes in enumerate(renditions):
        for index, size in enumerate(sizes):
            part = Part(name, f"{name}/r{rank}", index, int(seconds * 1e6))
            yield Entry(f"{name}/r{rank}/{index}", int(size), part=part)


def random_videos(count: int, seed: int = 0) -> list[np.ndarray]:
    random = np.random.default_rng(seed)
    lengths = random.lognormal(3, 0.7, count).astype(int) + 2
    rates = random.lognormal(12, 0.7, count)
    return [
        (rate * random.lognormal(0, 0.3, length)).astype(np.int64)
        for length, rate in zip(lengths, rates, strict=True)
    ]


def library(videos: Sequence[Sequence[int]]) -> Corpus:
    return build_corpus(e for at, sizes in enumerate(videos) for e in title(f"t{at:04}", sizes))


def partitions(items: list, min_size: int) -> Iterator[list[list]]:
    """Yield every partition whose parts have at least `min_size` items."""

    def every(rest: list) -> Iterator[list[list]]:
        if not rest:
            yield []
            return
        for parts in every(rest[1:]):
            yield [[rest[0]], *parts]
            for at, part in enumerate(parts):
                yield [*parts[:at], [rest[0], *part], *parts[at + 1 :]]

    return (parts for parts in every(items) if min(map(len, parts)) >= min_size)


def video_overhead(clusters: Sequence[Sequence[Sequence[int]]]) -> float:
    each = []
    for videos in clusters:
        indices = range(max(map(len, videos)))
        ceiling = sum(max(video[k] for video in videos if k < len(video)) for k in indices)
        each += [ceiling / sum(video) - 1 for video in videos]
    return sum(each) / len(each)


def grouped(items: Sequence, labels: Sequence[int]) -> list[list]:
    pairs = list(zip(items, labels, strict=True))
    return [[item for item, label in pairs if label == own] for own in sorted(set(labels))]


def title_labels(corpus: Corpus, labels: np.ndarray) -> list[int]:
    return [int(labels[each.objects[0]]) for each in corpus.titles]
