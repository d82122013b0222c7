"""Scanning a corpus on this machine, and uploading only its names and sizes."""

import csv
import gzip
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from evenwire import display
from evenwire.client.models import Job
from evenwire.commands.session import Session

if TYPE_CHECKING:
    from evenwire_clustering.corpus import Corpus


def scan(path: Path) -> "Corpus":
    from evenwire_clustering.corpus import read_corpus, read_corpus_stream

    with display.progress("Scanning"):
        return read_corpus_stream(sys.stdin.buffer) if str(path) == "-" else read_corpus(path)


def upload(session: Session, corpus: "Corpus", name: str | None) -> Job:
    with tempfile.TemporaryFile() as listing, display.progress("Uploading") as advance:
        with gzip.open(listing, "wt", 1, encoding="utf-8", newline="") as text:
            rows = csv.writer(text)
            rows.writerow(["name", "size"])
            rows.writerows(zip(corpus.names, corpus.sizes.tolist(), strict=True))
        size = listing.tell()
        listing.seek(0)
        return session.client.corpora.upload(
            listing, name=name, on_progress=lambda sent: advance(sent / size)
        )
