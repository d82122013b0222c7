"""A host's confined server and its packed releases, behind HyPace, with no control plane."""

import os
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unicodedata import normalize

import pytest

from evenwire_clustering.core.names import target_of
from evenwire_clustering.corpus.readers.tree import Tree
from evenwire_clustering.corpus.sites.files import FileSite
from evenwire_host.control_link.releases import Site
from evenwire_host.core import programs, sandbox
from evenwire_host.core.options import Options
from evenwire_host.guests.sites import driver, packer
from evenwire_host.guests.sites.folder import SiteFolder
from evenwire_host.preflight import sites as preflight
from tests.support.agents import alive, descendants
from tests.support.shelf import Shelf, settle
from tests.tunnel import rig as tunnel
from tests.tunnel.bundles import read_bundle, request
from tests.tunnel.rig import Rig, database, eventually, schedule

NAMES = """
    index.html a.html about.html both/index.html both/index.htm old/index.htm bare/file.txt
    bare.html 404.html .well-known/x 100%.txt a%20b.txt
    café.html café/index.html $uri;{}".txt what?.html
""".split()  # noqa: SIM905
FILES = {name: f"<p>This is {name}".encode() for name in NAMES}


def pages(*names, cells=20, first_ms=300, **site):
    recipes = dict.fromkeys(names, "scan\n")
    return database([schedule(cells, first_ms)], site=tunnel.Site(recipes, **site))


class Host:
    """One published site, put together from the agent's own parts."""

    def __init__(self, rig, **settings):
        self.rig, self.shelf = rig, Shelf(rig.folder)
        self.service = rig.service(**settings)
        self.disk = SiteFolder(rig.folder, self.service.name)
        self.site = Site(self.disk, self.shelf)
        instance = {"service_id": self.service.name}
        self.guest = driver.SiteDriver(Options(state=rig.folder)).start(instance)
        rig.callback(self.guest.stop)
        rig.control.attach_ring(self.service.name, self.guest.ring().fd)
        eventually(lambda: self.usage()["guest_seen"], "the guest")

    def usage(self):
        return self.rig.control.usage(self.service.name)

    def build(self, files, schedules, origins=()):
        order = self.shelf.order(files, schedules, origins)
        settle(self.site, order, used=self.disk.tags())
        assert self.site.failure is None
        return order

    def switch(self, order):
        self.rig.control.set_schedules(self.service.name, order.database, order.tag)

    def publish(self, *given):
        self.switch(order := self.build(*given))
        return order

    def bundle(self, target, *fields, recipe="scan\n", **asked):
        trace = self.rig.control.crawl(
            self.service.name, request(target, *fields, **asked), sample=True, recipe=recipe
        )
        return read_bundle(bytes.fromhex(trace["head"]))

    def processes(self):
        return {name: pid for pid, name in descendants(self.guest._process.pid).items()}


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path) as rig:
        yield rig


@pytest.fixture
def host(rig):
    return Host(rig)


def test_it_answers_as_the_schedules_predict(rig, host):
    host.publish(FILES, pages("about", "bare", first_ms=150))
    tree = Tree({name: len(body) for name, body in FILES.items()}, lambda name, *_: FILES[name])
    predicted = FileSite(tree, ())
    predicted.clean_names = {"about": "about.html", "bare": "bare.html"}
    folders = ["both", "old", "bare", "café", ".well-known"]
    others = ["", "a", "about", "nothing", "a b.txt", normalize("NFD", "café.html"), "a.html/b"]
    targets = [target_of(name) + end for name in [*NAMES, *folders, *others] for end in ("", "/")]
    targets += ["/a.html?x=1", "/both/../a.html", "/manifest", "/%0d%0aX:%20y", "/" + "x" * 300]
    with ThreadPoolExecutor(16) as pool:
        answers = pool.map(rig.connect(host.service).fetch, targets)
    for target, answer in zip(targets, answers, strict=True):
        expected = predicted._fetch(target)
        assert (answer.status, answer.getheader("Location", "")) == (
            expected.status,
            expected.location,
        ), target
        if expected.status != 301:
            assert answer.body == (expected.body if expected.ok else FILES["404.html"]), target


