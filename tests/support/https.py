"""Two servers under TLS: nginx with HTTP/2 and gzip, as the unshaped peer, and a demo's gateway."""

import json
import mimetypes
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from evenwire.client import Client
from evenwire.demo.processes import Processes
from evenwire.demo.site import find_nginx
from evenwire.observer import split_endpoint
from evenwire_api.tls import from_private_ca
from evenwire_host.core.programs import find_program
from tests.support.ports import free_port
from tests.tunnel.rig import await_port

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
        listen {address} ssl http2;
        ssl_protocols TLSv1.3; ssl_certificate server.pem; ssl_certificate_key server.pem;
        root site;
    }}
}}
"""


class Https:
    """Its servers share a certificate for `name`, which the authority in `trust` has signed.

    Each listens at `address`, or else on loopback, and yields its port.
    """

    def __init__(self, folder: Path, name: str = "localhost") -> None:
        tls = from_private_ca(folder, [name])
        self.name, self.certificate, self.trust = name, tls.certificate, tls.ca

    @classmethod
    def for_demo(cls, folder: Path, demo: Mapping[str, Any]) -> "Https":
        return cls(folder, str(urlsplit(demo["gateway_url"]).hostname))

    def url(self, port: int) -> str:
        return f"https://{self.name}:{port}"

    @contextmanager
    def nginx(self, site: Path, address: str | None = None) -> Iterator[int]:
        address = address or f"127.0.0.1:{free_port()}"
        types = " ".join(f"{kind} {suffix[1:]};" for suffix, kind in mimetypes.types_map.items())
        with tempfile.TemporaryDirectory() as scratch, Processes(Path(scratch)) as processes:
            Path(scratch, "site").symlink_to(site.absolute())
            Path(scratch, "server.pem").symlink_to(self.certificate)
            Path(scratch, "nginx.conf").write_text(_SETTINGS.format(address=address, types=types))
            processes.start("nginx", [find_nginx() or "nginx", "-p", "./", "-c", "nginx.conf"])
            await_port(port := split_endpoint(address)[1])
            yield port

    @contextmanager
    def gateway(self, demo: Mapping[str, Any], address: str = "127.0.0.1:0") -> Iterator[int]:
        """Add a gateway to a demo, whose own speaks only plain HTTP."""
        with Client(demo["api_url"], demo["operator_token"]) as operator:
            token = operator.tokens.create(role="gateway", name="https").token
        command = [find_program("evenwire-gateway"), "--url", demo["api_url"], "--state", "state"]
        command += ["--https", address]
        command += [f"--{part}-file={self.certificate}" for part in ("cert", "key")]
        with tempfile.TemporaryDirectory() as scratch, Processes(Path(scratch)) as processes:
            gateway = processes.start("The gateway", command, {"EVENWIRE_GATEWAY_TOKEN": token})
            yield split_endpoint(json.loads(gateway.ready_line())["https"])[1]
