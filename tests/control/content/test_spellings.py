"""A transition and a crawl reach an object however its name is spelled."""

from types import SimpleNamespace
from urllib.parse import unquote

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.schedules import first_schedule_set
from evenwire_clustering.vetting.fit import Fit
from evenwire_control.content import crawling
from evenwire_control.content.specs import CrawlSpec
from evenwire_control.content.transition import fitting_both
from evenwire_control.fleet.protocol import CrawlResult
from tests.clustering.makers import documents

SITE = {f"page-{n:02}.html": 3000 + 100 * n for n in range(40)}


@pytest.mark.parametrize("sizes", [(900_000, 3100), (3100, 900_000)])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("names", [("a%20b.pdf", "a b.pdf"), ("cafe\u0301.pdf", "caf\xe9.pdf")])
def test_a_transition_fits_both_sizes_under_both_spellings(names, step, sizes):
    old, new = (documents(SITE | {n: size}) for n, size in zip(names[::step], sizes, strict=True))
    corpus, clustering = fitting_both(
        (old, cluster_corpus(old, 4).shapes), (new, cluster_corpus(new, 4))
    )
    fit = Fit(corpus, first_schedule_set(corpus, clustering))
    assert min(map(fit.capacity, names)) > 900_000


def test_a_crawl_finds_escaped_names_and_files_that_really_hold_escapes():
    files, names = {"/a b.pdf", "/100%25.txt"}, ["a%20b.pdf", "100%25.txt", "gone%E9.txt"]
    attempt = SimpleNamespace(job=SimpleNamespace(id="job_" + "0" * 24), size=lambda *_: 1)
    spec = CrawlSpec.model_construct(service_id="svc_" + "0" * 24)
    corpus = documents(dict.fromkeys(names, 9))
    made = first_schedule_set(corpus, cluster_corpus(corpus, 1))
    traces = [
        {"name": each.name, "outcome": "ok", "ready": [[5, 9]]}
        | {"status": 200 if unquote(each.target) in files else 404}
        for each in crawling.order(attempt, spec, corpus, made, [0, 1, 2] * 2).requests
    ]
    attempt.load = lambda *_: CrawlResult(traces=traces).model_dump_json()
    crawled = crawling.result(attempt, made)
    assert sorted(each.name for each in crawled.traces) == sorted(names[:2] * 2)
    assert crawled.unserved == names[2:]
