import pytest
from hpack import Encoder

from evenwire_clustering.audit.addresses import (
    Exposure,
    LongAddress,
    first_visits,
    huffman_bits,
    padded_length,
)


@pytest.mark.parametrize("target", ["/guide/topic.html", "/doku.php?id=a:b&x=%C3%A9", "/~XYZ_"])
def test_bits_agree_with_an_encoder(target):
    index_and_length = 2
    block = Encoder().encode([(":path", target)], huffman=True)
    assert len(block) - index_and_length == -(-huffman_bits(target) // 8)


def test_each_measure_singles_out_its_own_pages():
    """An `a` has 5 bits, an `X` has 8, and the slash has 6."""
    names = ["a" * 8, "e" * 8, "X" * 8, "a" * 7, "a" * 30]
    found = first_visits({name: f"/{name}" for name in names}, 4)
    assert found.raw == Exposure(alone=2, under_min_size=5)
    assert found.huffman == Exposure(alone=2, under_min_size=5)
    found = first_visits({name: f"/{name}" for name in names[:3]}, 8)
    assert (found.raw, found.huffman) == (Exposure(0, 0), Exposure(1, 3))


@pytest.mark.parametrize(
    ("target", "length"),
    [
        ("/", 256),
        ("/" + "a" * 125, 256),
        ("/" + "a" * 126, 512),
        ("/" + "X" * 124, 256),
        ("/" + "X" * 126, 512),
        ("/" + "bj" * 122, 256),
        ("/" + "bj" * 126, 512),
        ("/?" + "bj" * 300, 1024),
    ],
)
def test_an_address_must_fit_in_both_characters_and_bits(target, length):
    assert padded_length(target) == length
    listed = (LongAddress("page", length),) if length > 256 else ()
    assert first_visits({"page": target}, 8).too_long == listed
