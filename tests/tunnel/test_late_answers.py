"""An answer that comes too late is kept for the reader's retry, so the server runs it once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpace
from tests.tunnel.bundles import Pages, answer, read_bundle, redirect, request
from tests.tunnel.rig import PATIENCE_S, Site, database, eventually, schedule

TOKEN = "0" * 32
FAST, PATIENT = "save", "patient"


@pytest.fixture
def released():
    event = threading.Event()
    yield event
    event.set()


@pytest.fixture
def pages(rig, serve_tcp, released):
    """`/save` is too slow for its schedule until it is released."""

    def save(asked):
        released.wait(PATIENCE_S)
        return pages.routes["/saved"](asked.partition(b"\r\n\r\n")[2])

    pages = Pages(rig, routes={"/save": save, "/saved": lambda body: answer(b"saved " + body)})
    pages.start(serve_tcp)
    rig.swap(pages.service, timed())
    return pages


def timed(site=None, first_ms=150):
    schedules = [schedule(20, first_ms=first_ms), schedule(20, first_ms=1000)]
    return database(schedules, {FAST: 1, PATIENT: 2}, site=site)


@pytest.fixture
def call(rig, pages):
    """Sends a request as it is, under the name's schedule. Gives the response, or the cause."""
    client = rig.enter_context(gpace.Client(rig.config(pages.service)))

    def send(name, asked):
        try:
            return client.call(name, asked)
        except gpace.GpaceError as error:
            return str(error)

    return send


@pytest.mark.parametrize("site", [None, Site({FAST: "scan\n"})], ids=["files", "pages"])
def test_three_slow_posts_each_run_once_and_are_collected(rig, pages, released, site):
    rig.swap(pages.service, timed(site))
    client = rig.connect(pages.service)
    for body in "abc":
        assert client.fetch("/save", "POST", body).headers["X-Evenwire-Error"] == "too-slow"
    released.set()
    rig.swap(pages.service, timed(site, first_ms=1000))
    assert [client.fetch("/save", "POST", body).body for body in "cab"] == [
        b"saved c",
        b"saved a",
        b"saved b",
    ]
    assert pages.targets == ["/save"] * 3
    assert client.fetch("/save", "POST", "a").body == b"saved a"
    assert pages.targets == ["/save"] * 4


def test_a_retry_waits_for_an_answer_that_is_still_being_made(pages, call, released):
    asked = request("/save", body="a", token=TOKEN)
    for _ in range(2):
        assert "too-slow" in call(FAST, asked)
    released.set()
    assert call(PATIENT, asked) == answer("saved a")
    assert pages.targets == ["/save"]


def test_a_kept_answer_outlasts_a_restart_of_hypace(rig, pages, call, released):
    asked = request("/save", body="a", token=TOKEN)
    assert "too-slow" in call(FAST, asked)
    eventually(lambda: pages.targets, "the request")
    rig.kill_hypace()
    rig.start_hypace()
    released.set()
    eventually(lambda: rig.control.usage(pages.service.name)["guest_seen"], "the guest")
    assert (pages.ask(asked), pages.targets) == (answer("saved a"), ["/save"])


def test_only_the_holder_of_the_token_collects(pages, call, released):
    assert "too-slow" in call(FAST, request("/save", body="a", token=TOKEN))
    released.set()
    assert pages.ask(request("/save", body="b")) == answer("saved b")
    assert pages.ask(request("/other", body="b", token=TOKEN)).startswith(b"HTTP/1.1 404")
    assert pages.ask(request("/save", body="a", token=TOKEN)) == answer("saved a")
    assert pages.targets == ["/save", "/save", "/other"]


def test_a_hung_server_is_let_go_at_once_if_no_retry_can_come(pages, call):
    let_go = threading.Event()
    pages.answer = lambda sock, _: sock.recv(1) or let_go.set() or b""
    assert "too-slow" in call(FAST, request("/save", view=None))
    assert let_go.wait(PATIENCE_S)


def test_a_hung_server_is_left_with_a_bounded_number_of_requests(rig, pages):
    let_go = []
    pages.answer = lambda sock, asked: sock.recv(1) or let_go.append(asked[:3]) or b""
    client = rig.connect(pages.service)
    client.fetch("/save", "POST", "a")
    with ThreadPoolExecutor(35) as pool:
        list(pool.map(client.fetch, [f"/save?{number}" for number in range(140)]))
    eventually(lambda: len(let_go) >= 141 - 128, "the oldest to be let go")
    assert set(let_go) == {b"GET"}


def test_a_late_page_is_finished_and_kept_as_a_bundle(rig, pages, call, released):
    rig.swap(pages.service, timed(Site({FAST: "scan\n"})))
    pages.routes |= {"/saved": lambda _: redirect(303, "/"), "/": answer("<img src=a>")}
    asked = request("/save", body="a", token=TOKEN)
    assert "too-slow" in call(FAST, asked)
    released.set()
    eventually(lambda: "/a" in pages.targets, "the page's image")
    bundle = read_bundle(pages.raw(asked))
    assert ([part.status for part in bundle.chain], list(bundle.resources)) == ([303, 200], ["/a"])
    assert pages.targets == ["/save", "/", "/a"]


def test_a_post_whose_answer_was_too_large_to_keep_is_still_not_run_again(pages, call, released):
    head = b"HTTP/1.1 200 OK\r\nContent-Length: 3000000\r\n\r\nthe start"
    pages.routes["/save"] = head
    asked = request("/save", body="a", token=TOKEN)
    assert "too-slow" in call(PATIENT, asked)
    assert b"X-Evenwire-Error: answer-lost" in pages.ask(asked)
    assert pages.targets == ["/save"]
