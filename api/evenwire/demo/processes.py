"""The demo's child processes: each has a log, and all are stopped in reverse order."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from evenwire import display
from evenwire.errors import EvenwireError
from evenwire_host.core import programs

_START_TIMEOUT_S = 120.0


@dataclass(frozen=True)
class Child:
    name: str
    process: programs.Process
    log: Path
    vital: bool

    def ready_line(self) -> str:
        if line := programs.first_line(self.process, _START_TIMEOUT_S):
            return line
        raise self.failure("did not start")

    def failure(self, what: str) -> EvenwireError:
        lines = self.log.read_text(errors="replace").strip().splitlines()
        cause = lines[-1].removeprefix("evenwire: ") if lines else "it gave no reason."
        return EvenwireError(f"{self.name} {what}: {cause}")


class Processes(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder
        self._children: list[Child] = []
        self._mourned: set[str] = set()

    def start(
        self,
        name: str,
        command: Sequence[str],
        environment: Mapping[str, str] | None = None,
        *,
        vital: bool = True,
    ) -> Child:
        # The caller's EVENWIRE_ settings may name a production database. The demo must not use it.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("EVENWIRE_")}
        log = self.folder / f"{len(self._children)}-{Path(command[0]).name}.log"
        with log.open("wb") as file:
            process = programs.spawn(
                command,
                stdout=subprocess.PIPE,
                stderr=file,
                env={**inherited, **(environment or {})},
                cwd=self.folder,
            )
        self.callback(programs.stop, process)
        self._children.append(Child(name, process, log, vital))
        return self._children[-1]

    def check(self) -> None:
        """Fail if a vital child has ended, and say so once if another has."""
        for child in self._children:
            if child.process.poll() is None or child.name in self._mourned:
                continue
            if child.vital:
                raise child.failure("ended")
            self._mourned.add(child.name)
            display.say(f"{child.name} has ended. The demo goes on without it.")
