"""What an observer between a stock browser and a gateway learns from TLS records.

The audit's classifiers train on half of the loads, and a permutation test judges the rest. Where
nothing leaks, each of this file's eight such attacks fails once in 5,000 runs at most, so the file
does once in 625. That catches a classifier that is right about four times in five, where chance is
one in four. EVENWIRE_CAPTURE_ROUNDS loads each page more often, which finds weaker leaks, and
pytest's -s shows the accuracies.
"""

import os
import random
from collections import defaultdict
from contextlib import ExitStack

import pytest
from websockets.protocol import State
from websockets.server import ServerProtocol

from evenwire.audit.site import site_in_force, spread
from evenwire.client import Client
from evenwire.demo.reference import write_reference
from evenwire_clustering.audit.addresses import huffman_bits
from evenwire_clustering.audit.attack import attack
from evenwire_clustering.audit.recordings import Recording
from tests.browser.recorder import Recorder
from tests.browser.tls_observer import TlsObserver
from tests.pages.fixtures.served import read
from tests.support.demo import kept_demo
from tests.support.https import Https
from tests.support.reading import await_page, open_page, shown_target
from tests.support.stock_browsers import BROWSERS

ROUNDS = int(os.environ.get("EVENWIRE_CAPTURE_ROUNDS", "8"))
PAGES, SEED = 4, 0
# The audit doubles a p-value, so this admits the best 2 of the 10,001 labellings that it tries.
SURELY_A_LEAK = 0.0005
QUIET_S = 0.1
# Before its first request, a browser sends only records that are smaller than this.
LEAST_REQUEST_BYTES = 200

pytestmark = pytest.mark.timeout(100 * ROUNDS)


