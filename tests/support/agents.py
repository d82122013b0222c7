"""A real host agent, with its HyPace and guests, as a child process."""

import json
import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from evenwire_host.core import programs
from evenwire_host.shaping.hypace import Control, HyPaceError
from tests.support.ports import free_port
from tests.support.servers import EVENWIRE, PATIENCE_S, environment, wait_until


def children(pid: int) -> dict[int, str]:
    """The name of each living child of a process."""
    found = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = status.read_text().partition("(")[2].rpartition(") ")
        except OSError:
            continue
        state, parent = rest.split()[:2]
        if int(parent) == pid and state != "Z":
            found[int(status.parent.name)] = name
    return found


def descendants(pid: int) -> dict[int, str]:
    found = children(pid)
    for child in list(found):
        found |= descendants(child)
    return found


def alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


class Agent:
    """It starts again with the same state folder and port. `wrapper` comes before its command."""

    def __init__(
        self,
        state: Path,
        url: str,
        join_token: str,
        images: Mapping[str, str],
        options: Sequence[object] = (),
        wrapper: Sequence[object] = (),
    ) -> None:
        self.state, self.name, self.join_token = state, state.name, join_token
        self.log = state.with_suffix(".log")
        self.endpoint = f"127.0.0.1:{free_port()}"
        command = [*wrapper, EVENWIRE, "host", "run", "--state", state, "--url", url, "--json"]
        command += ["--name", self.name, "--probe-seconds", 0.1, "--report-seconds", 0.2, *options]
        self._command = [*map(str, command), *(f"--image={k}={v}" for k, v in images.items())]

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = programs.spawn(
                [*self._command, "--listen", self.endpoint],
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment({"EVENWIRE_JOIN_TOKEN": self.join_token}),
            )
        line = programs.first_line(self.process, PATIENCE_S)
        assert line, self.log.read_text()
        ready = json.loads(line)
        self.host_id, self.endpoint = ready["host_id"], ready["endpoint"]

    @property
    def pgid(self) -> int:
        return self.process.pid

    def signal(self, number: int) -> None:
        """Signal the agent and all that it has started, as if their machine had failed."""
        for pid in (self.process.pid, *descendants(self.process.pid)):
            with suppress(ProcessLookupError):
                os.kill(pid, number)
        if number == signal.SIGKILL:
            programs.stop(self.process)

    def stop(self) -> int:
        if self.process.poll() is None:
            self.signal(signal.SIGCONT)
        programs.stop(self.process)
        return self.process.returncode

    def kill(self) -> None:
        """Kill the agent alone, and wait for its children to notice."""
        orphans = children(self.process.pid)
        self.process.kill()
        self.stop()
        wait_until(lambda: not any(map(alive, orphans)), "the agent's children to end")

    def pids(self, program: str) -> list[int]:
        return [pid for pid, name in children(self.process.pid).items() if name == program]

    def kill_child(self, program: str) -> None:
        """Kill its HyPace or its one guest, and wait for the agent to start another."""
        (pid,) = self.pids(program)
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: set(self.pids(program)) - {pid}, f"a new {program}")

    def usage(self, service_id: str) -> dict:
        """What HyPace itself says of a service; empty if it is down or does not have it."""
        try:
            with Control(Path(f"/proc/{self.process.pid}/root{self.state}/hypace.sock")) as control:
                return dict(control.usage(service_id))
        except HyPaceError:
            return {}

    def token(self) -> str:
        return json.loads((self.state / "credential.json").read_text())["token"]
