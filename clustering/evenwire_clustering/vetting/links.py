"""What a guest's pages show to be missing from a first listing."""

from collections.abc import Sequence

from evenwire_clustering.corpus import Corpus
from evenwire_clustering.errors import MismatchError, quoted
from evenwire_clustering.vetting.fit import Fit
from evenwire_clustering.vetting.guest import Guest
from evenwire_clustering.vetting.likeness import spread

_ASKED = 24
_SEVERAL = 3
_FEWEST_FROM_HOME = 4
_FEWEST_FROM_ALL = 6
_CUT_SHORT = "It may have been cut short. List the whole site."


class Links:
    """Each `refuse_` method raises `MismatchError` if its cause is plain."""

    def __init__(self, listing: Corpus, fit: Fit, guest: Guest, pages: Sequence[str]) -> None:
        self._listing, self._fit, self._guest = listing, fit, guest
        self._home, self._all = guest.links(pages[:1]), guest.links(pages)
        self._loads = sorted({*guest.links(pages, loads=True)} - {*self._all})

    def names(self) -> list[str]:
        """Return the unlisted names to ask the guest for."""
        return [name for each in (self._home, self._all, self._loads) for name in self._asked(each)]

    def refuse_clean_urls(self) -> None:
        files = {
            name: name + suffix
            for name in filter(self._guest.served, self.names())
            for suffix in (".htm", ".html")
            if self._listing.find(name + suffix) is not None
        }
        if len(files) >= _SEVERAL or any(map(self._breaks, files)):
            name = min(files)
            raise MismatchError(
                f"The running guest's pages link to {quoted(name)}, which the listing calls "
                f"{quoted(files[name])}, so such requests would miss their schedules. List pages "
                "as they are requested, without the suffix: edit what `evenwire scan` prints."
            )

    def refuse_another_site(self) -> None:
        if name := self._mostly_missing(self._home, _SEVERAL):
            raise MismatchError(
                "The running guest serves few of the listed names, and its home page links to "
                f"others, such as {quoted(name)}. The listing may be of another site. Check the "
                "folder and the service."
            )

    def refuse_cut(self) -> None:
        # A new build renames scripts and styles, so an unlisted one counts only if it would get a
        # 502.
        loads = [name for name in self._asked(self._loads) if self._breaks(name)]
        name = self._mostly_missing(self._home, _FEWEST_FROM_HOME)
        if name := name or self._mostly_missing(self._all, _FEWEST_FROM_ALL, loads):
            raise MismatchError(
                "The listing lacks most of what the running guest's pages link to, such as "
                f"{quoted(name)}. {_CUT_SHORT}"
            )

    def refuse_any_that_breaks(self) -> None:
        for name in filter(self._breaks, self.names()):
            raise MismatchError(
                f"The listing lacks {quoted(name)}, which the running guest's pages use, and "
                f"which is so large that readers would get a 502. {_CUT_SHORT}"
            )

    def _mostly_missing(self, links: list[str], fewest: int, also: Sequence[str] = ()) -> str:
        """Return an example, if most of these are served but not listed."""
        asked = [*self._asked(links), *also]
        missing = [name for name in asked if self._guest.served(name)]
        most_unlisted = (len(self._unlisted(links)) + len(also)) * 2 > len(links) + len(also)
        plain = most_unlisted and len(missing) >= fewest and len(missing) * 2 > len(asked)
        return missing[0] if plain else ""

    def _unlisted(self, names: list[str]) -> list[str]:
        return [name for name in names if self._listing.find(name) is None]

    def _asked(self, names: list[str]) -> list[str]:
        return spread(self._unlisted(names), _ASKED)

    def _breaks(self, name: str) -> bool:
        answer = self._guest.served(name)
        return bool(answer and answer.head_bytes + answer.size > self._fit.capacity(name))
