"""The order in which `gpace connect` offers renditions, as guest-agent/reader/video/ladder.c."""

from collections.abc import Sequence
from typing import NamedTuple

from evenwire_clustering.errors import CorpusError

MAX_OFFERS = 1024


class Offer(NamedTuple):
    bandwidth: int
    codecs: str
    has_picture: bool = True
    name: str = ""
    """Offers with one name are one rendition, such as a picture with two kinds of sound."""

    @property
    def preference(self) -> tuple[bool, bool, bool]:
        """A picture comes first, and then H.264 and AAC, which every player can decode."""
        return self.has_picture, "avc" in self.codecs, "mp4a" in self.codecs


def steps(offers: Sequence[Offer]) -> list[int]:
    """Return how far below the best each offer is.

    One that is never played shares the step of the next rendition above it.
    """
    if len(offers) > MAX_OFFERS:
        raise CorpusError(f"it offers over {MAX_OFFERS:,} variants")
    preferred = max((offer.preference for offer in offers), default=None)
    rungs: list[Offer] = []
    for offer in sorted(offers, key=lambda offer: -offer.bandwidth):
        known = any(offer.bandwidth == rung.bandwidth or _same(offer, rung) for rung in rungs)
        if offer.preference == preferred and not known:
            rungs.append(offer)

    def step(offer: Offer) -> int:
        above = sum(rung.bandwidth >= offer.bandwidth for rung in rungs)
        own = (at for at, rung in enumerate(rungs) if _same(offer, rung))
        return next(own, max(0, above - 1))

    return list(map(step, offers))


def _same(a: Offer, b: Offer) -> bool:
    return bool(a.name) and a.name == b.name