def coded_length(text):
    return -(-huffman_bits(text) // 8)


class Cloud(ExitStack):
    """The demo's own site, behind a gateway and behind nginx, both under TLS."""

    def __init__(self, folder):
        super().__init__()
        self.site = write_reference(folder / "site")
        self.demo = self.enter_context(kept_demo(folder / "log", "--site", self.site))
        self.https = Https.for_demo(folder, self.demo)
        self.gateway = self.enter_context(self.https.gateway(self.demo))
        self.nginx = self.enter_context(self.https.nginx(self.site))
        with Client(self.demo["api_url"], self.demo["tenant_token"]) as tenant:
            (service,) = tenant.services.list()
            in_force = site_in_force(tenant, service.id, self.site, read(self.site).corpus)
        # Small clusters can have equal schedules, and are then one cluster on the wire.
        pages = sorted(in_force.pages(), key=lambda page: (page.size, page.name))
        self._cluster_of = {page.target: page.schedule for page in pages}

    def of_one_cluster(self):
        """Pages of the largest cluster, whose pages differ most, with addresses of four lengths."""
        *_, last = self._cluster_of.values()
        own = [page for page, cluster in self._cluster_of.items() if cluster == last]
        return self._spread({coded_length(page): page for page in own})

    def of_one_length(self):
        """Pages of four clusters, whose addresses look alike on the wire."""
        alike = defaultdict(dict)
        for page, cluster in self._cluster_of.items():
            alike[len(page), coded_length(page)][cluster] = page
        return self._spread(max(alike.values(), key=len))

    def among_small_pages(self):
        """A page whose address has a length that no large page's has."""
        largest_of_length = {len(page): page for page in self._cluster_of}
        return next(page for page in self._cluster_of if page in largest_of_length.values())

    @staticmethod
    def _spread(pages):
        assert len(pages) >= PAGES
        return spread(list(pages.values()), PAGES)


class Capture:
    """Visits to a server, each at a new origin, and what was seen of each step of them.

    `links` has the address by which a reader arrives at each page. `measure` gives a text's
    length in the server's protocol.
    """

    def __init__(self, browser, https, port, links, steps, measure=len):
        self.recordings, self.first_requests = defaultdict(list), defaultdict(set)
        chance, pages, tab = random.Random(SEED), list(links), browser.tab()
        # The held-out half is one shuffle, as the permutation test assumes.
        half = [*range(PAGES)] * (ROUNDS // 2)
        order = [*chance.sample(half, len(half)), *chance.sample(half, len(half))]
        with ExitStack() as relays:
            for at in order:
                relay = relays.enter_context(TlsObserver(port))
                url = https.url(relay.port)
                for offset, step in enumerate(steps):
                    page = pages[(at + offset) % PAGES]
                    if step == "stopped":
                        browser.stop_workers()
                        relay.take(QUIET_S)
                    before = len(relay.connections)
                    open_page(tab, url + (links[page] if step == "first" else page))
                    packets = relay.take(QUIET_S)
                    assert step != "stopped" or len(relay.connections) > before
                    self.recordings[step].append(Recording.from_packets(page, packets))
                self.first_requests[pages[at]].add(_first_request(relay, url, measure))
                tab.go("about:blank")
                browser.stop_workers()
        tab.close()

    def attack(self, step):
        recordings = self.recordings[step]
        found = attack(recordings, {each.name: 0 for each in recordings}, seed=SEED)
        print(f"{step}: {found.best.accuracy:.0%} of {found.held_out}, p = {found.p_value:.4f}")
        return found


def _first_request(relay, url, measure):
    """Return its size, less that of the origin's name, whose port differs between visits."""
    sent = (each for own in relay.connections.values() for each in own if each.direction == "in")
    requests = [each for each in sent if each.size >= LEAST_REQUEST_BYTES]
    first = min(requests, key=lambda each: each.time_ns)
    return first.size - measure(url.removeprefix("https://"))


@pytest.fixture(scope="session")
def cloud(tmp_path_factory):
    with Cloud(tmp_path_factory.mktemp("cloud")) as cloud:
        yield cloud


@pytest.fixture(scope="module")
def trusting(browser_name, cloud, tmp_path_factory):
    with BROWSERS[browser_name](tmp_path_factory.mktemp("browser"), cloud.https.trust) as browser:
        yield browser


@pytest.fixture(scope="module")
def one_cluster(trusting, cloud):
    """Readers arrive by links that were copied from the address bar."""
    tab, links = trusting.tab(), {}
    for page in cloud.of_one_cluster():
        open_page(tab, cloud.https.url(cloud.gateway) + page)
        links[page] = shown_target(tab)
    tab.close()
    return Capture(trusting, cloud.https, cloud.gateway, links, ["first", "later", "stopped"])


@pytest.fixture(scope="module")
def plain_https(trusting, cloud):
    links = {page: page for page in cloud.of_one_cluster()}
    return Capture(trusting, cloud.https, cloud.nginx, links, ["first", "later"], coded_length)


@pytest.fixture(scope="module")
def one_length(trusting, cloud):
    links = {page: page for page in cloud.of_one_length()}
    return Capture(trusting, cloud.https, cloud.gateway, links, ["first", "later"])


@pytest.mark.parametrize("step", ["first", "later", "stopped"])
def test_pages_of_a_cluster_are_not_told_apart(one_cluster, step):
    assert one_cluster.attack(step).p_value > SURELY_A_LEAK


@pytest.mark.parametrize("step", ["first", "later"])
def test_on_plain_https_the_same_pages_are_told_apart(plain_https, step):
    found = plain_https.attack(step)
    assert found.best.accuracy > 0.9
    assert found.p_value <= SURELY_A_LEAK


def test_a_first_request_by_a_padded_link_has_one_size(one_cluster, plain_https):
    """The classifiers see only sums, in which a few bytes of address would be lost."""

    def sizes(capture):
        return {min(own) for own in capture.first_requests.values()}

    assert (len(sizes(one_cluster)), len(sizes(plain_https))) == (1, PAGES)


def test_the_cluster_adds_nothing_to_an_ordinary_url(one_length):
    """Only a first visit hides the cluster, so the same pages are the control when read later."""
    assert one_length.attack("first").p_value > SURELY_A_LEAK
    assert one_length.attack("later").p_value <= SURELY_A_LEAK


def test_an_ordinary_url_is_padded_only_to_the_pages_of_its_length(trusting, cloud):
    def received(target):
        with TlsObserver(cloud.gateway) as relay:
            open_page(tab := trusting.tab(), cloud.https.url(relay.port) + target)
            packets = relay.take(QUIET_S)
            tab.close()
        return sum(each.size for each in packets if each.direction == "out")

    page = cloud.among_small_pages()
    # An address that is not listed is padded to the default schedule's 256 KB, at the least.
    assert received(page) + 100_000 < received(f"{page}?from=mail")


def heard_by(gateway):
    """Return all that the gateway was sent, with its WebSockets' frames unmasked."""
    heard = b""
    for flow in gateway.flows:
        heard += flow.sent
        if b"GET /.evenwire/cells " in flow.sent:
            socket = ServerProtocol(state=State.OPEN)
            socket.receive_data(flow.sent.partition(b"\r\n\r\n")[2])
            heard += b"".join(frame.data for frame in socket.events_received())
    return heard


def test_only_a_first_request_or_a_hard_reload_names_a_page(browser, cloud):
    first, typed, woken, restarted = cloud.of_one_cluster()
    with Recorder(cloud.demo["gateway_url"]) as gateway:
        open_page(tab := browser.tab(), gateway.url + first)
        linked = tab.evaluate("document.links[1].pathname")
        tab.click("nav a:last-child")
        await_page(tab, linked)
        tab.back()
        await_page(tab, first)
        open_page(tab, gateway.url + typed)
        tab.reload()
        await_page(tab, typed)
        browser.stop_workers()
        open_page(tab, gateway.url + woken)
        browser.restart()
        open_page(tab := browser.tab(), gateway.url + restarted)

        def named():
            pages = {first, linked, typed, woken, restarted}
            heard = heard_by(gateway)
            return {page: n for page in pages if (n := heard.count(page.encode()))}

        assert (gateway.escaped, named()) == ([first], {first: 1})
        padded = shown_target(tab)
        tab.reload(hard=True)
        await_page(tab, restarted)
        assert (gateway.escaped, named()) == ([first, padded], {first: 1, restarted: 1})
