import random

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import read_corpus
from evenwire_clustering.schedule_db import write_schedule_db
from evenwire_clustering.schedules import ScheduleSettings, first_schedule_set
from evenwire_clustering.schedules.published import for_published
from tests.clustering.makers import write_tree

PAGES = {f"p{n}.html": f"page {n}" for n in range(40)}


def sets(folder, files):
    corpus = read_corpus(write_tree(folder, PAGES | files))
    plain = first_schedule_set(corpus, cluster_corpus(corpus, 1))
    return corpus, plain, for_published(corpus, plain, ScheduleSettings())


def test_unknown_names_have_room_for_the_404_page_and_what_its_style_loads(tmp_path):
    page = "<p style='background: url(/lost.png)'>"
    files = {"404.html": page, "lost.png": random.Random(0).randbytes(400_000)}
    corpus, plain, made = sets(tmp_path, files)
    assert plain.default.capacity(1232) < 400_000 < made.default.capacity(1232)
    assert made.bundling.recipes[made.bundling.default_recipe] == "scan\nload /lost.png\n"
    assert made.schedules[:-1] == plain.schedules[:-1]
    write_schedule_db(made, corpus.names, range(1, len(made.schedules) + 1))


def test_a_404_page_that_packs_well_still_fits_for_a_client_that_is_no_browser(tmp_path):
    assert sets(tmp_path, {"404.html": "a" * 500_000})[2].default.capacity(1232) > 500_000


def test_only_a_large_bundle_starts_later(tmp_path):
    files = {"photo.html": "<img src=a.jpg><a href=b.zip>", "a.jpg": 10 << 20, "b.zip": 10 << 20}
    corpus, plain, made = sets(tmp_path, files)
    pairs = enumerate(zip(plain.schedules, made.schedules, strict=True))
    later = {
        at: new.runs[0].offset_us - old.runs[0].offset_us for at, (old, new) in pairs if new != old
    }
    assert later == {made.of_object[corpus.find("photo.html")]: 150_000}
