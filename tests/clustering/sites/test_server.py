"""The command, against a real server on loopback."""

from contextlib import suppress

import pytest
from hypothesis import given

from evenwire.commands.local_options import CrawlOptions, load_corpus
from evenwire.errors import EvenwireError
from evenwire.survey.server import read_headers
from evenwire_clustering.corpus.site import Kind
from tests.clustering.makers import write_tree
from tests.clustering.sites.makers import listing, of_kind, recording_server
from tests.clustering.test_fuzz import damaged, fuzz
from tests.support.ports import free_port


def test_credentials_reach_only_the_crawled_server(tmp_path):
    secrets = write_tree(tmp_path, {"headers": "# Mine\r\nCookie: a=secret\r\ncookie: b=2\r\n"})
    with recording_server(tmp_path) as other, recording_server(tmp_path / "site") as server:
        shared = f"<img src=/i.png><img src={other.url}/i.png><a href={other.url}/b.html>"
        write_tree(tmp_path / "site", {"index.html": f"{shared}<a href=d>", "d/index.html": shared})
        corpus = load_corpus(server.url, crawl=CrawlOptions(secrets / "headers", rate=1000))
    assert of_kind(corpus, Kind.PAGE) == {"/", "d"}
    assert (corpus.site.origins, corpus.site.foreign) == ((server.url,), ((other.url, 2),))
    assert (other.requests, "secret" in listing(corpus)) == ([], False)
    assert {(method, cookie) for method, _, cookie in server.requests} == {
        ("GET", "a=secret; b=2"),
        ("GET", None),
    }
    assert {path for _, path, cookie in server.requests if not cookie} == {"/i.png", "/favicon.ico"}


def test_errors_name_their_cause_and_no_secret(tmp_path, monkeypatch):
    url = f"http://127.0.0.1:{free_port()}"
    write_tree(tmp_path, {"headers": "\nsecret", "a.html": "<script>x()</script>"})
    with pytest.raises(
        EvenwireError, match=r"^Line 2 of .* is not a header such as Cookie: a=b\.$"
    ):
        load_corpus(url, crawl=CrawlOptions(tmp_path / "headers"))
    with pytest.raises(EvenwireError, match="Leave the user out"):
        load_corpus(url.replace("//", "//me:secret@"))
    with pytest.raises(EvenwireError, match="Check that the server runs"):
        load_corpus(url)
    monkeypatch.setenv("EVENWIRE_BROWSER", str(tmp_path / "missing"))
    with pytest.raises(EvenwireError, match="Chromium was not found"):
        load_corpus(tmp_path)


@fuzz
@given(damaged(b"Cookie: a=b\n\n# c\nAuthorization: Basic eDp5\n"))
def test_damaged_headers_never_hold_a_line_end(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "headers"
    path.write_bytes(data)
    with suppress(EvenwireError):
        assert all((name + value).isprintable() for name, value in read_headers(path).items())
