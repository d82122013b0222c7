"""The check before a rollout judges a page by its packed size, and not by its file's."""

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import site_corpus
from evenwire_clustering.corpus.site_builder import SiteBuilder, Sizes
from evenwire_clustering.errors import MismatchError
from evenwire_clustering.schedules import first_schedule_set
from evenwire_clustering.vetting.fit import Fit
from evenwire_clustering.vetting.guest import Answer, Guest
from evenwire_clustering.vetting.verdict import Vetting

NAMES = [f"{number}.html" for number in range(12)]


def fit(plain, packed, *, crawled=False):
    builder = SiteBuilder(crawled=crawled)
    for name in NAMES:
        builder.page(name, Sizes(plain, packed, packed))
    corpus = site_corpus(builder)
    return Fit(corpus, first_schedule_set(corpus, cluster_corpus(corpus, 4)))


def judge(new, old, live_bytes):
    guest = Guest({name: Answer(200, 240, live_bytes) for name in NAMES})
    return Vetting(new, new.corpus, old, old and old.corpus).judge(guest)


def test_pages_that_are_larger_than_their_schedules_until_packed_are_no_mistake():
    site = fit(90_000, 9000)
    assert site.capacities.max() < 20_000
    assert judge(site, None, 90_000) == judge(site, fit(89_000, 8900), 89_000) == []
    assert "502" in judge(site, None, 400_000)[0]


def test_an_early_finish_is_refused_though_the_new_pages_pack_far_better():
    with pytest.raises(MismatchError, match="502"):
        judge(fit(90_000, 300), fit(80_000, 40_000), 80_000)


def test_a_finish_is_accepted_once_pages_that_pack_far_better_are_published():
    assert judge(fit(50_000, 2000), fit(400_000, 100_000), 50_000) == []


def test_a_crawled_site_is_not_held_to_the_sizes_that_a_stranger_gets():
    assert judge(fit(9000, 3000, crawled=True), None, 2_000_000) == []
