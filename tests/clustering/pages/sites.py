"""Sites to cluster, and a plain model of the guest to check their schedules against."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from evenwire_clustering.core.names import canonical_target
from evenwire_clustering.corpus import Corpus, site_corpus
from evenwire_clustering.corpus.site_builder import SiteBuilder
from evenwire_clustering.schedules.model import ScheduleSet

MISSING = 1024


@dataclass
class Content:
    """A folder: pages with what they load, other views of pages, and files."""

    pages: dict[str, tuple[int, list[str]]]
    files: dict[str, int] = field(default_factory=dict)
    views: dict[str, tuple[int, str]] = field(default_factory=dict)

    def builder(self, **options) -> SiteBuilder:
        builder = SiteBuilder(**options)
        for name, (size, loads) in self.pages.items():
            builder.page(name, size, loads=[f"/{each}" for each in loads])
        for name, (size, page) in self.views.items():
            builder.page(name, size, loads=[f"/{each}" for each in self.loads(name)], view_of=page)
        for name, size in self.files.items():
            builder.file(name, size, download=name.endswith(".pdf"))
        return builder

    def corpus(self, **options) -> Corpus:
        return site_corpus(self.builder(**options))

    def loads(self, name: str) -> list[str]:
        return self.pages[self.views[name][1] if name in self.views else name][1]

    @property
    def sizes(self) -> dict[str, int]:
        return {name: size for name, (size, _) in (self.pages | self.views).items()} | self.files

    def part(self, name: str) -> int:
        return self.sizes.get(name, MISSING) + 48 + len(f"/{name}")

    def bundle(self, name: str, shell) -> int:
        carried = {each for each in self.loads(name) if f"/{each}" not in shell}
        return self.part(name) + sum(map(self.part, carried))


def plain_pages(sizes) -> Content:
    return Content({f"p{at:02}.html": (size, []) for at, size in enumerate(sizes)})


def random_content(seed: int, pages: int = 14) -> Content:
    """Draw from a few names, so that two draws share some, and some references are broken."""
    random = np.random.default_rng(seed)

    def some(pattern: str, count: int) -> list[str]:
        return [pattern.format(at) for at in range(count) if random.random() < 0.75]

    def size() -> int:
        return int(random.lognormal(8.5, 1.3))

    def loads() -> list[str]:
        return [f"r{at}.png" for at in range(10) if random.random() < 0.7 / (1 + at)]

    content = Content({name: (size(), loads()) for name in ["home.html", *some("p{}.html", pages)]})
    content.files = {name: size() for name in some("r{}.png", 10) + some("d{}.pdf", 6)}
    for name in some("p{}.html", pages + 2):
        if name not in content.pages:
            content.views[name] = (size(), str(random.choice(list(content.pages))))
    return content


def by_name(corpus: Corpus, values) -> dict[str, int]:
    return dict(zip(corpus.names.tolist(), np.asarray(values).tolist(), strict=True))


def cells(corpus: Corpus, schedule_set: ScheduleSet) -> dict[str, int]:
    return by_name(corpus, [schedule_set.schedules[at].cells for at in schedule_set.of_object])


def smallest_crowd(classes: dict[str, int], pages) -> int:
    return min(Counter(classes[name] for name in pages).values())


def arguments(recipe: str, word: str) -> list[str]:
    return [line.split()[1] for line in recipe.splitlines() if line.startswith(f"{word} ")]


def check_serves(corpus: Corpus, schedule_set: ScheduleSet, live: Content) -> None:
    """Follow each recipe as a guest would, with `live` on the server. Everything must fit."""
    bundling = schedule_set.bundling
    capacities = [each.capacity(schedule_set.cell_size) for each in schedule_set.schedules]
    shell = set(map(canonical_target, arguments(bundling.site_recipe, "shell")))
    assert sum(map(live.part, shell)) + 512 <= capacities[bundling.shell]
    for name, size in live.sizes.items():
        at = corpus.find(name)
        capacity = capacities[schedule_set.of_object[at]]
        if name in live.files:
            assert size + 512 <= capacity, name
            continue
        recipe = bundling.recipes[bundling.recipe_of_object[at]]
        carried = set(map(canonical_target, arguments(recipe, "load")))
        assert bundling.recipe_of_object[at] >= 0, name
        assert set(live.loads(name)) <= carried | shell, name
        assert live.part(name) + sum(map(live.part, carried)) + 512 <= capacity, name
