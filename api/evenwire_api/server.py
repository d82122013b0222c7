"""One API process, from its listening socket to its shutdown."""

import asyncio
import gc
import re
import socket
from collections.abc import Callable

import uvicorn

from evenwire_api.app import create_app
from evenwire_api.tls import Tls
from evenwire_api.web.hub import Hub
from evenwire_control.core.errors import SetupError
from evenwire_control.core.plane import ControlPlane

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9._-]+)):([0-9]{1,5})")
_BACKLOG = 4096
_GRACE_S = 10
_LINGER_S = 0.5
# Longer than the minute for which load balancers usually keep an idle connection.
_KEEP_ALIVE_S = 75
# A host that is cut off sends no goodbye. Its stream ends when a heartbeat goes unacknowledged.
_UNACKNOWLEDGED_MS = 45_000


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, hub: Hub, on_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._hub = hub
        self._on_ready = on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        # Objects made at start-up are never freed, and collecting them would pause requests.
        gc.freeze()
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._hub.close()
        sweeper = asyncio.create_task(self._drop_lingering())
        await super().shutdown(sockets)
        sweeper.cancel()

    async def _drop_lingering(self) -> None:
        """Closing TLS waits for the peer's goodbye, which an idle client does not send."""
        while True:
            await asyncio.sleep(_LINGER_S)
            for connection in [*self.server_state.connections]:
                transport = connection.transport
                if transport.is_closing() and not transport.get_write_buffer_size():
                    transport.abort()


def bind(address: str) -> socket.socket:
    parts = _ADDRESS.fullmatch(address)
    if parts is None or int(parts[3]) > 65535:
        raise SetupError(f"--listen must be HOST:PORT, such as 127.0.0.1:8470, not {address}.")
    family = socket.AF_INET6 if parts[1] else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_MS)
    try:
        listener.bind((parts[1] or parts[2], int(parts[3])))
        listener.listen(_BACKLOG)
    except OSError as error:
        listener.close()
        raise SetupError(
            f"Cannot listen on {address}: {error.strerror}. Choose another with --listen."
        ) from None
    return listener


def url_of(listener: socket.socket, tls: Tls | None) -> str:
    host, port = listener.getsockname()[:2]
    return f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"


def run(
    plane: ControlPlane, listener: socket.socket, tls: Tls | None, on_ready: Callable[[], None]
) -> None:
    """Serve until SIGTERM or SIGINT, then finish the requests in progress."""
    app = create_app(plane)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        ws="none",
        backlog=_BACKLOG,
        timeout_keep_alive=_KEEP_ALIVE_S,
        timeout_graceful_shutdown=_GRACE_S,
        ssl_certfile=tls.certificate if tls else None,
        ssl_keyfile=tls.key if tls else None,
    )
    try:
        config.load()
    except OSError as error:
        raise SetupError(f"Cannot use the TLS certificate and key: {error.strerror}.") from None
    _Server(config, app.state.hub, on_ready).run([listener])
