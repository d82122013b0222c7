"""What a gateway says over HTTP, and what it keeps of readers."""

from contextlib import suppress
from pathlib import Path

import pytest

from tests.gateway.authority import self_signed
from tests.gateway.ends import dial, request
from tests.support.gateway import free_ports, program
from tests.support.ports import free_port
from tests.support.servers import wait_until
from tests.tunnel.rig import Rig

CLIENT = Path(program()).parents[1] / "share/evenwire/client"
ADDRESS, PATH = "127.77.88.99", "a-private-page"


@pytest.mark.parametrize("encodings", ["identity", "gzip", "gzip, br"])
def test_every_url_gets_the_same_page(stage, encodings):
    gateway = stage.start()
    targets = ["/", "/a.png?b", "//a/../b", "/" + "z" * 4000, "/.evenwire/", "/.evenwire/cells"]
    targets += ["/.evenwire/../../etc/passwd", "/.evenwire/boot.html", "/metrics", "/worker.js"]
    answers = [
        request(gateway, "localhost", target, method, **{"Accept-Encoding": encodings})
        for target in targets
        for method in ("GET", "POST")
    ]
    page = (CLIENT / "boot.html").read_bytes()
    assert {(each.status_code, each.content) for each in answers} == {(200, page)}
    assert len({tuple(each.headers.raw) for each in answers}) == 1


def test_the_client_is_served_as_it_was_built(stage):
    gateway = stage.start()
    (module,) = CLIENT.glob("*.wasm")
    for path in (module, CLIENT / "worker.js", CLIENT / "build.txt"):
        target = f"/.evenwire/{path.name}"
        answer = request(gateway, "localhost", target)
        assert answer.content == path.read_bytes()
        again = request(gateway, "localhost", target, **{"If-None-Match": answer.headers["ETag"]})
        assert again.status_code == 304
    assert stage.reader().hello["client"] == (CLIENT / "version").read_text().strip()


def test_an_unknown_name_and_a_foreign_page_are_refused(stage):
    gateway = stage.start()
    for name in ("other.test", "a.localhost"):
        answer = request(gateway, name, "/.evenwire/worker.js")
        assert (answer.status_code, "no site at this address" in answer.text) == (404, True)
    upgrade = {"Upgrade": "websocket", "Origin": "http://other.test"}
    assert request(gateway, "localhost", "/.evenwire/cells", **upgrade).status_code == 403


def visit(endpoint):
    """Ask well and badly, and wait until the server has done with each."""
    host = "HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
    for text in (
        f"GET /{PATH} {host}\r\n",
        f"GET /.well-known/acme-challenge/{PATH} {host}\r\n",
        f"GET /.evenwire/cells?{PATH} {host}Upgrade: websocket\r\n\r\n",
        f"GET /{PATH} HTTP/1.1\r\nHost: {PATH}.test\r\nConnection: close\r\n\r\n",
        f"GET /{PATH}%zz {PATH}\r\n\r\n",
    ):
        with dial(endpoint, ADDRESS) as sock, suppress(ConnectionResetError):
            sock.sendall(text.encode())
            while sock.recv(65536):
                pass


def traces(folder):
    kept = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return {secret for secret in (ADDRESS, PATH) if secret.encode() in kept}


def test_no_log_metric_or_file_holds_a_path_or_a_readers_address(stage, tmp_path):
    certificate, key = self_signed(tmp_path, "DNS:localhost")
    acme = f"--acme-directory=https://127.0.0.1:{free_port()}/dir"
    secure = stage.start(
        acme, "--cert-file", certificate, "--key-file", key, ports=free_ports("http", "https")
    )
    plain = stage.start()
    with stage.welcomed(source=ADDRESS) as reader:
        reader.socket.send(PATH)
        assert reader.close_code() == 1003
    for endpoint in (plain.http, secure.http, secure.https):
        visit(endpoint)
    wait_until(lambda: secure.metric("http_errors_total") == 5, "the failed handshakes")
    for number, gateway in enumerate((plain, secure)):
        (tmp_path / f"metrics-{number}").write_text(gateway.probe("/metrics").text)
        assert gateway.stop() == 0
    assert traces(tmp_path) == set()


def test_the_same_search_finds_both_in_an_ordinary_servers_log(tmp_path):
    with Rig(tmp_path) as rig:
        visit(rig.nginx(tmp_path, "access_log access.log;"))
    assert traces(tmp_path) == {ADDRESS, PATH}
