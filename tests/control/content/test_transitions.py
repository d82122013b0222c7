"""Schedules for a run of unfinished deploys, where videos come and go."""

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import build_corpus
from evenwire_clustering.schedules import first_schedule_set
from evenwire_clustering.vetting.fit import Fit
from evenwire_control.content.transition import fitting_both, shapes_of
from tests.clustering.makers import title


def test_every_version_still_fits_and_keeps_its_chain_of_segments():
    versions = [
        build_corpus([*title(one, [size, 2 * size]), *title(other, [size + 9, size])])
        for one, other, size in [("a", "b", 900_000), ("c", "d", 300_000), ("a", "e", 1000)]
    ]
    corpus = schedules = None
    for version in versions:
        both = version, cluster_corpus(version, 2)
        if corpus:
            both = fitting_both((corpus, shapes_of(corpus, schedules)), both)
        corpus, schedules = both[0], first_schedule_set(*both)
    fit = Fit(corpus, schedules)
    for version in versions:
        assert all(fit.capacity(n) > s for n, s in zip(version.names, version.sizes, strict=True))
    for name in "abcde":
        first, second = (schedules.of_object[corpus.find(f"{name}/r0/{n}")] for n in (0, 1))
        assert schedules.schedules[first].next_segment == second
