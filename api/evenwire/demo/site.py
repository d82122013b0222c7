"""The unmodified web server that serves the demo's folder."""

import mimetypes
import shutil
import socket
import sys
import time
from pathlib import Path

from evenwire.demo import file_server
from evenwire.demo.processes import Child, Processes

_START_TIMEOUT_S = 30.0

# Without a master process there is no worker that becomes `nobody`, so even when root runs the
# demo, nginx reads whatever its caller can. Every path is relative, so none needs quoting.
_NGINX_CONF = """\
daemon off;
master_process off;
pid nginx.pid;
error_log stderr crit;
events {{ worker_connections 1024; }}
http {{
    access_log off;
    client_body_temp_path nginx-temp;
    proxy_temp_path nginx-temp;
    fastcgi_temp_path nginx-temp;
    uwsgi_temp_path nginx-temp;
    scgi_temp_path nginx-temp;
    types_hash_max_size 4096;
    types {{ {types} }}
    default_type application/octet-stream;
    sendfile on;
    gzip {gzip};
    gzip_comp_level 6;
    gzip_types text/css text/plain text/javascript application/javascript application/json
        image/svg+xml;
    absolute_redirect off;
    server {{
        listen 127.0.0.1:{port};
        root site;
        index index.html index.htm;
    }}
}}
"""


def find_nginx() -> str | None:
    return shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin:/usr/local/sbin")


def serve(processes: Processes, site: Path, nginx: str | None, *, gzip: bool = False) -> str:
    """Serve `site` on loopback, with `nginx` or else with Python, and return the address."""
    (processes.folder / "site").symlink_to(site.absolute())
    if nginx is None:
        command = [sys.executable, "-I", file_server.__file__, "site"]
        return processes.start("Python's HTTP server", command).ready_line()
    port = _free_port()
    types = " ".join(f"{kind} {suffix[1:]};" for suffix, kind in mimetypes.types_map.items())
    settings = _NGINX_CONF.format(port=port, types=types, gzip="on" if gzip else "off")
    (processes.folder / "nginx.conf").write_text(settings)
    _await_port(processes.start("nginx", [nginx, "-p", "./", "-c", "nginx.conf"]), port)
    return f"127.0.0.1:{port}"


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as sock:
        return int(sock.getsockname()[1])


def _await_port(server: Child, port: int) -> None:
    deadline = time.monotonic() + _START_TIMEOUT_S
    while server.process.poll() is None and time.monotonic() < deadline:
        with socket.socket() as sock:
            if sock.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise server.failure("did not start")
