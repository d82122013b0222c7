from evenwire_clustering.corpus import site_corpus
from evenwire_clustering.corpus.site_builder import SiteBuilder
from evenwire_clustering.pages.clicks import three_clicks


def linked(links):
    builder = SiteBuilder()
    for at in range(12):
        builder.page(f"p{at:02}", 100, links=[f"p{each:02}" for each in links(at)])
    return site_corpus(builder)


def test_links_from_everywhere_to_everywhere_leave_a_cluster_whole():
    found = three_clicks(linked(lambda _: range(12)), [at // 4 for at in range(12)], 4)
    assert (found.walks, found.median_pages, found.under_min_size, found.any_alone) == (
        1000,
        4,
        0,
        0,
    )


def test_a_chain_of_next_links_names_a_page_unless_the_classes_repeat():
    ring = linked(lambda at: [(at + 1) % 12])
    named = three_clicks(ring, [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3], 3)
    assert (named.median_pages, named.alone, named.under_min_size, named.any_alone) == (1, 1, 1, 1)
    hidden = three_clicks(ring, [at % 4 for at in range(12)], 3)
    assert (hidden.median_pages, hidden.alone, hidden.under_min_size) == (3, 0, 0)


def test_later_clicks_can_name_an_earlier_page():
    steps = {0: [1], 1: [2], 2: [3, 4]}
    found = three_clicks(linked(lambda at: steps.get(at, [])), [0] * 12, 2)
    assert (found.median_pages, found.alone, found.any_alone) == (2, 0, 1)


def test_a_site_with_no_links_has_no_walks():
    assert three_clicks(linked(lambda at: [at]), [0] * 12, 2) is None
