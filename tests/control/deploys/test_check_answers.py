"""How the check reads a guest's responses, which may be anything."""

import pytest
from hypothesis import given

from evenwire_control.deploys.checks import answer_in
from evenwire_control.fleet.protocol import Trace
from tests.clustering.test_fuzz import damaged, fuzz

PARTIAL = "HTTP/1.1 206 OK\r\nContent-Length: 1\r\ncontent-range: bytes 0-0/900000\r\n\r\n"


def answer(text):
    return answer_in(Trace(name="a", status=200, ready=[[1, len(text) + 7000]], text=text))


@pytest.mark.parametrize(
    ("head", "size"),
    [
        (PARTIAL, 900_000),
        ("HTTP/1.1 206 OK\r\nContent-Length: 50\r\nContent-Range: bytes 0-49/900\r\n\r\n", 50),
        ("HTTP/1.0 200 OK\r\nContent-Length: 4000\r\n\r\n", 4000),
        ("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", 7000),
    ],
)
def test_the_size_is_that_of_the_object_asked_for(head, size):
    assert (answer(head).size, answer(head).head_bytes) == (size, len(head))


@pytest.mark.parametrize("text", ["", PARTIAL[:-2], PARTIAL.replace("0-0/900000", "0-0/*")])
def test_a_response_that_gives_no_size_counts_for_nothing(text):
    assert answer(text) is None


@fuzz
@given(damaged(PARTIAL.encode()))
def test_a_damaged_response_is_read_or_ignored(data):
    found = answer(data.decode(errors="replace"))
    assert found is None or found.size >= 0
