"""The demo's gateway, through which any browser on this machine reads the site."""

import socket
from dataclasses import dataclass

from evenwire import display
from evenwire.demo.processes import Processes
from evenwire_host.core.errors import HostError
from evenwire_host.core.programs import find_program


@dataclass(frozen=True)
class Gateway:
    program: str
    port: int

    @property
    def url(self) -> str:
        """Browsers resolve every name under localhost themselves, and trust it without TLS."""
        return f"http://localhost:{self.port}"

    def start(self, processes: Processes, api_url: str, token: str) -> None:
        """Return once it has the routes."""
        command = [self.program, "--url", api_url, "--state", str(processes.folder / "gateway")]
        command += ["--http", f"127.0.0.1:{self.port}"]
        # Every reader of the demo has the same address.
        command += ["--address-share-percent", "100"]
        processes.start("The gateway", command, {"EVENWIRE_GATEWAY_TOKEN": token}).ready_line()


def reserve(processes: Processes) -> Gateway | None:
    """Hold a port for the gateway, because the control plane starts first and must know it."""
    try:
        program = find_program("evenwire-gateway")
    except HostError:
        display.say("This build has no gateway, so readers need gpace connect.")
        return None
    # A socket that is bound but does not listen keeps the port from all but those who name it.
    holder = processes.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return Gateway(program, holder.getsockname()[1])
