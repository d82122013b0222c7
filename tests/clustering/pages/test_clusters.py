from dataclasses import replace
from itertools import chain, combinations

import numpy as np
import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import build_corpus, site_corpus
from evenwire_clustering.corpus.entry import Entry
from evenwire_clustering.errors import ClusteringError
from evenwire_clustering.pages.bundles import shell_size
from evenwire_clustering.plan import most_private, plan
from evenwire_clustering.schedules import first_schedule_set
from tests.clustering.makers import partitions, title
from tests.clustering.pages.sites import (
    Content,
    by_name,
    cells,
    plain_pages,
    random_content,
    smallest_crowd,
)


def page_sizes(content, shell):
    sizes = {name: content.bundle(name, shell) for name in content.pages}
    for view, (_, page) in content.views.items():
        sizes[page] = max(sizes[page], content.bundle(view, shell))
    return list(sizes.values())


def least_padded(sizes, min_size):
    return min(sum(max(own) * len(own) for own in parts) for parts in partitions(sizes, min_size))


def padded(content, corpus, clustering):
    ceilings = by_name(corpus, clustering.ceilings[clustering.labels])
    return sum(ceilings[name] for name in content.pages)


@pytest.mark.parametrize("seed", range(12))
def test_the_clusters_are_the_best_for_their_shell(seed):
    content = random_content(seed, pages=7)
    corpus, min_size = content.corpus(), 2 + seed % 2
    found = cluster_corpus(corpus, min_size)
    assert found.exact
    best = least_padded(page_sizes(content, found.shell), min_size)
    assert padded(content, corpus, found) == best


@pytest.mark.parametrize("seed", range(6))
def test_the_shell_is_close_to_the_best_of_all(seed):
    random = np.random.default_rng(seed)
    files = {f"r{at}": int(random.lognormal(9, 1)) for at in range(6)}
    content = Content({}, files)
    for at in range(40):
        loads = [name for rank, name in enumerate(files) if random.random() < 0.3 / (1 + rank) ** 2]
        content.pages[f"p{at}"] = (int(random.lognormal(9, 1)), loads)

    def visit(shell):
        sizes, best = sorted(page_sizes(content, shell)), {0: 0}
        for end in range(4, 41):
            best[end] = min(best[s] + sizes[end - 1] * (end - s) for s in best if s <= end - 4)
        return sum(content.part(target[1:]) for target in shell) + 10 * best[40] / 40

    shells = chain(*(combinations([f"/{name}" for name in files], count) for count in range(7)))
    assert visit(cluster_corpus(content.corpus(), 4).shell) <= 1.005 * min(map(visit, shells))


def test_the_shell_has_what_is_shared_and_the_favicon_but_nothing_personal():
    content = plain_pages([3000] * 200)
    content.pages = {name: (3000, ["site.css", "me.png", f"{name}.png"]) for name in content.pages}
    builder = content.builder()
    builder.resource("/me.png", 5000, shareable=False)
    builder.resource("/favicon.ico", 900_000, shareable=False)
    builder.favicon = "/favicon.ico"
    assert cluster_corpus(site_corpus(builder), 8).shell == ("/favicon.ico", "/site.css")


def test_padding_can_put_one_pages_picture_in_the_shell():
    content = plain_pages([3000] * 32)
    content.pages["p00.html"], content.files = (3000, ["huge.png"]), {"huge.png": 500_000}
    assert cluster_corpus(content.corpus(), 8).shell == ("/huge.png",)
    assert cluster_corpus(content.corpus(), 1).shell == ()


def test_weights_decide_what_is_shared():
    content = plain_pages([3000] * 100)
    content.files = {"map.js": 50_000}
    content.pages |= {f"p{at:02}.html": (3000, ["map.js"]) for at in range(4)}
    corpus = content.corpus()
    weights = np.array([100.0 if name < "p04" else 1 for name in corpus.names])
    assert cluster_corpus(corpus, 4).shell == ()
    assert cluster_corpus(replace(corpus, weights=weights), 4).shell == ("/map.js",)


