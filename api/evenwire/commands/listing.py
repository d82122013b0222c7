"""What leaves a tenant's machine of its content: names, sizes, and what pages load."""

import gzip
import hashlib
import io
from functools import cached_property
from typing import TYPE_CHECKING

from evenwire import display
from evenwire.client import Client
from evenwire.client.models import Job

if TYPE_CHECKING:
    from evenwire_clustering.corpus import Corpus


class Listing:
    """A corpus as gzipped text, which is far smaller than the corpus in memory."""

    def __init__(self, corpus: "Corpus") -> None:
        from evenwire_clustering.export import write_corpus

        packed = io.BytesIO()
        with (
            display.progress("Listing"),
            gzip.open(packed, "wt", compresslevel=1, encoding="utf-8", newline="") as text,
        ):
            write_corpus(corpus, text)
        self._packed = packed.getvalue()

    @cached_property
    def digest(self) -> str:
        """The digest that the API gives this corpus."""
        with gzip.GzipFile(fileobj=io.BytesIO(self._packed)) as plain:
            return hashlib.file_digest(plain, "sha256").hexdigest()

    def upload(self, client: Client, name: str = "") -> Job:
        with display.progress("Uploading") as advance:
            return client.corpora.upload(
                io.BytesIO(self._packed),
                name=name,
                on_progress=lambda sent: advance(sent / len(self._packed)),
            )
