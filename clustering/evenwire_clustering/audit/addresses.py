"""What a page's address shows when a browser asks for it before it has the client.

TLS hides a request's target but not its length: in characters over HTTP/1.1, and in bytes of
HPACK's Huffman code over HTTP/2.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hpack.huffman_constants import REQUEST_CODES_LENGTH

PADDED_LENGTH = 256
_PARAMETER = "_ew="
_BITS_PER_CHARACTER = 6.5
_SHORTEST_FILLER_BITS, _LONGEST_FILLER_BITS = 5, 8


@dataclass(frozen=True)
class Exposure:
    """How far one measure of an address narrows a site's pages."""

    alone: int
    under_min_size: int
    """The pages that fewer than `min_size` share their measure with, themselves included."""


@dataclass(frozen=True)
class LongAddress:
    page: str
    padded_length: int


@dataclass(frozen=True)
class FirstVisits:
    raw: Exposure
    huffman: Exposure
    too_long: tuple[LongAddress, ...]
    """Their padded form is longer than that of other pages."""


def first_visits(targets: Mapping[str, str], min_size: int) -> FirstVisits:
    """`targets` has each page's path and query, by its name."""
    needed = min(min_size, len(targets))
    padded = (LongAddress(page, padded_length(target)) for page, target in sorted(targets.items()))
    return FirstVisits(
        raw=_exposure(map(len, targets.values()), needed),
        huffman=_exposure((-(-huffman_bits(each) // 8) for each in targets.values()), needed),
        too_long=tuple(each for each in padded if each.padded_length > PADDED_LENGTH),
    )


def huffman_bits(target: str) -> int:
    return sum(REQUEST_CODES_LENGTH[byte] for byte in target.encode(errors="surrogateescape"))


def padded_length(target: str) -> int:
    """Return the shortest padded form in which filler can even out both characters and bits."""
    start = target + ("&" if "?" in target else "?") + _PARAMETER
    bits, length = huffman_bits(start), PADDED_LENGTH
    while True:
        letters, missing = length - len(start), length * _BITS_PER_CHARACTER - bits
        if _SHORTEST_FILLER_BITS * letters <= missing <= _LONGEST_FILLER_BITS * letters:
            return length
        length *= 2


def _exposure(measures: Iterable[int], needed: int) -> Exposure:
    crowds = Counter(measures).values()
    return Exposure(
        alone=sum(pages == 1 for pages in crowds),
        under_min_size=sum(pages for pages in crowds if pages < needed),
    )
