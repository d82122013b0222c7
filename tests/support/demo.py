"""`evenwire demo --keep`, for tests that read a site through it."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evenwire_host.core import programs
from tests.support.servers import EVENWIRE, environment

_START_S = 600


@contextmanager
def kept_demo(log: Path, *options: object) -> Iterator[dict[str, Any]]:
    """Yield what the demo prints when it is ready."""
    command = [EVENWIRE, "demo", "--keep", "--json", *map(str, options)]
    with log.open("wb") as errors:
        demo = programs.spawn(command, env=environment({}), stdout=subprocess.PIPE, stderr=errors)
    try:
        line = programs.first_line(demo, _START_S)
        assert line, log.read_text()
        yield json.loads(line)
    finally:
        programs.stop(demo)
