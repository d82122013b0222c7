"""A service's origins reach its server, through the agent."""

import threading
from http.server import BaseHTTPRequestHandler

from tests.support.cloud import make_site
from tests.support.control import unique
from tests.support.traffic import get
from tests.support.web_server import WebServer


class EchoHost(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.headers["Host"].encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_origins_change_with_no_restart(cloud):
    server = cloud.enter_context(WebServer(("127.0.0.1", 0), EchoHost))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    cloud.callback(server.shutdown)
    image = unique("image")
    agent = cloud.host({image: f"127.0.0.1:{server.server_port}"})
    shop = cloud.shop_on(agent, image, make_site(cloud.folder / "site"))
    url = cloud.connect(shop)

    def host_seen_with(*origins):
        cloud.tenant.services.update(shop.service.id, origins=[*origins])
        cloud.settle(shop.service)
        return get(url, "page-03.html").text

    def running():
        usage = agent.usage(shop.service.id)
        return agent.pids("hypace"), agent.pids("gpace"), usage["meter"], usage["tunnels"]

    plain = get(url, "page-03.html").text
    before = running()
    assert host_seen_with("https://a.example.org", "http://b.example.org") == "a.example.org"
    assert host_seen_with("http://b.example.org:8080") == "b.example.org:8080"
    assert host_seen_with() == plain
    assert running() == before
