"""What `rclone lsjson -R` prints."""

import json
from collections.abc import Iterator
from typing import IO, Any

from evenwire_clustering.core import limits
from evenwire_clustering.corpus.entry import Entry
from evenwire_clustering.corpus.readers.lines import line_error
from evenwire_clustering.errors import CorpusError, LimitError, quoted

_FOLDER = object()


def read_rclone(head: str, rest: IO[str]) -> Iterator[Entry]:
    """Yield the files of the listing."""
    items = _parse(head + rest.read(limits.MAX_JSON_CHARACTERS))
    if _FOLDER in items and not any(isinstance(i, Entry) and "/" in i.name for i in items):
        raise CorpusError(
            "The listing has folders, but not their files. Use rclone lsjson -R --files-only."
        )
    for number, item in enumerate(items, 1):
        if item is _FOLDER:
            continue
        if not isinstance(item, Entry):
            raise CorpusError(f"Item {number} of the JSON lacks a Path or a whole-number Size.")
        if item.size < 0:
            raise CorpusError(
                f"Item {number}: rclone does not know the size of {quoted(item.name)}."
            )
        yield item


def _parse(text: str) -> list[object]:
    if len(text) > limits.MAX_JSON_CHARACTERS:
        raise LimitError("The JSON is over 512 MiB. Use rclone ls, whose output has no such limit.")
    try:
        items: list[object] = json.loads(text, object_hook=_reduce)
    except json.JSONDecodeError as error:
        raise line_error(error.lineno, f"the JSON is malformed ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise CorpusError("The JSON is not what rclone lsjson prints.") from None
    return items


def _reduce(item: dict[str, Any]) -> object:
    """Keep only what is needed of each item, as it is parsed."""
    if item.get("IsDir") is True:
        return _FOLDER
    path, size = item.get("Path"), item.get("Size")
    return Entry(path, size) if isinstance(path, str) and type(size) is int else None
