"""From an upload to a corpus."""

import hashlib
import io
from collections.abc import Iterable
from contextlib import suppress
from typing import cast

from pydantic import TypeAdapter, ValidationError

from evenwire_clustering.corpus import Corpus, read_corpus_stream
from evenwire_clustering.corpus.site import Kind, Site
from evenwire_clustering.export import write_corpus
from evenwire_clustering.storage import dump_corpus, load_corpus
from evenwire_control.content import models
from evenwire_control.content.specs import CorpusSpec
from evenwire_control.core import chunks
from evenwire_control.core.chunks import Part
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.fields import LARGEST, Origin
from evenwire_control.jobs.attempt import Attempt, Product
from evenwire_control.services.specs import MOST_ORIGINS

_MOST_FOREIGN = 100
_ORIGIN: TypeAdapter[str] = TypeAdapter(Origin)


class _Digester(io.StringIO):
    """A file that keeps only the hash of what is written to it."""

    def __init__(self) -> None:
        super().__init__()
        self.hash = hashlib.sha256()

    def write(self, text: str) -> int:
        self.hash.update(text.encode())
        return len(text)


def make(attempt: Attempt) -> Product:
    spec = CorpusSpec.model_validate(attempt.job.spec)
    with attempt.spooled_upload() as upload:
        upload_sha256 = hashlib.file_digest(cast(io.BufferedIOBase, upload), "sha256").hexdigest()
        upload.seek(0)
        options = spec.model_dump(include={"root", "manifests", "pages"})
        corpus = read_corpus_stream(upload, **options, progress=attempt.stage("reading"))
    return package(attempt, spec, corpus, upload_sha256)


def package(attempt: Attempt, spec: CorpusSpec, corpus: Corpus, upload_sha256: str) -> Product:
    if corpus.total_bytes > LARGEST:
        raise ControlError(Code.TOO_LARGE, "The corpus adds up to over 8 PiB. Check its sizes.")
    attempt.stage("storing")
    digester = _Digester()
    write_corpus(corpus, digester)
    row = models.Corpus(
        **spec.model_dump(),
        upload_sha256=upload_sha256,
        kind="videos" if corpus.titles else "documents",
        objects=len(corpus),
        titles=len(corpus.titles),
        total_bytes=corpus.total_bytes,
        digest=digester.hash.hexdigest(),
        notes=[*corpus.notes],
    )
    _describe_site(row, corpus.site)
    return Product(row, {Part.BODY: [*chunks.split(dump_corpus(corpus))]})


def _describe_site(row: models.Corpus, site: Site | None) -> None:
    row.page_count = len(site.of_kind(Kind.PAGE)) if site else 0
    row.download_count = len(site.of_kind(Kind.DOWNLOAD)) if site else 0
    row.query_keys, row.own_origins, row.foreign_origins = [], [], []
    if site is None:
        return
    row.site, row.query_keys = "crawled" if site.crawled else "folder", [*site.query_keys]
    row.own_origins = _valid(site.origins)[:MOST_ORIGINS]
    most_used = sorted(site.foreign, key=lambda each: -each[1])
    row.foreign_origins = _valid(origin for origin, _ in most_used)[:_MOST_FOREIGN]


def _valid(origins: Iterable[str]) -> list[str]:
    """Keep what hosts and the API would take for an origin, since an upload may hold anything."""
    valid = []
    for origin in origins:
        with suppress(ValidationError):
            valid.append(_ORIGIN.validate_python(origin))
    return valid


def load(attempt: Attempt, corpus_id: str) -> Corpus:
    attempt.stage("loading")
    return load_corpus(attempt.load(attempt.get(models.Corpus, corpus_id)))
