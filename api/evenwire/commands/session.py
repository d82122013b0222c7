"""What every verb of the API works with: a client, a way to answer, and a way to wait."""

import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO

from evenwire import display
from evenwire.client import Client
from evenwire.client.base import Model
from evenwire.client.models import Job, Rollout

_TABLE_ROWS = 1000


@dataclass(frozen=True)
class Session:
    client: Client
    as_json: bool = False
    wait: bool = False
    timeout: float | None = None
    tenant_id: str | None = None

    def show(self, resource: Model) -> None:
        if self.as_json:
            print(resource.model_dump_json())
        else:
            display.console().print(display.details(resource.model_dump()))

    def show_secret(self, resource: Model, secret: str, message: str) -> None:
        """Without --json the output is the secret alone, ready for a file or a variable."""
        if self.as_json:
            self.show(resource)
        else:
            display.say(message)
            print(secret.rstrip("\n"))

    def show_all(self, resources: Iterable[Model], columns: str) -> None:
        """Print a JSON array of any length, or a table of the fields that `columns` names."""
        if self.as_json:
            _print_array(resources)
            return
        first = list(islice(resources, _TABLE_ROWS + 1))
        rows = [display.flattened(each.model_dump()) for each in first[:_TABLE_ROWS]]
        display.print_fitted(columns.split(), rows)
        if len(first) > _TABLE_ROWS:
            display.say(f"These are the first {_TABLE_ROWS:,}. Use --json for all of them.")

    def done(self, message: str, result: Mapping[str, object]) -> None:
        """Confirm something that leaves no resource to show."""
        if self.as_json:
            print(json.dumps(result))
        else:
            display.say(message)

    def deleted(self, resource_id: str) -> None:
        self.done(f"Deleted {resource_id}.", {"deleted": resource_id})

    def finish(self, job: Job, label: str | None = None) -> Job:
        with display.progress(label or f"Job {job.id}") as advance:
            return self.client.jobs.wait(
                job,
                timeout=self.timeout,
                on_progress=lambda job: advance(job.progress, job.stage or job.state),
            )

    def roll_out(self, service_id: str) -> Rollout:
        with display.progress("Rolling out"):
            return self.client.services.wait(service_id, timeout=self.timeout)

    def save(self, path: Path, download: Callable[[IO[bytes]], None]) -> None:
        """Download to a file, or to standard output if it is `-`."""
        if str(path) == "-":
            download(sys.stdout.buffer)
            return
        with display.progress(f"Downloading {path.name}"), _whole_or_unchanged(path) as file:
            download(file)
        self.done(f"Wrote {path}.", {"wrote": str(path)})


def _print_array(resources: Iterable[Model]) -> None:
    opening = "["
    for resource in resources:
        print(opening + resource.model_dump_json(), end="")
        opening = ",\n"
    print("[]" if opening == "[" else "]")


@contextmanager
def _whole_or_unchanged(path: Path) -> Iterator[IO[bytes]]:
    """A download that breaks off must not pass for a whole one, nor destroy an earlier one."""
    with tempfile.TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        with path.open("wb") as file:
            shutil.copyfileobj(spool, file)
