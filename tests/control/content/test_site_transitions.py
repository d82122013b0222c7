"""Schedules for the time of a deploy, when either side has pages."""

from collections import Counter
from dataclasses import replace

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import site_corpus
from evenwire_clustering.corpus.site_builder import SiteBuilder
from evenwire_clustering.schedules import ScheduleSettings, first_schedule_set
from evenwire_clustering.storage import dump_corpus, load_corpus
from evenwire_clustering.update import update_clustering
from evenwire_clustering.vetting.fit import Fit
from evenwire_control.content.transition import fitting_both, shapes_of
from tests.clustering.makers import documents
from tests.clustering.pages.sites import (
    Content,
    arguments,
    cells,
    check_serves,
    plain_pages,
    random_content,
    smallest_crowd,
)

TIGHT = ScheduleSettings(cell_size=256, growth=0)


def between(old, new, min_size=3):
    first = cluster_corpus(old, min_size)
    second = update_clustering(old, first.labels, new, min_size).clustering
    corpus, clustering = fitting_both((old, first.shapes), (new, second))
    return corpus, first_schedule_set(corpus, clustering, TIGHT)


@pytest.mark.parametrize("seed", range(12))
def test_every_unfinished_version_is_served_whole(seed):
    versions = [random_content(10 * seed + step, pages=30) for step in range(3)]
    old = corpus = versions[0].corpus()
    clustering = cluster_corpus(old, 3)
    schedule_set = first_schedule_set(old, clustering, TIGHT)
    for content in versions[1:]:
        new = content.corpus()
        clustering, old = update_clustering(old, clustering.labels, new, 3).clustering, new
        corpus, both = fitting_both((corpus, shapes_of(corpus, schedule_set)), (new, clustering))
        corpus, schedule_set = (
            load_corpus(dump_corpus(corpus)),
            first_schedule_set(corpus, both, TIGHT),
        )
    for content in versions:
        check_serves(corpus, schedule_set, content)
    classes = cells(corpus, schedule_set)
    crowds = Counter(classes[name] for name in versions[-1].pages)
    assert min(crowds[classes[name]] for each in versions for name in each.pages) >= 3


def test_no_page_stands_out_before_or_after_the_content_changes():
    old = plain_pages([2000 * 3 ** (at // 3) for at in range(12)])
    new = Content({name: old.pages[name] for name in list(old.pages)[4:]})
    new.pages |= {"p07.html": (500_000, []), "new.html": (100, [])}
    classes = cells(*between(old.corpus(), new.corpus()))
    assert smallest_crowd(classes, old.pages) >= 3
    assert smallest_crowd(classes, new.pages) >= 3


def test_a_page_that_is_spelled_anew_loads_what_both_spellings_do():
    def version(name, picture):
        builder = plain_pages([1000] * 3).builder()
        builder.page(name, 1000, loads=[picture])
        builder.resource(picture, 50_000, shareable=False)
        return site_corpus(builder)

    names = ["cafe\u0301.html", "caf\xe9.html"]
    corpus, found = between(version(names[0], "/a.png"), version(names[1], "/b.png"))
    for name in names:
        recipe = found.bundling.recipes[found.bundling.recipe_of_object[corpus.find(name)]]
        assert arguments(recipe, "load") == ["/a.png", "/b.png"]
        assert Fit(corpus, found).capacity(name) > 100_000


def test_content_that_was_listed_as_files_still_loads_under_a_site():
    def version(style, sizes, logo):
        pages = {name: (size, [style, "logo.png"]) for name, size in sizes.items()}
        return Content(pages, {style: 30_000, "logo.png": logo, "a.pdf": 10})

    sizes = {f"p{at}.html": 2000 * 2**at for at in range(6)}
    old = version("old.css", sizes | {"p0.html": 90_000, "gone.html": 700_000}, 80_000)
    new = version("new.css", sizes, 1000)
    corpus, found = between(documents(old.sizes), new.corpus())
    check_serves(corpus, found, old)
    check_serves(corpus, found, new)
    assert smallest_crowd(cells(corpus, found), old.pages) >= 3
    assert all(recipe.startswith("scan\n") for recipe in found.bundling.recipes)


def test_the_same_content_costs_no_more_on_its_first_move_to_pages():
    corpus = random_content(3, pages=30).corpus()
    site = corpus.site
    corpus = replace(
        corpus, site=replace(site, packed=site.packed // (1 + 3 * (site.page_of >= 0)))
    )
    _, found = between(replace(corpus, site=None), corpus)
    alone = first_schedule_set(corpus, cluster_corpus(corpus, 3), TIGHT)
    assert found.schedules == alone.schedules


def test_a_crawled_site_that_becomes_a_listing_fits_its_largest_page():
    builder = SiteBuilder(crawled=True, query_keys=["id"])
    for name, size in {"doku.php?id=a": 900_000, "doku.php?id=b": 100, "?id=c": 600_000}.items():
        builder.page(name, size)
    corpus, found = between(site_corpus(builder), documents({"doku.php": 1, "x": 2, "y": 3}))
    assert found.bundling is None
    assert Fit(corpus, found).capacity("doku.php") > 900_000
    assert Fit(corpus, found).capacity("") > 600_000
