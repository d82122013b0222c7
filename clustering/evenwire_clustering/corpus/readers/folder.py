"""A folder's files, as a web server would find them."""

import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from evenwire_clustering.core import limits
from evenwire_clustering.corpus.entry import Entry, Reading
from evenwire_clustering.corpus.readers.manifests import tree_entries
from evenwire_clustering.corpus.readers.tree import Tree


def read_folder(path: Path, reading: Reading) -> Iterator[Entry]:
    """Yield every regular file. Links are followed, except to a folder that holds the link."""
    root = path / (reading.root or "")

    def read(name: str, offset: int, length: int) -> bytes:
        with (root / name).open("rb") as file:
            file.seek(offset)
            return file.read(length)

    sizes = dict(islice(_walk(root), limits.MAX_OBJECTS + 1))
    return tree_entries(Tree(sizes, read), reading)


def _walk(root: Path) -> Iterator[tuple[str, int]]:
    pending = [(root, "", frozenset[Path]())]
    while pending:
        folder, prefix, above = pending.pop()
        real = folder.resolve()
        if real in above:
            continue
        with os.scandir(folder) as children:
            for child in children:
                # A link that dangles or loops serves nothing.
                if child.is_symlink() and not Path(child).exists():
                    continue
                if child.is_dir():
                    pending.append((Path(child), f"{prefix}{child.name}/", above | {real}))
                elif child.is_file():
                    yield prefix + child.name, child.stat().st_size
