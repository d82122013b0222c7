"""The check before a rollout stops what is plainly wrong, and nothing that is ordinary."""

import pytest

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.errors import MismatchError
from evenwire_clustering.schedules import first_schedule_set
from evenwire_clustering.vetting.fit import Fit
from evenwire_clustering.vetting.guest import Answer, Guest
from evenwire_clustering.vetting.verdict import Vetting
from tests.clustering.makers import documents

SITE = {"index.html": 3000} | {f"docs/{n:02}.html": 5000 + 9000 * n for n in range(59)}
HOME = "".join(f'<a href="{name}">x</a>' for name in SITE)
BUILD = {"index.html": 900} | {f"assets/{n}-old.js": 9000 + n for n in range(50)}


def renamed(sizes, old, new):
    return {name.replace(old, new, 1): size for name, size in sizes.items()}


WRONG = {
    "kilobytes": {name: -(-size // 1024) for name, size in SITE.items()},
    "cut short": dict([*SITE.items()][::6]),
    "under '/var/www/' is under '/'": renamed(SITE, "", "var/www/"),
}


def fit(sizes):
    corpus = documents(sizes)
    return Fit(corpus, first_schedule_set(corpus, cluster_corpus(corpus, 4)))


def vet(listed, in_force=None, live=None, *, finish=False, home=HOME, otherwise=404):
    """Judge `listed`, with a guest that serves `live`, and answers only what it is asked."""
    old = fit(in_force) if in_force else None
    either = {name: max(size, listed.get(name, 0)) for name, size in (in_force or {}).items()}
    new = fit(listed if finish else listed | either)
    vetting = Vetting(new, documents(listed), old, old and old.corpus)
    answers = {}
    for _ in range(2 if live else 0):
        for name in [*vetting.names(Guest(answers)), *vetting.pages]:
            folder = f"{name}/index.html".lstrip("/")
            file = folder if folder in live else name
            text = home if file == "index.html" and name in vetting.pages else ""
            status = 200 if file in live else otherwise
            answers[name] = Answer(status, 240, live.get(file, 3000), text)
    return vetting.judge(Guest(answers))


@pytest.mark.parametrize("cause", WRONG)
@pytest.mark.parametrize(("in_force", "live"), [(SITE, None), (SITE, SITE), (None, SITE)])
def test_a_wrong_listing_is_stopped_with_its_cause(cause, in_force, live):
    with pytest.raises(MismatchError, match=cause):
        vet(WRONG[cause], in_force, live)


@pytest.mark.parametrize(("in_force", "live"), [(SITE, None), (None, SITE)])
def test_a_listing_of_an_inner_folder_is_stopped(in_force, live):
    with pytest.raises(MismatchError, match="under '/' is under '/docs/'"):
        vet(renamed(dict([*SITE.items()][1:]), "docs/", ""), in_force, live)


def test_a_server_that_answers_every_name_hides_no_wrong_prefix():
    with pytest.raises(MismatchError, match="wrong prefix"):
        vet(renamed(SITE, "", "site/"), live=SITE, otherwise=200)


def test_another_site_is_stopped_unless_the_guest_already_serves_it():
    other = renamed(SITE, "docs/", "blog/post-")
    with pytest.raises(MismatchError, match="another site"):
        vet(other, SITE, SITE)
    assert vet(other, SITE, other) == []


@pytest.mark.parametrize("cause", WRONG)
def test_the_guest_vouches_for_a_listing_that_mends_a_wrong_one(cause):
    assert vet(SITE, WRONG[cause], SITE, finish=True) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (SITE, SITE | {f"new/{n}.png": 400_000 for n in range(300)}),
        (SITE, dict([*SITE.items()][::2])),
        (SITE, {name: size // 9 for name, size in SITE.items()}),
        (SITE, {name: size * 3 for name, size in SITE.items()}),
        (BUILD, renamed(BUILD, "old", "new")),
        (renamed(SITE, "docs", "café 1"), renamed(SITE, "docs", "cafe%CC%81%201")),
    ],
    ids=["grown", "halved", "minified", "heavier", "rebuilt", "respelled"],
)
def test_an_ordinary_update_goes_through_whatever_is_published(old, new):
    for live in (None, old, new):
        assert not [note for note in vet(new, old, live) if "502" in note]


def test_a_first_deploy_goes_through_before_its_content_is_published():
    [note] = vet(SITE, live={"index.html": 615}, home="<p>Welcome")
    assert "does not serve most" in note
    assert vet(SITE, live=SITE) == []


def test_links_that_lead_nowhere_or_elsewhere_do_not_count_as_missing():
    shapes = ("gone-{}.html", "//example.org/docs/{}", "edit?page={}", "http://[{}")
    home = "".join(f'<a href="{shape.format(n)}">x</a>' for shape in shapes for n in range(20))
    assert vet(SITE, live=SITE | {"edit": 5}, home=home) == []


def test_schedules_that_would_break_live_content_are_stopped():
    before = SITE | {"big.bin": 900_000}
    with pytest.raises(MismatchError, match=r"'big\.bin' with 900,000 bytes"):
        vet(SITE, before, before, finish=True)
    assert vet(SITE, before, SITE, finish=True) == []
    [note] = vet(SITE, before, finish=True)
    assert "'big.bin'" in note
