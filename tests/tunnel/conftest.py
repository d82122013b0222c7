import random
import socketserver
import threading
from contextlib import suppress

import pytest

from tests.tunnel.rig import Rig


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture
def site(tmp_path):
    root = tmp_path / "site"
    (root / "docs").mkdir(parents=True)
    generator = random.Random(1)
    for name, size in {"empty": 0, "small": 10, "large": 60_000, "huge": 6_000_000}.items():
        (root / name).write_bytes(generator.randbytes(size))
    (root / "docs" / "index.html").write_text("<p>even wire</p>\n" * 2000)
    return root


@pytest.fixture
def serve_tcp(rig):
    """Runs `handle(socket)` for each connection to the address that it returns."""

    def start(handle):
        def serve(sock, *_):
            with suppress(ConnectionError):
                handle(sock)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), serve, bind_and_activate=False)
        server.daemon_threads = True
        server.request_queue_size = 256
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        rig.callback(server.server_close)
        rig.callback(server.shutdown)
        return "{}:{}".format(*server.server_address)

    return start