def test_types_ranges_and_conditions(rig, host):
    types = {
        "a.wasm": "application/wasm",
        "a.mjs": "text/javascript",
        "a.WOFF2": "font/woff2",
        "a.m3u8": "application/vnd.apple.mpegurl",
        "a.mpd": "application/dash+xml",
        "a.m4s": "video/mp4",
        "a.svg": "image/svg+xml",
        "a.txt": "text/plain; charset=utf-8",
        "a.html": "text/html",
        "a": "application/octet-stream",
    }
    files = dict.fromkeys(types, b"0123456789")
    host.publish(files, pages("a.html", first_ms=150))
    fetch = rig.connect(host.service).fetch
    assert {name: fetch(f"/{name}").getheader("Content-Type") for name in types} == types
    other = Host(rig)
    other.publish(files, pages(first_ms=150))
    tag = rig.connect(other.service).fetch("/a").getheader("ETag")
    for target in ("/a", "/a.html"):
        part = fetch(target, headers={"Range": "bytes=2-4", "If-Range": tag})
        assert (part.status, part.body, part.getheader("Last-Modified")) == (206, b"234", None)
        assert fetch(target, headers={"If-None-Match": tag}).status == 304
        assert fetch(target, "HEAD").getheader("Content-Length") == "10"
    assert [fetch("/a", "POST", b"x").status, fetch("/none").status] == [405, 404]
    host.publish(files | {"a": b"9876543210"}, pages(first_ms=150))
    assert fetch("/a", headers={"If-None-Match": tag}).status == 200


def test_a_bundle_is_joined_from_what_was_packed_ahead(host):
    page = b'<link rel=preconnect href="https://x.example"><img src="https://own.example/d/i.png">'
    page += b"<script src=s.js></script><img src=gone.png>" + b"<p>text" * 99
    files = {
        "d/index.html": page,
        "d/i.png": b"png",
        "d/s.js": b"let a;" * 99,
        "404.html": b"<p>No",
    }
    order = host.publish(files, pages(), ("https://own.example",))
    # Only the packed forms now have the right bytes, so a guest that packed anew would show it.
    for name in ("d/index.html", "d/s.js", "404.html"):
        (host.disk.releases / order.tag / "files" / name).write_bytes(b"?" * len(files[name]))
    bundle = host.bundle("/d?x=1")
    assert [(part.target, part.status) for part in bundle.chain] == [
        ("/d?x=1", 301),
        ("/d/?x=1", 200),
    ]
    assert b'src="/d/i.png"' in bundle.page.body
    assert b"preconnect" not in bundle.page.body
    bodies = {target: part.body for target, part in bundle.resources.items()}
    assert bodies == {"/d/i.png": b"png", "/d/s.js": files["d/s.js"], "/d/gone.png": b""}
    assert host.bundle("/d/", recipe="").resources == {}
    assert host.bundle("/d/index.html", view="file").page.body == page
    missing = host.bundle("/no/such").page
    assert (missing.status, missing.body) == (404, b"<p>No")


def test_only_what_has_changed_is_packed_again(host, monkeypatch):
    packed, pack = [], packer.Packer.pack

    def noting(self, blobs, files):
        packed.extend(file.path for file in files)
        return pack(self, blobs, files)

    def build(*given):
        packed.clear()
        host.site = Site(host.disk, host.shelf)
        host.build(*given)
        return sorted(packed)

    monkeypatch.setattr(packer.Packer, "pack", noting)
    files = {"a.html": b"a", "b.html": b"b", "c.js": b"c", "d.png": b"d"}
    assert build(files, pages()) == ["a.html", "b.html", "c.js"]
    assert build(files | {"b.html": b"B"}, pages(cells=21)) == ["b.html"]
    assert build(files, pages(allowed=["https://cdn.example"])) == ["a.html", "b.html"]
    for each in host.disk.packed.iterdir():
        each.write_bytes(each.read_bytes()[:-1])
    assert build(files, pages()) == ["a.html", "b.html", "c.js"]


def test_a_page_names_its_own_releases_shell_from_the_first_request(host):
    recipe, seen = "shell /s.css\nscan\n", []
    for style, text in [(b"a{}", b"1"), (b"b{}", b"2"), (b"b{}", b"3"), (b"a{}", b"1")]:
        host.publish({"index.html": text, "s.css": style}, pages())
        page, shell = host.bundle("/", recipe=recipe), host.bundle("/", view="shell", recipe=recipe)
        assert (page.page.body, shell.resources["/s.css"].body) == (text, style)
        assert page.digest == shell.digest
        seen.append(divmod(page.digest, 1 << 32))
    releases, shells = zip(*seen, strict=True)
    assert [releases.index(each) for each in releases] == [0, 1, 2, 0]
    assert [shells.index(each) for each in shells] == [0, 1, 1, 0]


