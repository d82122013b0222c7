"""What a guest's pages link to shows a wrong listing, and a new build is not one."""

import unicodedata

import pytest

from evenwire_clustering.errors import MismatchError
from evenwire_clustering.vetting.fit import outgrown
from tests.clustering.vetting.test_vetting import SITE, fit, renamed, vet

SECTIONS = {"index.html": 3000} | {
    f"s{section}/{name}": size
    for section in range(6)
    for name, size in [("index.html", 2000), *((f"{n}.pdf", 400_000 + n) for n in range(9))]
}


def links(names):
    return "".join(f'<a href="/{name}">x</a>' for name in names)


def bundles(build, count, size=9000):
    return {f"assets/{n}-{build}.js": size + n for n in range(count)}


def test_a_first_listing_of_another_site_is_stopped():
    other = {f"blog/post-{n}.html": 4000 + n for n in range(40)}
    with pytest.raises(MismatchError, match="another site"):
        vet(other, live=SITE, home=links([*SITE][1:4]))


def test_a_first_listing_that_lacks_most_sections_is_stopped():
    home = links(f"s{section}/" for section in range(6))
    with pytest.raises(MismatchError, match="cut short"):
        vet(dict([*SECTIONS.items()][:11]), live=SECTIONS, home=home)
    assert vet(SECTIONS, live=SECTIONS, home=home) == []


def test_one_unlisted_link_stops_a_first_deploy_only_if_it_would_break():
    home = links([*SITE, "film.mp4"])
    with pytest.raises(MismatchError, match=r"'film\.mp4'.* 502.* cut short"):
        vet(SITE, live=SITE | {"film.mp4": 9_000_000}, home=home)
    assert vet(SITE, live=SITE | {"film.mp4": 9000}, home=home) == []


def test_the_old_builds_scripts_count_only_if_they_would_break():
    home = "".join(f'<script src="/{name}"></script>' for name in bundles("old", 12))
    listed = SITE | bundles("new", 12)
    assert vet(listed, live=SITE | bundles("old", 12), home=home) == []
    with pytest.raises(MismatchError, match="cut short"):
        vet(listed, live=SITE | bundles("old", 12, 9_000_000), home=home)


def test_old_bundles_may_be_pruned_but_not_most_documents():
    kept = dict([*SITE.items()][:11]) | bundles("new", 10)
    before = kept | bundles("old", 60)
    for live in (None, before, kept):
        assert vet(kept, before, live) == []
    with pytest.raises(MismatchError, match="cut short"):
        vet(kept, kept | {f"papers/{n}.pdf": 9000 for n in range(60)})


@pytest.mark.parametrize("also_served", [SITE, {}])
def test_clean_urls_are_named_as_the_cause_and_the_remedy_works(also_served):
    clean = renamed(dict([*SITE.items()][1:]), ".html", "") | {"index.html": 3000}
    with pytest.raises(MismatchError, match=r"'docs/00'.* 'docs/00\.html'.* without the suffix"):
        vet(SITE, live=clean | also_served, home=links(clean))
    assert vet(clean, live=clean | also_served, home=links(clean)) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("annual%20report.pdf", "annual report.pdf"),
        ("annual report.pdf", "annual%20report.pdf"),
        (unicodedata.normalize("NFD", "café.pdf"), "café.pdf"),
    ],
)
def test_an_object_is_outgrown_under_any_spelling(old, new):
    largest = SITE | {"big.bin": 2_000_000}
    assert len(outgrown(fit(largest | {old: 900_000}), fit(largest | {new: 3100}))) == 1
    assert outgrown(fit(SITE | {old: 900_000}), fit(SITE | {new: 900_000})) == []
