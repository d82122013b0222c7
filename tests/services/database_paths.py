"""What may stand between a process and PostgreSQL: a relay that goes silent, and PgBouncer."""

import os
import shutil
import socket
import tempfile
from contextlib import suppress
from pathlib import Path

from sqlalchemy import make_url

from tests.support.cable import Cable
from tests.support.servers import _Process, free_port


def through(url, port):
    return make_url(url).set(port=port).render_as_string(hide_password=False)


class Relay(Cable):
    """Keeps sockets open, and drops what they carry: all of them, or those that sent LISTEN."""

    def __init__(self, port):
        super().__init__(port)
        self.port = self._listener.getsockname()[1]
        self.swallows = None
        self._listening = set()

    def _carry(self, source, sink, to_host):
        with suppress(OSError):
            while chunk := source.recv(1 << 16):
                if b"LISTEN " in chunk:
                    self._listening |= {source, sink}
                listens = source in self._listening
                if not (self.swallows == "all" or (self.swallows == "listen" and listens)):
                    sink.sendall(chunk)
        with suppress(OSError):
            if self.swallows != "all":
                sink.shutdown(socket.SHUT_RDWR)


class PgBouncer(_Process):
    """With its own defaults, but for `settings`."""

    def __init__(self, url, **settings):
        self.port, target = free_port(), make_url(url)
        self.url = through(url, self.port)
        # It refuses to run as root, and another user cannot enter pytest's folders.
        self._folder = folder = Path(tempfile.mkdtemp(prefix="evenwire-pgbouncer-"))
        self.log = folder / "log"
        folder.chmod(0o755)
        (folder / "users").write_text(f'"{target.username}" "{target.password}"\n')
        settings |= {"listen_addr": "127.0.0.1", "listen_port": self.port, "unix_socket_dir": ""}
        settings |= {"auth_type": "scram-sha-256", "auth_file": folder / "users"}
        lines = ["[databases]", f"* = host=127.0.0.1 port={target.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (folder / "pgbouncer.ini").write_text("\n".join(lines))

    def start(self):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "PgBouncer is not installed. Run `make test-services`."
        user = ["--user", "nobody"] if os.geteuid() == 0 else []
        self._spawn([program, *user, self._folder / "pgbouncer.ini"])
        self._await(lambda: socket.create_connection(("127.0.0.1", self.port)).close(), OSError)

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self._folder)
