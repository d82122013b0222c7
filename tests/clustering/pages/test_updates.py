from collections import Counter
from dataclasses import replace

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.schedules import first_schedule_set
from evenwire_clustering.update import update_clustering
from tests.clustering.pages.sites import by_name, cells, plain_pages, random_content

SIZES = [2000 * 2 ** (at // 3) + at for at in range(12)]


def updated(old, new, min_size=3, **options):
    first = cluster_corpus(old, 3)
    update = update_clustering(old, first.labels, new, min_size, **options)
    return update, by_name(old, first.labels), by_name(new, update.clustering.labels)


def test_a_page_that_grows_takes_its_cluster_with_it():
    old, new = plain_pages(SIZES).corpus(), plain_pages([900_000, *SIZES[1:]]).corpus()
    update, was, now = updated(old, new)
    assert now == was
    assert (update.moved, update.smallest_intersection, update.notes) == (0, 3, ())
    assert update.clustering.ceilings[now["p01.html"]] > 900_000

    leaky, _, _ = updated(replace(old, site=None), replace(new, site=None))
    assert leaky.smallest_intersection == 1


def test_a_deletion_is_reported_and_its_cluster_merges():
    content = plain_pages(SIZES)
    del content.pages["p04.html"]
    update, _, now = updated(plain_pages(SIZES).corpus(), content.corpus())
    assert (update.deleted, update.exposed) == (("p04.html",), ("p03.html", "p05.html"))
    assert (update.removed, update.exposed_pages, update.clustering.counts.min()) == (1, 2, 3)
    assert now["p03.html"] == now["p05.html"]
    assert "'p04.html'" in update.notes[0]
    assert "before and after this change: 2." in update.notes[1]


def test_a_renamed_page_keeps_its_cluster():
    content = plain_pages(SIZES)
    del content.pages["p00.html"]
    content.pages["new.html"], content.views["p00.html"] = (16_000, []), (16_000, "new.html")
    update, was, now = updated(plain_pages(SIZES).corpus(), content.corpus())
    assert now["new.html"] == now["p00.html"] == now["p01.html"] == was["p00.html"]
    assert (update.added, update.removed, update.exposed) == (0, 0, ())


def test_a_renamed_stylesheet_and_a_short_kind_expose_nobody():
    def version(style):
        content = plain_pages(SIZES)
        content.pages = {
            name: (size, [style, "a.js", "b.js"]) for name, size in content.sizes.items()
        }
        content.files = {style: 5000, "a.js": 5001, "b.js": 5002, "only.pdf": 1}
        return content.corpus()

    update, _, _ = updated(version("1.css"), version("2.css"))
    assert update.clustering.shell == ("/2.css", "/a.js", "/b.js")
    assert (update.added, update.removed, update.exposed) == (1, 1, ())


def test_starting_afresh_says_what_it_exposes():
    old, new = plain_pages(SIZES).corpus(), plain_pages([900_000, *SIZES[1:]]).corpus()
    update, _, now = updated(old, new, afresh=True)
    assert now == by_name(new, cluster_corpus(new, 3).labels)
    assert (update.afresh, update.smallest_intersection) == (True, 1)
    assert "p00.html" in update.exposed
    assert str(update.exposed_pages) in update.notes[-1]


def test_a_higher_min_size_merges_whole_clusters_and_reports_the_old_ones():
    corpus = plain_pages(SIZES).corpus()
    update, _, _ = updated(corpus, corpus, min_size=6)
    assert update.clustering.counts.tolist() == [6, 6]
    assert (update.moved, update.smallest_intersection, update.exposed_pages) == (0, 3, 12)


def test_the_move_from_files_to_pages_starts_afresh_and_back_says_so():
    corpus = random_content(1, pages=30).corpus()
    update, _, now = updated(replace(corpus, site=None), corpus)
    assert now == by_name(corpus, cluster_corpus(corpus, 3).labels)
    assert (update.afresh, update.added, update.removed) == (True, 0, 0)
    assert update.exposed_pages > 0
    assert "were of files" in update.notes[0]
    assert "no pages" in updated(corpus, replace(corpus, site=None))[0].notes[0]


@pytest.mark.parametrize("seed", range(10))
def test_over_many_updates_an_observer_learns_no_more_than_is_reported(seed):
    """Clusters come to share cell counts, and cease to, while pages come, go and change size."""
    content = random_content(100 * seed)
    old = content.corpus()
    clustering = cluster_corpus(old, 3)
    for step in range(1, 5):
        was, seen = by_name(old, clustering.labels), cells(old, first_schedule_set(old, clustering))
        earlier, content = content, random_content(100 * seed + step)
        new = content.corpus()
        update = update_clustering(old, clustering.labels, new, 3)
        old, clustering = new, update.clustering
        now, sees = by_name(new, clustering.labels), cells(new, first_schedule_set(new, clustering))
        survivors = earlier.pages.keys() & content.pages
        went = {(was[name], now[name]) for name in survivors}
        assert len(went) == len(dict(went))
        assert min(Counter(now[name] for name in content.pages).values()) >= 3
        renamed = earlier.pages.keys() - content.pages - {*update.deleted}
        assert all(content.views[name][1] not in earlier.pages for name in renamed)
        alike = Counter((seen[name], sees[name]) for name in survivors | renamed)
        narrowed = {name for name in survivors if alike[seen[name], sees[name]] < 3}
        assert narrowed <= {*update.exposed}
