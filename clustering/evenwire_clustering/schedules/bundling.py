"""What a site adds to a schedule set: schedules sized for bundles, a shell, and recipes."""

from dataclasses import replace

import numpy as np

from evenwire_clustering.core.clustering import Clustering
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.site import Site
from evenwire_clustering.errors import LimitError, quoted
from evenwire_clustering.pages.bundles import bundle_sizes, is_bundled, shell_size, site_of
from evenwire_clustering.pages.recipes import SCAN, page_recipes, site_recipe
from evenwire_clustering.schedules.model import MAX_RECIPE_BYTES, Bundling, Schedule, ScheduleSet
from evenwire_clustering.schedules.settings import ScheduleSettings, even_schedule
from evenwire_clustering.schedules.tuning import retimed

MAX_BUNDLE_BYTES = 256 << 20


def with_bundles(
    plain: ScheduleSet, corpus: Corpus, clustering: Clustering, settings: ScheduleSettings
) -> ScheduleSet:
    """Resize the schedules of pages, and put the shell's and the form schedule before the last."""
    _refuse_unbundleable(corpus, clustering)
    site, schedules = site_of(corpus), list(plain.schedules[:-1])
    bundles = bundle_schedules(site, clustering, settings)
    for at, schedule in bundles.items():
        schedules[at] = schedule
    bundling = _bundling(corpus, clustering, settings, shell=len(schedules))
    schedules.append(shell_schedule(site, clustering, settings))
    if site.crawled:
        # A form's answer, or a search's, may be any page and may repeat what was posted.
        largest = max((each.capacity(plain.cell_size) for each in bundles.values()), default=0)
        capacity = max(largest + bundling.form_bytes, plain.default.capacity(plain.cell_size))
        schedules += [even_schedule(capacity, settings)] * 2
    else:
        schedules.append(plain.default)
    clusters = np.full(len(schedules) - 1, -1, np.int32)
    clusters[: len(plain.clusters)] = plain.clusters
    whole = replace(plain, schedules=tuple(schedules), clusters=clusters, bundling=bundling)
    return retimed(whole, settings.first_cell_us, settings.concurrency)


def bundle_schedules(
    site: Site, clustering: Clustering, settings: ScheduleSettings
) -> dict[int, Schedule]:
    """Make the schedule of each shape that holds pages."""
    shapes, room = clustering.shapes, settings.room(site)
    return {
        at: even_schedule(room.around(int(shapes.ceilings[at])), settings)
        for at in np.unique(shapes.of_object[is_bundled(site)]).tolist()
    }


def shell_schedule(site: Site, clustering: Clustering, settings: ScheduleSettings) -> Schedule:
    room = replace(settings.room(site), edit_bytes=0)
    return even_schedule(room.around(shell_size(site, clustering.shell)), settings)


def _bundling(
    corpus: Corpus, clustering: Clustering, settings: ScheduleSettings, shell: int
) -> Bundling:
    site = site_of(corpus)
    recipes, recipe_of_object = page_recipes(
        corpus, clustering.shell, scan=clustering.changing, max_bytes=MAX_RECIPE_BYTES
    )
    bundling = Bundling(
        *settings.request_sizes(site),
        query_keys=site.query_keys,
        site_recipe=site_recipe(site, clustering.shell, settings.allowed_origins),
        recipes=recipes,
        recipe_of_object=recipe_of_object,
        default_recipe=recipes.index(SCAN),
        shell=shell,
        form=shell + 1 if site.crawled else None,
    )
    bundling.check(settings.cell_size)
    return bundling


def _refuse_unbundleable(corpus: Corpus, clustering: Clustering) -> None:
    sizes = bundle_sizes(corpus, clustering.shell) * is_bundled(site_of(corpus))
    largest = int(sizes.argmax())
    if sizes[largest] > MAX_BUNDLE_BYTES:
        raise LimitError(
            f"{quoted(corpus.names[largest])} loads {sizes[largest]:,} bytes, but a bundle holds "
            "up to 256 MiB. Split the page, or link to its largest files instead of showing them."
        )
