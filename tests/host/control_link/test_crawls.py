"""A crawl's order becomes one HTTP request, and cannot become two."""

import pytest

from evenwire_host.control_link.crawls import BadOrderError, http_request


def test_a_request_carries_its_host_and_range():
    request = http_request("shop", {"name": "a b", "target": "/a%20b", "range": "bytes=0-9"})
    assert request.split(b"\r\n") == [
        b"GET /a%20b HTTP/1.1",
        b"Host: shop",
        b"User-Agent: evenwire-crawl",
        b"Range: bytes=0-9",
        b"",
        b"",
    ]


@pytest.mark.parametrize(
    ("host", "target", "byte_range"),
    [("shop\r\nX: y", "/", None), ("shop", "/a b", None), ("shop", "/", "bytes=0-\n")],
)
def test_text_that_would_end_a_line_is_refused(host, target, byte_range):
    with pytest.raises(BadOrderError):
        http_request(host, {"name": "", "target": target, "range": byte_range})
