"""A second implementation of the client talks to HyPace."""

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from tests.tunnel.rig import Site, database, schedule
from tests.tunnel.second_client import second_client


@pytest.mark.parametrize("suite", [0, 1])
def test_a_second_client_fetches_before_and_after_a_rekey(rig, site, suite):
    service = rig.service(database([schedule(3), schedule(55)], {"large": 2}), rig.nginx(site))
    identity = X25519PrivateKey.generate()
    rig.control.set_identity(service.name, identity.private_bytes_raw())
    with second_client(rig, service, suite) as client:
        assert client.service_key == identity.public_key().public_bytes_raw()
        assert (client.has_pages, client.digest, client.query_keys) == (0, 0, b"")
        for exchange in (1, 2):
            total, response = client.call(exchange, b"large", b"GET /large HTTP/1.0\r\n\r\n")
            assert total == 55
            assert response.endswith((site / "large").read_bytes())
            client.rekey()


def test_a_second_client_reads_a_site_and_sees_its_terms_change(rig, site):
    pages = Site({"docs": ""}, ["/small"], ["do", "id"], shell_sid=3, form_sid=4, form_bytes=20_000)
    schedules = [schedule(cells, 500) for cells in (3, 4, 5, 6)]
    service = rig.service(database(schedules, {"docs": 2}, site=pages), rig.nginx(site))

    def ask(exchange, method, target, view, name, **options):
        head = f"{method} {target} HTTP/1.1\r\nHost: a\r\nEvenwire: {view} {exchange:032}\r\n\r\n"
        total, response = client.call(exchange, name, head.encode(), **options)
        return total, response[:8], client.digest_in_force == client.digest

    with second_client(rig, service) as client:
        terms = client.view_bytes, client.request_bytes, client.query_keys
        assert terms == (2344, 20_000, b"do,id")
        assert ask(1, "GET", "/docs/", "page", b"docs") == (4, b"EVWBNDL1", True)
        assert ask(2, "GET", "/", "shell", b"\0shell") == (5, b"EVWBNDL1", True)
        pages.keys = ["id"]
        rig.swap(service, database(schedules, {"docs": 2}, site=pages))
        form = ask(3, "POST", "/docs/", "page", b"docs", first=b"\0form", has_body=True)
        assert form == (6, b"EVWBNDL1", False)
