"""A folder's files, as a web server would find them."""

import os
from collections.abc import Iterator
from pathlib import Path

from evenwire_clustering.readers.entry import Entry


def read_folder(root: Path) -> Iterator[Entry]:
    """Yield every regular file. Links are followed, except to a folder that holds the link."""
    pending = [(root, "", frozenset[Path]())]
    while pending:
        folder, prefix, above = pending.pop()
        real = folder.resolve()
        if real in above:
            continue
        with os.scandir(folder) as children:
            for child in children:
                if child.is_dir():
                    pending.append((Path(child), f"{prefix}{child.name}/", above | {real}))
                elif child.is_file():
                    yield Entry(prefix + child.name, child.stat().st_size)
