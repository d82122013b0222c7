"""Each test drives Chromium against a real `evenwire serve`."""

import pytest

from tests.support.browser import Console, chromium
from tests.support.control import Operator
from tests.support.name_server import NameServer
from tests.support.servers import ControlServer


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    state = tmp_path_factory.mktemp("control") / "state"
    env = {"EVENWIRE_SWEEP_S": "0.8", "EVENWIRE_GATEWAY_URL": "https://sites.localhost"}
    with (
        NameServer() as names,
        ControlServer(state, env | {"EVENWIRE_DNS_RESOLVER": names.endpoint}) as running,
    ):
        yield running
    assert '"level": "error"' not in running.log.read_text()


@pytest.fixture(scope="module")
def operator(server):
    return Operator(server)


@pytest.fixture
def open_console(browser, server):
    """No test may see a script fail, a request leave the API's origin, or a token in a URL."""
    opened = []

    def open_console(token=None, **options):
        opened.append(console := Console(browser, server.url, **options))
        if token:
            console.sign_in(token)
        return console

    yield open_console
    for console in opened:
        console.page.context.close()
        assert console.faults == []
        assert [url for url in console.requests if not url.startswith(f"{server.url}/")] == []
        assert [url for url in console.requests if "evw_" in url] == []
