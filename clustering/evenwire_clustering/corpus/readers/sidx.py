"""The segment index of a fragmented MP4 (ISO/IEC 14496-12, `sidx`), which lists byte ranges."""

import struct
from collections.abc import Iterator

from evenwire_clustering.errors import CorpusError

MAX_INDEX_BYTES = 1 << 20

_BOX = struct.Struct(">I4s")
_HEADS = {0: struct.Struct(">8x4x4xI4xI2xH"), 1: struct.Struct(">8x4x4xI8xQ2xH")}
_REFERENCE = struct.Struct(">II4x")
_POINTS_TO_AN_INDEX = 1 << 31


def read_sidx(data: bytes, offset: int) -> Iterator[tuple[tuple[int, int], float]]:
    """Yield each segment's span and seconds. `data` is the index range, from `offset` on."""
    while len(data) > _BOX.size:
        length, kind = _BOX.unpack_from(data)
        if kind == b"sidx" and data[_BOX.size] in _HEADS:
            return _references(data[:length], offset + length)
        skipped = max(length, _BOX.size)
        data, offset = data[skipped:], offset + skipped
    raise CorpusError("an indexRange holds no sidx box")


def _references(box: bytes, end: int) -> Iterator[tuple[tuple[int, int], float]]:
    head = _HEADS.get(box[_BOX.size]) if len(box) > _BOX.size else None
    if head is None or len(box) < head.size:
        raise CorpusError("a sidx box is cut short")
    timescale, gap, count = head.unpack_from(box)
    references = box[head.size : head.size + count * _REFERENCE.size]
    if not timescale or len(references) != count * _REFERENCE.size:
        raise CorpusError("a sidx box is malformed")
    first = end + gap
    for size, ticks in _REFERENCE.iter_unpack(references):
        if size & _POINTS_TO_AN_INDEX:
            raise CorpusError("a sidx box points to further indexes. Package it with one index")
        yield (first, first + size - 1), ticks / timescale
        first += size
