import io
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pytest

from evenwire_clustering import storage
from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import site_corpus
from evenwire_clustering.corpus.site_builder import SiteBuilder, Sizes
from evenwire_clustering.errors import LimitError, ScheduleError
from evenwire_clustering.schedules import ScheduleSettings, first_schedule_set
from evenwire_clustering.schedules.cost import predict_visit, visit_cost
from evenwire_clustering.schedules.tuning import raised, retimed, wait_us, with_more_room
from tests.clustering.makers import documents
from tests.clustering.pages.sites import Content, check_serves, plain_pages, random_content


def scheduled(corpus, min_size=2, **settings):
    clustering = cluster_corpus(corpus, min_size)
    return first_schedule_set(corpus, clustering, ScheduleSettings(**settings))


def wiki():
    builder = SiteBuilder(crawled=True, query_keys=["id"])
    for at, size in enumerate([900, 1000, 400_000, 410_000]):
        own = {"loads": ["/s.css", f"/{at}.png"], "unnamed": [f"/{at}.woff"]}
        builder.page(f"doku.php?id=p{at}", size, **own)
        builder.resource(f"/{at}.png", 100, shareable=False)
        builder.resource(f"/{at}.woff", 100, shareable=False)
    return site_corpus(builder)


def capacities(schedule_set):
    return [each.capacity(schedule_set.cell_size) for each in schedule_set.schedules]


def waits(schedule_set):
    return [each.runs[0].offset_us for each in schedule_set.schedules]


@pytest.mark.parametrize("seed", range(8))
def test_every_bundle_has_all_that_its_page_loads_and_fits(seed):
    content = random_content(seed, pages=40)
    corpus = content.corpus()
    check_serves(corpus, scheduled(corpus, 3, growth=0, cell_size=256), content)


def test_a_folder_has_small_requests_and_no_form_schedule():
    corpus = Content({"a": (100, []), "b": (200, [])}, {"c.pdf": 100}).corpus()
    found = scheduled(corpus, allowed_origins=("https://cdn.example",), concurrency=9)
    bundling = found.bundling
    assert (bundling.view_bytes, bundling.form_bytes, bundling.form) == (2 * 1184 - 24, 0, None)
    assert [each.cells for each in found.schedules] == [1, 2, 1, 232]
    assert (found.clusters.tolist(), bundling.shell, found.concurrency) == ([0, 1, -1], 2, 9)
    assert bundling.site_recipe == "allow https://cdn.example\n"
    assert bundling.recipes[bundling.default_recipe] == "scan\n"
    assert [bundling.recipes[at] for at in bundling.recipe_of_object[:2]] == ["", ""]
    assert bundling.recipe_of_object[2] == -1


def test_a_crawled_site_has_room_for_edits_and_slow_forms():
    found = scheduled(wiki())
    bundling, (small, large, _, form, default) = found.bundling, capacities(found)
    assert (bundling.view_bytes, bundling.form_bytes, bundling.form) == (8192, 65_536, 3)
    assert bundling.site_recipe == "key id\nshell /s.css\n"
    assert bundling.recipes[bundling.recipe_of_object[1]] == "scan\nload /1.woff\n"
    assert small > 1000 + 24_000
    assert min(form, default) >= large + 65_536
    assert waits(found) == [150_000] * 3 + [1_400_000] * 2


def test_a_page_with_very_many_pictures_is_scanned_or_refused():
    def gallery(word):
        builder = SiteBuilder()
        builder.page("gallery", 100, **{word: [f"/photos/{at:040}.jpg" for at in range(6000)]})
        corpus = site_corpus(builder)
        clustering = cluster_corpus(replace(corpus, site=None), 1)
        return first_schedule_set(corpus, clustering).bundling

    assert gallery("loads").recipes == ("scan\n",)
    with pytest.raises(LimitError, match="'gallery' loads 6,000 resources"):
        gallery("unnamed")


def test_a_page_too_heavy_to_bundle_is_named():
    with pytest.raises(LimitError, match=r"'a' loads .* 256 MiB"):
        scheduled(Content({"a": (1, ["b"])}, {"b": 300 << 20}).corpus())


