"""From an upload to a corpus."""

import hashlib
import io
from typing import cast

from evenwire_clustering.corpus import Corpus, read_corpus_stream
from evenwire_clustering.export import write_corpus
from evenwire_clustering.storage import dump_corpus, load_corpus
from evenwire_control.content import models
from evenwire_control.content.specs import CorpusSpec
from evenwire_control.core import chunks
from evenwire_control.core.chunks import Part
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.fields import LARGEST
from evenwire_control.jobs.attempt import Attempt, Product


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
        corpus = read_corpus_stream(
            upload, root=spec.root, manifests=spec.manifests, progress=attempt.stage("reading")
        )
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
    return Product(row, {Part.BODY: [*chunks.split(dump_corpus(corpus))]})


def load(attempt: Attempt, corpus_id: str) -> Corpus:
    attempt.stage("loading")
    return load_corpus(attempt.load(attempt.get(models.Corpus, corpus_id)))
