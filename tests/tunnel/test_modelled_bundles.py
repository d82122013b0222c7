"""The schedules that clustering makes for a folder hold what the real guest builds from it."""

import random

from evenwire_clustering.cluster import cluster_corpus
from evenwire_clustering.corpus import read_corpus
from evenwire_clustering.schedules import ScheduleSettings, first_schedule_set
from tests.clustering.makers import write_tree
from tests.tunnel.bundles import read_bundle, request
from tests.tunnel.rig import database, schedule

_RESPONSE_PREFIX = 16


def folder():
    draw = random.Random(0)
    files = {"site.css": "p { background: url(dot.png) }", "dot.png": draw.randbytes(300)}
    for at in range(24):
        pictures = [f"pictures/{at}-{n}.png" for n in range(at)]
        files |= {name: draw.randbytes(draw.randrange(1000)) for name in pictures}
        tags = "".join(f"<img src=/{name}>" for name in [*pictures, f"broken-{at}.png"])
        text = draw.randbytes(draw.randrange(3000)).hex()
        files[f"p{at}/index.html"] = f"<link rel=stylesheet href=/site.css>{tags}<p>{text}"
    return files


def test_every_bundle_fits_with_no_room_to_grow_and_nothing_dropped(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("EVENWIRE_BROWSER", "none")
    root = write_tree(tmp_path / "folder", folder())
    corpus = read_corpus(root, pages=True)
    settings = ScheduleSettings(cell_size=256, growth=0)
    made = first_schedule_set(corpus, cluster_corpus(corpus, 1), settings)
    service, bundling = rig.service(database([schedule(1)]), rig.nginx(root)), made.bundling

    def bundle(asked, recipe, position):
        room = made.schedules[position].capacity(256) - _RESPONSE_PREFIX
        own = {"recipe": bundling.site_recipe + recipe, "room": room}
        trace = rig.control.crawl(service.name, asked, sample=True, **own)
        found = read_bundle(bytes.fromhex(trace["head"]))
        assert (found.status, found.dropped) == (200, [])
        assert found.size <= room
        return found

    shell = bundle(request(view="shell"), "", bundling.shell).resources
    assert {"/site.css", "/dot.png", "/favicon.ico"} <= shell.keys()
    for page in range(24):
        at = corpus.find(f"p{page}")
        recipe = bundling.recipes[bundling.recipe_of_object[at]]
        found = bundle(request(f"/p{page}"), recipe, made.of_object[at])
        assert [part.status for part in found.chain] == [301, 200]
        assert len(found.resources | shell) == len(shell) + recipe.count("load ")
