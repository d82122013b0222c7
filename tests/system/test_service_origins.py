"""A tenant's origins and the service's name reach the server and the reader."""

import httpx

from tests.support.cloud import make_site
from tests.support.control import unique
from tests.tunnel.rig import Rig

REDIRECT = "add_header Seen-Host $http_host; return 302 https://health.example.org/next;"


def test_new_origins_take_effect_for_a_reader_who_is_connected(cloud, tmp_path):
    site, image = make_site(tmp_path / "site"), unique("image")
    upstream = cloud.enter_context(Rig(tmp_path)).nginx(site, REDIRECT)
    shop = cloud.shop_on(cloud.host({image: upstream}), image, site)
    url, host = cloud.connect(shop), f"{shop.service.name}.localhost"

    def fetch():
        headers = httpx.get(url, headers={"Host": host}, trust_env=False).headers
        return headers["Seen-Host"], headers["Location"]

    assert fetch() == (host, "https://health.example.org/next")
    cloud.tenant.services.update(shop.service.id, origins=["https://Health.Example.org"])
    cloud.settle(shop.service)
    assert fetch() == ("health.example.org", "/next")
