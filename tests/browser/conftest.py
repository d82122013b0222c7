import pytest

from tests.browser.playground import Playground, shows
from tests.browser.recorder import Recorder
from tests.support.demo import kept_demo
from tests.support.stock_browsers import BROWSERS


@pytest.fixture(scope="module", params=BROWSERS)
def browser_name(request):
    return request.param


@pytest.fixture
def browser(browser_name, tmp_path):
    """It has a fresh profile."""
    with BROWSERS[browser_name](tmp_path / "browser") as browser:
        yield browser


@pytest.fixture(scope="module")
def shared_browser(browser_name, tmp_path_factory):
    with BROWSERS[browser_name](tmp_path_factory.mktemp("browser")) as browser:
        yield browser


@pytest.fixture(scope="session")
def playground():
    with Playground() as playground:
        yield playground


@pytest.fixture(scope="session")
def demo(playground, tmp_path_factory):
    with kept_demo(tmp_path_factory.mktemp("demo") / "log", "--upstream", playground.url) as ready:
        yield ready


@pytest.fixture
def site(playground, demo):
    playground.reset()
    return playground


@pytest.fixture
def gateway(site, demo):
    """The demo's gateway, at an origin that no browser has seen."""
    with Recorder(demo["gateway_url"]) as recorder:
        yield recorder


@pytest.fixture
def tab(shared_browser):
    tab = shared_browser.tab()
    yield tab
    tab.close()


@pytest.fixture
def reader(tab, gateway):
    """A tab on the home page. Whatever a test does next, the gateway learns of no other address."""
    tab.go(gateway.url)
    shows(tab, "Home")
    yield tab
    assert gateway.escaped == ["/"]
