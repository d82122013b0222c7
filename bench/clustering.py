"""The tables of docs/benchmarks.md: `make bench-clustering`, or `python -m bench.clustering`."""

import argparse
import multiprocessing
import os
import resource
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from evenwire_clustering.baselines import compare
from evenwire_clustering.corpus import Corpus, build_corpus, read_corpus
from evenwire_clustering.corpus.entry import Entry, Part
from evenwire_clustering.documents import cluster_documents

DOCUMENTS = {
    "docs_wikipedia.csv": (8, 64),
    "docs_autocomplete.csv": (8, 64),
    "docs_ubuntu.csv": (64, 2048),
    "docs_youtube.csv.gz": (64, 2048),
}
VIDEOS = {"videos_wild_720p.csv": (8,), "videos_wild_all.csv.gz": (8, 64)}
# Titles, their median segments, and min_size.
MADE_UP_LIBRARIES = ((300, 30, 4), (1000, 600, 8), (1000, 80, 64), (10_000, 80, 8))
WIKIPEDIA_PAGES = 14_257_494

Row = Sequence[object]


def table(title: str, headings: str, rows: Iterable[Row]) -> None:
    print(f"\n{title}\n\n| {headings} |\n{'|---' * (headings.count('|') + 1)}|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)


def percent(fraction: float) -> str:
    return f"{100 * fraction:.3g}%"


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def compared(name: str, corpus: Corpus, min_size: int) -> Row:
    start = time.process_time()
    found = {each.method: each for each in compare(corpus, min_size)}
    seconds = time.process_time() - start
    methods = [found.get(method) for method in ("evenwire", "greedy")]
    rounded = [found[method] for method in ("power of two", "Padmé")]
    return (
        name,
        f"{len(corpus.titles) or len(corpus):,}",
        min_size,
        *(percent(each.mean_overhead) if each else "-" for each in methods),
        *(f"{percent(each.mean_overhead)} ({each.alone:,})" for each in rounded),
        f"{seconds:.1f}",
    )


def real_rows(folder: Path, cases: dict[str, tuple[int, ...]]) -> Iterator[Row]:
    for file, min_sizes in cases.items():
        corpus = replace(read_corpus(folder / file), weights=None)
        yield from (compared(file.partition(".")[0], corpus, size) for size in min_sizes)


def made_up_library(titles: int, median_segments: int) -> Corpus:
    random = np.random.default_rng(titles)

    def segments(name: str) -> Iterator[Entry]:
        length = 3 + int(random.lognormal(np.log(median_segments), 0.9))
        sizes = random.lognormal(13, 0.8) * random.lognormal(0, 0.35, length)
        for index, size in enumerate(sizes.astype(int).tolist()):
            yield Entry(f"{name}/{index}", size, part=Part(name, name, index, 4_000_000))

    return build_corpus(entry for at in range(titles) for entry in segments(f"t{at}"))


def scale_row(min_size: int) -> Row:
    """Sizes are log-normal, about the median that the paper gives for Wikipedia."""
    sizes = np.random.default_rng(0).lognormal(np.log(83_500), 1, WIKIPEDIA_PAGES).astype(np.int64)
    sort = min(cpu_seconds(partial(np.argsort, sizes)) for _ in range(2))
    ours = cpu_seconds(partial(cluster_documents, sizes, min_size))
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return f"{min_size:,}", f"{ours:.1f}", f"{sort:.1f}", f"{ours / sort:.1f}", f"{peak_gb:.2f}"


def scale_rows() -> Iterator[Row]:
    """Each row has a process of its own, so that its peak memory is its own."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        yield from pool.map(scale_row, (1, 8, 2048, 1_000_000))


def main() -> None:
    names = ("documents", "videos", "libraries", "scale")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=Path, default=os.environ.get("EVENWIRE_CORPORA"))
    parser.add_argument("--only", choices=names, action="append")
    options = parser.parse_args()
    wanted = options.only or names

    methods = "`min_size` | Evenwire | Greedy | Power of two (alone) | Padmé (alone) | CPU s, all"
    for name, cases in (("documents", DOCUMENTS), ("videos", VIDEOS)):
        if name in wanted and options.corpora:
            rows = real_rows(options.corpora, cases)
            table(f"Mean overhead of real {name}", f"Corpus | Count | {methods}", rows)
        elif name in wanted:
            print(f"No table of real {name}: give their folder as --corpora or EVENWIRE_CORPORA.")
    if "libraries" in wanted:
        rows = (
            compared(f"median {median} segments", made_up_library(titles, median), min_size)
            for titles, median, min_size in MADE_UP_LIBRARIES
        )
        table("Mean overhead of made-up libraries", f"Library | Count | {methods}", rows)
    if "scale" in wanted:
        headings = "`min_size` | CPU s | `numpy.argsort`, CPU s | Ratio | Peak GB"
        table(f"Clustering {WIKIPEDIA_PAGES:,} sizes", headings, scale_rows())


if __name__ == "__main__":
    main()