@pytest.mark.parametrize("target", ["/page.html", "/plain.bin"])
def test_a_request_in_flight_gets_the_release_that_it_drew(rig, host, target):
    """The guest stands still across the switch, and the two releases have equal schedules."""
    schedules = pages("page.html", first_ms=2000, default_recipe=None)
    old, new = (
        host.build(dict.fromkeys(["page.html", "plain.bin"], b), schedules)
        for b in (b"old", b"new")
    )
    host.switch(old)
    client, gpace = rig.connect(host.service), host.processes()["gpace"]
    os.kill(gpace, signal.SIGSTOP)
    with ThreadPoolExecutor() as pool:
        early = pool.submit(client.fetch, target)
        eventually(lambda: host.usage()["counters"]["exchanges"], "the exchange")
        host.switch(new)
        os.kill(gpace, signal.SIGCONT)
        late = client.fetch(target, headers={"Evenwire-Release": old.tag})
    assert (early.result().body, late.body) == (b"old", b"new")


def test_twenty_switches_under_load_fail_no_request(rig, host):
    """A release's file fits no earlier release's schedule, and the last ten are rollbacks."""
    bodies = [random.Random(at).randbytes(3000 + 5000 * at) for at in range(10)]
    orders = [
        host.build(
            {"a.html": body, "b.bin": body},
            pages("a.html", cells=4 + len(body) // tunnel.ROOM, default_recipe=None),
        )
        for body in bodies
    ]
    host.switch(orders[0])
    client, seen, running = rig.connect(host.service), [], True

    def read(target):
        while running:
            seen.append(client.fetch(target).body)

    with ThreadPoolExecutor(8) as pool:
        readers = [pool.submit(read, target) for target in ["/a.html", "/b.bin"] * 4]
        try:
            for at in [*range(10), *reversed(range(10))]:
                host.switch(orders[at])
                before = len(seen)
                eventually(lambda: bodies[at] in seen[before:], "the release")  # noqa: B023
        finally:
            running = False
    assert [reader.result() for reader in readers] == [None] * 8
    assert set(seen) == set(bodies)


def test_the_server_is_confined(rig, host):
    host.publish(FILES, pages())
    for name in ("nginx", "gpace"):
        process = Path(f"/proc/{host.processes()[name]}")
        status = dict(
            line.split(":\t", 1)
            for line in (process / "status").read_text().splitlines()
            if ":\t" in line
        )
        assert (int(status["CapEff"], 16), status["NoNewPrivs"]) == (0, "1")
        assert [
            line.split(":")[0].strip()
            for line in (process / "net/dev").read_text().splitlines()[2:]
        ] == ["lo"]
        mounts = [line.split() for line in (process / "mounts").read_text().splitlines()]
        assert {place for _, place, _, how, *_ in mounts if how.startswith("rw")} == {
            "/run",
            "/dev/null",
        }
        seen = {each.name for each in (process / "root").iterdir()}
        assert seen <= {"usr", "bin", "sbin", "lib", "lib64", "etc", "dev", "run", "gpace", "site"}
    nested = subprocess.run(sandbox.command(["unshare", "--user", "true"], {}), capture_output=True)
    assert b"unshare failed" in nested.stderr


@pytest.mark.parametrize("name", ["nginx", "gpace", "bwrap"])
def test_the_guest_ends_whole_with_any_of_its_programs(host, name):
    processes = host.processes() | {"bwrap": host.guest._process.pid}
    os.kill(processes[name], signal.SIGKILL)
    eventually(lambda: not any(map(alive, processes.values())), "its end")
    assert not host.guest.running()


def test_the_server_owes_an_answer_only_while_it_stands_still(host):
    silent_s, nginx = host.guest.server_silent_s, host.processes()["nginx"]
    silent_s()
    eventually(lambda: silent_s() == 0, "an answer")
    os.kill(nginx, signal.SIGSTOP)
    eventually(lambda: silent_s() > 0.3, "the silence")
    os.kill(nginx, signal.SIGCONT)
    eventually(lambda: silent_s() == 0, "a late answer")


def test_a_host_that_cannot_confine_it_offers_nothing_and_says_why(tmp_path):
    assert preflight.check().status == "ok"
    script = f"""
import pathlib
from evenwire_host.core.options import Options
from evenwire_host.guests.sites import driver
from evenwire_host.preflight import sites
pathlib.Path("/proc/sys/user/max_user_namespaces").write_text("0")
print(driver.if_able(Options(state=pathlib.Path({str(tmp_path)!r}))), sites.check())
"""
    said = programs.run(["unshare", "--map-root-user", sys.executable, "-c", script]).decode()
    assert said.startswith("[] Finding(name='sites', status='warning'")
    assert "bwrap: " in said


def test_an_agent_that_is_not_root_can_confine_it_even_with_the_units_capability():
    script = "from evenwire_host.preflight import sites; print(sites.check().status)"
    user = ["unshare", "--map-user=1000", "--map-group=1000", "--keep-caps"]
    assert programs.run([*user, sys.executable, "-c", script]) == b"ok\n"
