"""The demo's hosts: agents on this machine, each in a process group of its own."""

import json
import os
import signal
from contextlib import suppress
from dataclasses import dataclass

from evenwire import display
from evenwire.client import Client
from evenwire.demo.processes import Child, Processes
from evenwire_host.core.programs import find_program

IMAGE = "site"

# Even a machine with one core must have room for published sites beside the demo's own guest.
_GUEST_CPUS = "4"


@dataclass(frozen=True)
class Host:
    name: str
    pgid: int
    """The process group of its agent, its HyPace and its guests."""
    endpoint: str


@dataclass(frozen=True)
class Starting:
    name: str
    agent: Child

    def ready(self) -> Host:
        with display.progress(f"Probing {self.name}"):
            ready = json.loads(self.agent.ready_line())
        endpoint, grade = ready["endpoint"], ready["grade"]
        display.step(f"HyPace listens at {endpoint} on {self.name}, whose grade is {grade}")
        return Host(self.name, self.agent.process.pid, endpoint)


@dataclass(frozen=True)
class Fleet:
    processes: Processes
    api_url: str
    operator: Client
    upstream: str

    def start(self, name: str, listen: str) -> Starting:
        command = [find_program("evenwire"), "host", "run", "--url", self.api_url, "--name", name]
        command += ["--state", str(self.processes.folder / name), "--listen", listen, "--json"]
        if listen.startswith("0.0.0.0:"):
            command += ["--advertise", listen.replace("0.0.0.0", "127.0.0.1")]
        command += ["--image", f"{IMAGE}={self.upstream}", "--guest-cpus", _GUEST_CPUS]
        command += ["--probe-seconds", "0.5", "--report-seconds", "0.5"]
        token = {"EVENWIRE_JOIN_TOKEN": self.operator.hosts.join_token().token}
        agent = self.processes.start(f"The agent of {name}", command, token, vital=False)
        self.processes.callback(_wake, agent)
        return Starting(name, agent)

    def start_beside(self, name: str, first: Host) -> Starting:
        """Use the first host's port on another address, so that one capture filter sees both."""
        return self.start(name, f"127.0.0.2:{first.endpoint.rpartition(':')[2]}")


def _wake(agent: Child) -> None:
    """Let a host that was stopped with SIGSTOP end in order, like any other."""
    with suppress(ProcessLookupError):
        os.killpg(agent.process.pid, signal.SIGCONT)
