"""Sites in a few lines, and what was read of them by name."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.site import Kind
from evenwire_clustering.export import write_corpus


def position(corpus: Corpus, name: str) -> int:
    return corpus.names.tolist().index(name)


def loads(corpus: Corpus, name: str) -> set[str]:
    site = corpus.site
    return set(site.resources.targets[site.loads[position(corpus, name)]].tolist())


def named(corpus: Corpus, name: str) -> set[str]:
    site, at = corpus.site, position(corpus, name)
    return set(site.resources.targets[site.loads[at][site.named[site.loads.span(at)]]].tolist())


def links(corpus: Corpus, name: str) -> set[str]:
    return set(corpus.names[corpus.site.links[position(corpus, name)]].tolist())


def of_kind(corpus: Corpus, kind: Kind) -> set[str]:
    return set(corpus.names[corpus.site.of_kind(kind)].tolist())


def views(corpus: Corpus) -> dict[str, str]:
    site = corpus.site
    return {corpus.names[at]: corpus.names[site.page_of[at]] for at in site.of_kind(Kind.VIEW)}


def listing(corpus: Corpus) -> str:
    write_corpus(corpus, text := io.StringIO())
    return text.getvalue()


class _Recorder(SimpleHTTPRequestHandler):
    def end_headers(self) -> None:
        self.send_header("Set-Cookie", "session=1")
        super().end_headers()

    def log_request(self, *_answer: object) -> None:
        self.server.requests.append((self.command, self.path, self.headers["Cookie"]))


@contextmanager
def recording_server(root: Path) -> Iterator[ThreadingHTTPServer]:
    """Serve a folder at `url`, and keep each method, target and cookie in `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Recorder, directory=root)) as server:
        server.url, server.requests = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
