"""Corpora, clusterings and schedule sets as bytes, for a caller that keeps them between jobs.

The bytes are NumPy archives that only this module writes. They are not a format for uploads.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import astuple, fields, is_dataclass
from typing import Any

import numpy as np

from evenwire_clustering.core.arrays import Names, name_array
from evenwire_clustering.core.clustering import Clustering, Shapes
from evenwire_clustering.corpus import Corpus
from evenwire_clustering.corpus.entry import Track
from evenwire_clustering.corpus.site import Resources, Rows, Site
from evenwire_clustering.corpus.titles import Rendition, Title
from evenwire_clustering.schedules.model import Bundling, Run, Schedule, ScheduleSet

_NAMES_PER_CHUNK = 1 << 16
_SHAPE_ARRAYS = ("of_object", "ceilings", "clusters", "following", "durations_us")
_RECORDS = {kind.__name__: kind for kind in (Site, Rows, Resources, Bundling)}


def dump_corpus(corpus: Corpus) -> bytes:
    arrays: dict[str, Any] = {"names": _pack_names(corpus.names), "sizes": corpus.sizes}
    if corpus.weights is not None:
        arrays["weights"] = corpus.weights
    titles = [_pack_title(title) for title in corpus.titles]
    site = _pack(corpus.site, "site", arrays)
    return _dump(arrays, {"titles": titles, "notes": corpus.notes, "site": site})


def load_corpus(data: bytes) -> Corpus:
    arrays, rest = _load(data)
    titles = tuple(_unpack_title(*title) for title in rest["titles"])
    names, site = _unpack_names(arrays["names"]), _unpack(rest.get("site"), arrays)
    return Corpus(names, arrays["sizes"], arrays.get("weights"), titles, tuple(rest["notes"]), site)


def dump_clustering(clustering: Clustering) -> bytes:
    arrays = {name: getattr(clustering, name) for name in ("labels", "ceilings", "counts")}
    if clustering.video_shapes is not None:
        arrays |= {f"shape_{name}": getattr(clustering.shapes, name) for name in _SHAPE_ARRAYS}
    figures = ("mean_overhead", "max_overhead", "padding_bytes", "exact", "shell", "notes")
    return _dump(arrays, {name: getattr(clustering, name) for name in figures})


def load_clustering(data: bytes) -> Clustering:
    arrays, figures = _load(data)
    shapes = None
    if "shape_ceilings" in arrays:
        shapes = Shapes(*(arrays.pop(f"shape_{name}") for name in _SHAPE_ARRAYS))
    figures = {name: _unpack(value, arrays) for name, value in figures.items()}
    return Clustering(**arrays, **figures, video_shapes=shapes)


def dump_schedule_set(schedule_set: ScheduleSet) -> bytes:
    arrays = {"of_object": schedule_set.of_object, "clusters": schedule_set.clusters}
    schedules = [astuple(schedule) for schedule in schedule_set.schedules]
    rest = {"cell_size": schedule_set.cell_size, "concurrency": schedule_set.concurrency}
    bundling = _pack(schedule_set.bundling, "bundling", arrays)
    return _dump(arrays, {**rest, "schedules": schedules, "bundling": bundling})


def load_schedule_set(data: bytes) -> ScheduleSet:
    arrays, rest = _load(data)
    schedules = tuple(
        Schedule(tuple(Run(*run) for run in runs), *chain) for runs, *chain in rest["schedules"]
    )
    return ScheduleSet(
        rest["cell_size"],
        schedules,
        arrays["of_object"],
        arrays["clusters"],
        _unpack(rest.get("bundling"), arrays),
        rest.get("concurrency", 0),
    )


def _dump(arrays: Mapping[str, Any], rest: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, json=np.frombuffer(json.dumps(rest).encode(), np.uint8), **arrays)
    return buffer.getvalue()


def _load(data: bytes) -> tuple[dict[str, Any], dict[str, Any]]:
    with np.load(io.BytesIO(data)) as archive:
        arrays = dict(archive)
    return arrays, json.loads(arrays.pop("json").tobytes())


def _pack(value: Any, path: str, arrays: dict[str, Any]) -> Any:
    """Turn a record into JSON, and move its arrays into `arrays` under their paths."""
    if is_dataclass(value):
        own = {field.name: getattr(value, field.name) for field in fields(value)}
        packed = {name: _pack(each, f"{path}.{name}", arrays) for name, each in own.items()}
        return {"record": type(value).__name__, "fields": packed}
    if not isinstance(value, np.ndarray):
        return value
    is_text = isinstance(value.dtype, np.dtypes.StringDType)
    arrays[path] = _pack_names(value) if is_text else value
    return {"names" if is_text else "array": path}


def _unpack(packed: Any, arrays: Mapping[str, Any]) -> Any:
    match packed:
        case {"record": kind, "fields": own}:
            return _RECORDS[kind](**{name: _unpack(each, arrays) for name, each in own.items()})
        case {"names": path}:
            return _unpack_names(arrays[path])
        case {"array": path}:
            return arrays[path]
        case list():
            return tuple(_unpack(each, arrays) for each in packed)
    return packed


def _pack_title(title: Title) -> list[Any]:
    renditions = [
        [each.name, each.track, each.segments.tolist(), each.durations_us.tolist()]
        for each in title.renditions
    ]
    return [title.name, renditions, title.extras.tolist(), title.listed]


def _unpack_title(name: str, packed: list[Any], extras: list[int], listed: bool) -> Title:
    renditions = tuple(
        Rendition(own_name, Track(track), np.array(segments), np.array(durations_us))
        for own_name, track, segments, durations_us in packed
    )
    return Title(name, renditions, np.array(extras, np.int64), listed)


def _pack_names(names: Names) -> Any:
    """NumPy would pickle its variable-width strings, so they are stored as lines of JSON."""
    packed = bytearray()
    for start in range(0, len(names), _NAMES_PER_CHUNK):
        packed += json.dumps(names[start : start + _NAMES_PER_CHUNK].tolist()).encode() + b"\n"
    return np.frombuffer(packed, np.uint8)


def _unpack_names(packed: Any) -> Names:
    chunks = [name_array(json.loads(line)) for line in io.BytesIO(packed)]
    return np.concatenate(chunks or [name_array([])])
