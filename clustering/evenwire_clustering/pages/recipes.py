"""Recipes: the text by which a guest builds each bundle, as docs/reference/bundles.md gives it."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from evenwire_clustering.core.arrays import Indices
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.site import Site
from evenwire_clustering.errors import LimitError, ScheduleError, quoted
from evenwire_clustering.pages.bundles import in_shell, is_bundled, site_of

SCAN = "scan\n"
MAX_LOADS = 16_000

_ARGUMENT = re.compile(r"[!-~]+")


def site_recipe(site: Site, shell: Iterable[str], allowed_origins: Iterable[str]) -> str:
    words = {"key": site.query_keys, "shell": shell, "allow": allowed_origins}
    return "".join(_line(word, each) for word, arguments in words.items() for each in arguments)


def shell_in(recipe: str) -> tuple[str, ...]:
    """Read the shell's targets back from a site's recipe."""
    lines = (line.partition(" ") for line in recipe.splitlines())
    return tuple(target for word, _, target in lines if word == "shell")


def page_recipes(
    corpus: Corpus, shell: Sequence[str], *, scan: bool, max_bytes: int
) -> tuple[tuple[str, ...], Indices]:
    """Return the distinct recipes, and each object's position among them or -1.

    The first only scans, so it suits a page that is not in the corpus.
    """
    site = site_of(corpus)
    lines = [_line("load", target) for target in site.resources.targets.tolist()]
    carried = ~in_shell(site, shell)[site.loads.values]
    unnamed = carried & ~site.named
    positions, of_object = {SCAN: 0}, np.full(len(corpus), -1, np.int32)
    for at in np.flatnonzero(is_bundled(site)).tolist():
        loads, span = site.loads[at], site.loads.span(at)
        recipe = SCAN * scan + "".join(lines[each] for each in loads[carried[span]].tolist())
        if site.crawled or len(recipe) > max_bytes:
            recipe = SCAN + "".join(lines[each] for each in loads[unnamed[span]].tolist())
        if len(recipe) > max_bytes or len(loads) > MAX_LOADS:
            raise _too_many_loads(corpus.names[at], len(loads), max_bytes)
        of_object[at] = positions.setdefault(recipe, len(positions))
    return tuple(positions), of_object


def _line(word: str, argument: str) -> str:
    if not _ARGUMENT.fullmatch(argument):
        raise ScheduleError(f"{quoted(argument)} has characters that a URL must percent-encode.")
    return f"{word} {argument}\n"


def _too_many_loads(name: str, count: int, max_bytes: int) -> LimitError:
    return LimitError(
        f"{quoted(name)} loads {count:,} resources. A bundle holds {MAX_LOADS:,}, and the URLs of "
        f"those that its HTML does not name may take {max_bytes >> 10} KiB. Split the page."
    )