@pytest.mark.parametrize(("count", "size"), [(30, 1 << 20), (3000, 100)])
def test_a_shell_stays_within_its_limits(count, size):
    files = {f"shared/picture-{at:04}.png": size for at in range(count)}
    corpus = Content({f"p{at}": (100, list(files)) for at in range(4)}, files).corpus()
    found = cluster_corpus(corpus, 2)
    assert 0 < len(found.shell) < count
    assert shell_size(corpus.site, found.shell) < 8.01 * 2**20
    assert len(first_schedule_set(corpus, found).bundling.site_recipe) <= 24 << 10


def test_only_pages_hide_a_page_and_no_unloaded_file_raises_one():
    content = plain_pages([*range(5000, 36_000, 1000), 126_000])
    alone = cluster_corpus(content.corpus(), 8)
    content.files = {f"bundle{at}.js.map": 120_000 + 150_000 * at for at in range(7)}
    corpus, sizes = content.corpus(), content.sizes
    found = cluster_corpus(corpus, 8)
    assert smallest_crowd(cells(corpus, first_schedule_set(corpus, found)), content.pages) >= 8
    assert found.ceilings[:-1].tolist() == alone.ceilings.tolist()

    files = replace(corpus, site=None)
    leaky = first_schedule_set(files, cluster_corpus(files, 8))
    assert smallest_crowd(cells(files, leaky), sizes.keys() & content.pages) < 8


def test_views_count_once_and_raise_their_pages_cluster():
    content = plain_pages([100, 200, 5000, 5100])
    content.views = {f"edit{at}": (9000, "p00.html") for at in range(3)}
    corpus = content.corpus()
    found = cluster_corpus(corpus, 2)
    labels = by_name(corpus, found.labels)
    assert found.counts.tolist() == [2, 2]
    assert labels["edit0"] == labels["p00.html"] == labels["p03.html"]
    assert found.ceilings[labels["p00.html"]] == content.part("edit0")


def test_a_kind_with_too_few_members_forms_one_cluster_and_says_so():
    content = plain_pages([100, 20_000, 300_000])
    content.files = {"a.pdf": 100} | {f"f{at}": 100 + at for at in range(8)}
    found = cluster_corpus(content.corpus(), 8)
    assert found.counts.tolist() == [3, 1, 8]
    assert "has 3 pages, under min_size (8)" in found.notes[0]
    assert "has one download" in found.notes[1]
    assert len(found.notes) == 2
    with pytest.raises(ClusteringError, match="at least 1"):
        cluster_corpus(content.corpus(), 0)


def test_titles_keep_their_clusters_beside_pages():
    segments = [entry for at in range(4) for entry in title(f"t{at}", [10**at * 999] * 2)]
    content = plain_pages([100, 200, 5000, 5100])
    content.views = {"alias": (100, "p00.html")}
    library = build_corpus([*segments, *(Entry(*each) for each in content.sizes.items())])
    content.files = {entry.name: entry.size for entry in segments}
    corpus = replace(library, site=content.builder().build(library.names))
    found, plain = cluster_corpus(corpus, 2), cluster_corpus(library, 2)
    assert found.counts.tolist() == [2, 2, 2, 2]
    assert found.ceilings[:2].tolist() == plain.ceilings[:2].tolist()
    schedule_set = first_schedule_set(corpus, found)
    first, second = (schedule_set.of_object[corpus.find(f"t0/r0/{n}")] for n in (0, 1))
    assert schedule_set.schedules[first].next_segment == second
    assert schedule_set.bundling.recipe_of_object[corpus.find("t0/r0/0")] == -1


def test_a_plan_runs_up_to_the_number_of_pages_and_prices_visits():
    corpus = plain_pages(range(2000, 50_000, 4000)).corpus()
    rows = plan(corpus)
    assert [row.min_size for row in rows] == [2, 4, 8, 12]
    assert 1 < rows[0].visit.ratio < rows[1].visit.ratio < rows[-1].visit.ratio
    assert most_private(corpus, rows[1].total_overhead).min_size == 4
