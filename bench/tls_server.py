"""The unshaped peer: nginx with TLS 1.3, HTTP/2 and gzip, on every address of this namespace."""

import base64
import hashlib
import mimetypes
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evenwire.demo.processes import Processes
from evenwire.demo.site import find_nginx
from tests.tunnel.rig import await_port

_PORT = 8443
_SETTINGS = """\
daemon off; master_process off; pid pid; error_log stderr crit;
events {{ worker_connections 1024; }}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    types_hash_max_size 4096;
    types {{ {types} }}
    default_type application/octet-stream;
    gzip on; gzip_comp_level 6; gzip_types text/css text/javascript image/svg+xml;
    keepalive_requests 1000000;
    server {{
        listen {port} ssl http2;
        ssl_protocols TLSv1.3; ssl_certificate certificate; ssl_certificate_key key;
        root site;
    }}
}}
"""


@dataclass(frozen=True)
class TlsServer:
    port: int
    key_digest: str
    """Of its public key, in the form that Chromium can be told to trust."""


@contextmanager
def serve_tls(site: Path) -> Iterator[TlsServer]:
    with tempfile.TemporaryDirectory() as scratch, Processes(Path(scratch)) as processes:

        def openssl(command: str) -> bytes:
            words = ["openssl", *command.split()]
            return subprocess.run(words, cwd=scratch, check=True, capture_output=True).stdout

        openssl("ecparam -name prime256v1 -genkey -out key")
        openssl("req -x509 -key key -subj /CN=bench -out certificate")
        digest = hashlib.sha256(openssl("pkey -in key -pubout -outform DER")).digest()
        types = " ".join(f"{kind} {suffix[1:]};" for suffix, kind in mimetypes.types_map.items())
        Path(scratch, "site").symlink_to(site.absolute())
        Path(scratch, "nginx.conf").write_text(_SETTINGS.format(port=_PORT, types=types))
        processes.start("nginx", [find_nginx() or "nginx", "-p", "./", "-c", "nginx.conf"])
        await_port(_PORT)
        yield TlsServer(_PORT, base64.b64encode(digest).decode())
