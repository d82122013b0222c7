"""What a set adds for the server that hosts run for a published site."""

from dataclasses import replace

import numpy as np

from evenwire_clustering.corpus import Corpus
from evenwire_clustering.pages.recipes import SCAN
from evenwire_clustering.schedules.model import NO_RECIPE, ScheduleSet
from evenwire_clustering.schedules.settings import ScheduleSettings
from evenwire_clustering.schedules.tuning import raised

_NOT_FOUND_PAGE = "404.html"
_ASSEMBLY_US_A_MEGABYTE = 15_000


def for_published(
    corpus: Corpus, schedule_set: ScheduleSet, settings: ScheduleSettings
) -> ScheduleSet:
    return _with_time_to_assemble(_with_not_found_page(corpus, schedule_set, settings))


def _with_time_to_assemble(schedule_set: ScheduleSet) -> ScheduleSet:
    """A bundle is put together before its first byte leaves, so a large one starts later.

    The delay follows from the schedule's capacity, which is public already.
    """
    if (bundling := schedule_set.bundling) is None:
        return schedule_set
    schedules = list(schedule_set.schedules)
    of_pages = np.unique(schedule_set.of_object[bundling.recipe_of_object != NO_RECIPE]).tolist()
    for at in (*of_pages, bundling.shell, len(schedules) - 1):
        megabytes = schedules[at].capacity(schedule_set.cell_size) >> 20
        delay_us = megabytes * _ASSEMBLY_US_A_MEGABYTE
        runs = (replace(run, offset_us=run.offset_us + delay_us) for run in schedules[at].runs)
        schedules[at] = replace(schedules[at], runs=tuple(runs))
    return replace(schedule_set, schedules=tuple(schedules))


def _with_not_found_page(
    corpus: Corpus, schedule_set: ScheduleSet, settings: ScheduleSettings
) -> ScheduleSet:
    """Give unknown names the 404 page's resources, and room for its bundle and its plain bytes."""
    at, bundling = corpus.find(_NOT_FOUND_PAGE), schedule_set.bundling
    if at is None or bundling is None or bundling.recipe_of_object[at] == NO_RECIPE:
        return schedule_set
    # Relative references mean something else under each name, so the page is scanned as well.
    recipe = SCAN + bundling.recipes[bundling.recipe_of_object[at]].removeprefix(SCAN)
    recipes = tuple(dict.fromkeys([*bundling.recipes, recipe]))
    bundling = replace(bundling, recipes=recipes, default_recipe=recipes.index(recipe))
    bundling.check(schedule_set.cell_size)
    bundle = schedule_set.schedules[schedule_set.of_object[at]].capacity(schedule_set.cell_size)
    needed = settings.room().around(max(bundle, int(corpus.sizes[at])))
    default = len(schedule_set.schedules) - 1
    return raised(replace(schedule_set, bundling=bundling), {default: needed})