@pytest.mark.parametrize(
    "origin", ["cdn.example", "https://a.example/", "https://a\nshell /x", "*"]
)
def test_only_an_origin_can_be_allowed(origin):
    with pytest.raises(ScheduleError, match="not an origin"):
        ScheduleSettings(allowed_origins=(origin,))


def test_no_target_can_add_a_line_to_a_recipe():
    with pytest.raises(ScheduleError, match="percent-encode"):
        scheduled(Content({"a": (1, ["x\nallow https://evil.example"])}).corpus())


def test_retiming_moves_every_schedule_and_keeps_forms_slow():
    first = scheduled(wiki())
    found = retimed(first, 20_000, 64)
    assert waits(found) == [20_000] * 3 + [1_270_000] * 2
    assert (wait_us(found), found.concurrency) == (20_000, 64)
    assert capacities(found) == capacities(first)
    assert waits(retimed(scheduled(documents({"a": 1, "b": 2})), 5000, 0)) == [5000] * 2


def test_raising_never_shrinks_and_forms_still_hold_any_page():
    first = scheduled(wiki())
    before, after = capacities(first), capacities(raised(first, {0: 2_000_000, 1: 10}))
    assert 2_000_000 <= after[0] < 2_000_000 + 1184
    assert after[1:3] == before[1:3]
    assert min(after[3:]) >= 2_000_000 + 65_536
    assert np.subtract(capacities(with_more_room(first, 2000)), before).tolist() == [2 * 1184] * 5


def test_a_visit_counts_both_directions_against_gzip_with_a_cache():
    builder = SiteBuilder()
    for name in "ab":
        builder.page(name, Sizes(9000, 2000, 2500), loads=["/s.css"])
    builder.resource("/s.css", Sizes(50_000, 10_000, 12_000))
    corpus = site_corpus(builder)
    cost = visit_cost(corpus, scheduled(corpus))
    assert cost.direct_bytes == 10 * (2500 + 400) + 12_000 + 400
    acks = 2 * 11 + (9 + 10 * 2) / 16
    assert cost.wire_bytes == round((2 + (2 + 10) + 10 * (2 + 3)) * 1232 + acks * 128)
    assert predict_visit(corpus, cluster_corpus(corpus, 2)) == cost
    assert visit_cost(replace(corpus, site=None), scheduled(replace(corpus, site=None))) is None


def plain(value):
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return (value.dtype, value.tolist()) if isinstance(value, np.ndarray) else value


@pytest.mark.parametrize("corpus", [wiki(), random_content(0).corpus(), plain_pages([1]).corpus()])
def test_a_site_comes_back_from_storage_as_it_was(corpus):
    corpus = replace(corpus, site=replace(corpus.site, foreign=(("https://cdn.example", 3),)))
    clustering, schedule_set = cluster_corpus(corpus, 8), scheduled(corpus, concurrency=5)
    assert plain(storage.load_corpus(storage.dump_corpus(corpus))) == plain(corpus)
    assert plain(storage.load_clustering(storage.dump_clustering(clustering))) == plain(clustering)
    stored = storage.load_schedule_set(storage.dump_schedule_set(schedule_set))
    assert plain(stored) == plain(schedule_set)


def test_what_was_stored_before_there_were_sites_still_opens():
    def stored(text, **arrays):
        file = io.BytesIO()
        np.savez_compressed(file, json=np.frombuffer(text, np.uint8), **arrays)
        return file.getvalue()

    one, names = np.zeros(1, np.int32), np.frombuffer(b'["a"]\n', np.uint8)
    corpus = storage.load_corpus(stored(b'{"titles": [], "notes": []}', names=names, sizes=one))
    assert (corpus.names.tolist(), corpus.site) == (["a"], None)
    figures = b'{"mean_overhead": 0, "max_overhead": 0, "padding_bytes": 0, "exact": true}'
    assert (
        storage.load_clustering(stored(figures, labels=one, ceilings=one, counts=one)).shell == ()
    )
    text = b'{"cell_size": 1232, "schedules": [[[[5, 1, 0]], null, 0]]}'
    schedule_set = storage.load_schedule_set(stored(text, of_object=one, clusters=one))
    assert (schedule_set.bundling, schedule_set.concurrency, wait_us(schedule_set)) == (None, 0, 5)
