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
    udp_holder: socket.socket
    endpoint: str
    """Where `gpace connect` reaches it."""

    @property
    def url(self) -> str:
        """Browsers resolve every name under localhost themselves, and trust it without TLS."""
        return f"http://localhost:{self.port}"

    @property
    def settings(self) -> dict[str, str]:
        """The control plane's."""
        return {"EVENWIRE_GATEWAY_URL": self.url, "EVENWIRE_GATEWAY_ENDPOINT": self.endpoint}

    def start(self, processes: Processes, api_url: str, token: str) -> None:
        """Return once it has the routes."""
        command = [self.program, "--url", api_url, "--state", str(processes.folder / "gateway")]
        command += ["--http", f"127.0.0.1:{self.port}", "--udp", self.endpoint]
        # Every reader of the demo has the same address.
        command += ["--address-share-percent", "100"]
        self.udp_holder.close()
        processes.start("The gateway", command, {"EVENWIRE_GATEWAY_TOKEN": token}).ready_line()


def reserve(processes: Processes) -> Gateway | None:
    """Hold ports for the gateway, because the control plane starts first and must know them."""
    try:
        program = find_program("evenwire-gateway")
    except HostError:
        display.say("This build has no gateway, so readers need gpace connect.")
        return None
    # A socket that is bound but does not listen keeps the port from all but those who name it.
    holder = processes.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    udp = processes.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    udp.bind(("127.0.0.1", 0))
    return Gateway(program, holder.getsockname()[1], udp, f"127.0.0.1:{udp.getsockname()[1]}")
