"""The judgement before a rollout. It stops only what is plainly wrong.

A guest may serve the old content or the new, so a few differences prove nothing.
"""

import re
from collections.abc import Collection
from functools import cached_property

from evenwire_clustering.corpus import Corpus
from evenwire_clustering.errors import MismatchError, quoted
from evenwire_clustering.vetting import likeness
from evenwire_clustering.vetting.fit import Fit, outgrown
from evenwire_clustering.vetting.guest import NO_SUCH_NAME, Guest
from evenwire_clustering.vetting.likeness import Shift, Sized, listed_size, spread
from evenwire_clustering.vetting.links import Links

_COMPARED = 500
_ASKED = 32
_PAGES_READ = 8
_FEWEST_MISSING = 6
# Scripts and styles, and whatever has a hash in its name.
_BUILT = re.compile(r"\.(m?js|css|map|wasm)(\.gz|\.br)?$|(?=\d*[a-f])[0-9a-f]{8}")
_IN_FORCE = "the listing in force"
_GUEST = "the running guest"


class Vetting:
    """Judges a change of schedule set. Ask the guest for `names` and `pages`, then `judge`.

    `listing` is what `new` was made from, or None if it is not in question, as in a rollback.
    `before` is what `old` was made from. A service with no set yet has neither.
    """

    def __init__(
        self, new: Fit, listing: Corpus | None, old: Fit | None, before: Corpus | None
    ) -> None:
        self._new, self._listing, self._old, self._before = new, listing, old, before
        # A crawl measured the live server, so its names and sizes cannot be in the wrong form.
        self._crawled = bool(listing and listing.site and listing.site.crawled)
        self._sample = likeness.sample(listing, _ASKED) if listing else {}
        self._outgrown = outgrown(old, new) if old else []
        self._earlier = likeness.sample(before, _COMPARED) if before and listing else {}
        self._kept = {
            name: size
            for name in self._earlier
            if listing and (size := listed_size(listing, name)) is not None
        }
        self._dropped = spread([name for name in self._earlier if name not in self._kept], _ASKED)

    @cached_property
    def pages(self) -> list[str]:
        """The pages to read. With no listing in force, only their links show what is missing."""
        if self._before or not self._listing or self._crawled:
            return []
        return ["", *likeness.pages(self._listing, _PAGES_READ)]

    def names(self, guest: Guest) -> list[str]:
        """Return the objects to measure. The guest's first answers may add to them."""
        names = [*self._sample, *self._dropped, *spread(self._outgrown, _ASKED)]
        for prefix in likeness.prefixes(self._listing) if self._listing else []:
            names += self._without(prefix)
        if self._listing:
            names += Links(self._listing, self._new, guest, self.pages).names()
        return [*names, NO_SUCH_NAME] if names else []

    def judge(self, guest: Guest) -> list[str]:
        """Raise `MismatchError`, or return what the tenant should know before going on."""
        if self._listing:
            if not self._crawled:
                self._compare_with_guest(self._listing, guest)
            published = self._describes(guest) and not _most(self._served(self._dropped, guest))
            if self._before and not published:
                self._compare_with_earlier(self._listing, self._before)
        self._refuse_new_failures(guest)
        return self._notes(guest)

    def _compare_with_guest(self, listing: Corpus, guest: Guest) -> None:
        if example := likeness.in_a_larger_unit(self._measured(guest)):
            raise _wrong_unit(example, _GUEST)
        lacked = [guest.lacks(name) for name in self._sample]
        links = Links(listing, self._new, guest, self.pages)
        links.refuse_clean_urls()
        if _most(lacked):
            for prefix in likeness.prefixes(listing):
                if _most(self._served(self._without(prefix), guest)):
                    raise _wrong_prefix(Shift(prefix, ""), _GUEST)
            used = spread(guest.links(self.pages, loads=True), _COMPARED)
            if shift := likeness.find_shift(listing, used):
                raise _wrong_prefix(shift, _GUEST)
            links.refuse_another_site()
        elif self._describes(guest):
            links.refuse_cut()
            # If the guest lacks nothing, the listing is of the live site and not of a future build.
            if not any(lacked):
                links.refuse_any_that_breaks()

    def _compare_with_earlier(self, listing: Corpus, before: Corpus) -> None:
        kept, earlier = self._kept, self._earlier
        sizes = (Sized(name, size, earlier[name]) for name, size in kept.items())
        if example := likeness.in_a_larger_unit(sizes):
            raise _wrong_unit(example, _IN_FORCE)
        if len(kept) * 2 < len(earlier) and (shift := likeness.find_shift(listing, [*earlier])):
            raise _wrong_prefix(shift, _IN_FORCE)
        if not self._dropped:
            return
        example_name = quoted(self._dropped[-1])
        shrunk = len(listing) * 3 <= len(before) and len(before) - len(listing) >= _FEWEST_MISSING
        # A build may rename or prune every script and style, but it keeps its pages.
        pages = [
            listed_size(listing, name) is not None for name in likeness.pages(before, _COMPARED)
        ]
        built = _most([bool(_BUILT.search(name)) for name in self._dropped])
        pruned = built and sum(pages) * 10 > len(pages) * 9
        if shrunk and kept and not pruned:
            raise MismatchError(
                f"The listing has {len(listing):,} objects, and the one in force has "
                f"{len(before):,}. It lacks {example_name}, for one, and may have been cut "
                "short. List the whole site."
            )
        if len(kept) * 10 < len(earlier) and sum(pages) * 4 <= len(pages):
            raise MismatchError(
                f"The listing has almost none of the {len(before):,} names in force, such as "
                f"{example_name}. It may be of another site. Check the folder and the service."
            )

    def _refuse_new_failures(self, guest: Guest) -> None:
        for name in reversed(spread(self._outgrown, _ASKED)):
            if self._old and (answer := guest.served(name)):
                needed = answer.head_bytes + answer.size
                # A page with its new size, and not its old one, packs as the new listing says.
                old, new = (listed_size(each.corpus, name) for each in (self._old, self._new))
                before = None if old != new == answer.size else self._old
                if self._new.capacity(name, before) < needed <= self._old.capacity(name):
                    raise MismatchError(
                        f"The running guest serves {quoted(name)} with {answer.size:,} bytes, "
                        "which these schedules cannot carry, so readers would get a 502. First "
                        "publish the content that the schedules are for, and remove what it lacks."
                    )

    def _notes(self, guest: Guest) -> list[str]:
        notes = []
        asked = spread(self._outgrown, _ASKED)
        if unknown := [name for name in asked if not (guest.lacks(name) or guest.served(name))]:
            notes.append(
                f"These schedules are too small for {len(self._outgrown):,} of the objects that "
                f"the ones in force carry, such as {quoted(unknown[-1])}. If the guest still "
                "serves those at their old sizes, readers will get a 502."
            )
        if _most([guest.lacks(name) for name in self._sample]):
            notes.append("The running guest does not serve most of the listed names yet.")
        for name in () if self._crawled else reversed(self._sample):
            answer = guest.served(name)
            if answer and answer.head_bytes + answer.size > self._new.capacity(name):
                notes.append(
                    f"The running guest serves {quoted(name)} with {answer.size:,} bytes, not "
                    f"{self._sample[name]:,}. It will give a 502 until the listed one is published."
                )
                break
        return notes

    def _measured(self, guest: Guest) -> list[Sized]:
        answers = ((name, size, guest.served(name)) for name, size in self._sample.items())
        return [Sized(name, size, answer.size) for name, size, answer in answers if answer]

    def _describes(self, guest: Guest) -> bool:
        """Tell whether the guest serves most listed objects at about their listed sizes."""
        alike = [each for each in self._measured(guest) if 0.9 * each.actual <= each.listed]
        return len(alike) * 2 > len(self._sample)

    def _without(self, prefix: str) -> list[str]:
        return [name.removeprefix(prefix) for name in spread([*self._sample], _PAGES_READ)]

    @staticmethod
    def _served(names: list[str], guest: Guest) -> list[bool]:
        return [guest.served(name) is not None for name in names]


def _most(outcomes: Collection[bool]) -> bool:
    return sum(outcomes) * 2 > len(outcomes)


def _wrong_unit(example: Sized, source: str) -> MismatchError:
    return MismatchError(
        f"The listing's sizes look like kilobytes or disk blocks: it gives {example.listed:,} for "
        f"{quoted(example.name)}, which has {example.actual:,} bytes in {source}. List exact bytes."
    )


def _wrong_prefix(shift: Shift, source: str) -> MismatchError:
    listed, actual = (quoted(f"/{each}") for each in shift)
    return MismatchError(
        f"The listing's names have the wrong prefix: what it puts under {listed} is under {actual} "
        f"in {source}. List names from the folder that is served as /, or name that with --root."
    )
