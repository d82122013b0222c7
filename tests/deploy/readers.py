"""What readers must get from an installed gateway."""

import hashlib
import ssl
from pathlib import Path

import httpx

from evenwire_api.tls import Tls, from_private_ca
from tests.support.cloud import Cloud, Shop
from tests.support.servers import PATIENCE_S, wait_until
from tests.support.traffic import arrives

URL = "https://sites.test"
SETTINGS = {"EVENWIRE_GATEWAY_URL": URL}
"""The control plane's."""


def certificate(folder: Path) -> Tls:
    (folder / "wildcard").mkdir()
    return from_private_ca(folder / "wildcard", [f"*.{httpx.URL(URL).host}"])


def open_to_all(cloud: Cloud, shop: Shop) -> str:
    url = cloud.tenant.services.update(shop.service.id, public=True).url
    cloud.settle(shop.service)
    return url


def check_client(address: str, url: str, ca: Path | None = None) -> None:
    """For the service at `url`, the gateway at `address` serves the files that its build lists."""
    url = httpx.URL(url)
    trust = ssl.create_default_context(cafile=ca)
    options = {"verify": trust, "trust_env": False, "timeout": PATIENCE_S}
    with httpx.Client(base_url=f"{url.scheme}://{address}", **options) as http:

        def get(path: str) -> httpx.Response:
            named = {"sni_hostname": url.host}
            return http.get(path, headers={"Host": url.host}, extensions=named)

        wait_until(lambda: get("/").is_success, "the gateway to learn of the service")
        listing = get("/.evenwire/build.txt").text.partition("\n\n")[2]
        hashes = dict(reversed(line.split()) for line in listing.splitlines())
        assert sorted(Path(name).suffix for name in hashes) == [".html", ".js", ".wasm"]
        for name, expected in hashes.items():
            served = get("/any/page" if name == "boot.html" else f"/.evenwire/{name}")
            assert hashlib.sha256(served.content).hexdigest() == expected, name


def check_relay(endpoint: str, cloud: Cloud, shop: Shop) -> None:
    """A reader with a key gets a page through the gateway's UDP port."""
    assert arrives(cloud.connect(shop, endpoint), shop.site)
