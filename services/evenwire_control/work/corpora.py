"""From an upload to a corpus."""

import hashlib
import io
from typing import IO

from evenwire_clustering.corpus import Corpus, read_corpus_stream
from evenwire_clustering.progress import Progress
from evenwire_clustering.storage import dump_corpus, load_corpus
from evenwire_control import chunks, models
from evenwire_control.chunks import Part
from evenwire_control.errors import Code, ControlError
from evenwire_control.fields import LARGEST
from evenwire_control.specs import CorpusSpec
from evenwire_control.work.attempt import Attempt, Product


class _WatchedFile(io.FileIO):
    """A file that reports how far it has been read."""

    def __init__(self, file: IO[bytes], size: int, progress: Progress) -> None:
        super().__init__(file.fileno(), closefd=False)
        self._size = size
        self._progress = progress

    def readinto(self, buffer: memoryview) -> int | None:  # type: ignore[override]
        self._progress(self.tell() / self._size)
        return super().readinto(buffer)


def make(attempt: Attempt) -> Product:
    spec = CorpusSpec.model_validate(attempt.job.spec)
    size = attempt.size(attempt.job, Part.UPLOAD)
    with attempt.spooled_upload() as upload:
        corpus = read_corpus_stream(
            io.BufferedReader(_WatchedFile(upload, size, attempt.stage("reading")))
        )
    if corpus.total_bytes > LARGEST:
        raise ControlError(Code.TOO_LARGE, "The corpus adds up to over 8 PiB. Check its sizes.")
    attempt.stage("storing")
    body = dump_corpus(corpus)
    row = models.Corpus(
        name=spec.name,
        kind="documents",
        objects=len(corpus),
        total_bytes=corpus.total_bytes,
        digest=hashlib.sha256(body).hexdigest(),
    )
    return Product(row, {Part.BODY: [*chunks.split(body)]})


def load(attempt: Attempt, corpus_id: str) -> Corpus:
    attempt.stage("loading")
    return load_corpus(attempt.load(attempt.get(models.Corpus, corpus_id)))
