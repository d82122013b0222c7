"""A release on a host's disk is whole or absent, and costs only what has changed."""

import errno
import os
import threading
from itertools import count
from pathlib import Path

import pytest

from evenwire_host.control_link.fetcher import Fetcher
from evenwire_host.control_link.releases import KEPT_S, Releases, Site
from evenwire_host.control_link.uplink import UnavailableError
from evenwire_host.core import storage
from evenwire_host.core.faults import Faults
from evenwire_host.guests.sites import building, folder
from evenwire_host.guests.sites.folder import SiteFolder
from evenwire_host.shaping.databases import Databases
from evenwire_host.shaping.keys import KeyStore
from tests.host.shaping.test_keys import held, issue, page, revoke
from tests.support.shelf import Shelf, settle, sha256
from tests.tunnel.rig import database, schedule

DATABASE = database([schedule(1)])
OLD = {"index.html": b"old", "a/b.txt": b"same", "copy.txt": b"same", "a/.x.partial": b""}
NEW = OLD | {"index.html": b"new", "c/d/e": b"more"}


@pytest.fixture(autouse=True)
def no_syncs(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def shelf(tmp_path):
    return Shelf(tmp_path)


@pytest.fixture
def disk(tmp_path):
    return SiteFolder(tmp_path, "svc")


def served(disk, order):
    root = disk.releases / order.tag / "files"
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}


def test_only_what_is_lacking_is_fetched_even_after_a_restart(tmp_path, shelf, disk):
    old, new = shelf.order(OLD, DATABASE), shelf.order(NEW, DATABASE)
    settle(Site(disk, shelf), old)
    assert sorted(shelf.sent) == [b"", b"old", b"same"]
    with storage.claim(tmp_path):
        settle(site := Site(disk, shelf), new, used=[old.tag])
    assert sorted(shelf.sent[3:]) == [b"more", b"new"]
    assert (site.ready, served(disk, old), served(disk, new)) == (new.tag, OLD, NEW)


def test_a_release_goes_some_time_after_its_last_use_and_a_site_with_its_service(shelf, disk):
    old, new, site = shelf.order(OLD, DATABASE), shelf.order(NEW, DATABASE), Site(disk, shelf)
    settle(site, old)
    settle(site, new, used=[old.tag])
    settle(site, new, used=[old.tag], now=100)
    settle(site, new, now=200)
    settle(site, new, now=199 + KEPT_S)
    assert disk.tags() == {old.tag, new.tag}
    settle(site, new, now=200 + KEPT_S)
    assert disk.tags() == {new.tag}
    stored = {each.name for each in disk.blobs.iterdir()}
    assert stored == {new.release["manifest"], *map(sha256, NEW.values())}
    settle(site, None, used=[new.tag], now=1000)
    assert served(disk, new) == NEW
    settle(site, None, now=1001)
    assert (site.gone, disk.path.exists()) == (True, False)


class Killed(BaseException):
    pass


def test_a_kill_before_any_change_to_the_disk_leaves_whole_releases(tmp_path, shelf, monkeypatch):
    old, new = shelf.order(OLD, DATABASE), shelf.order(NEW, DATABASE)

    def dying(change, calls, last):
        def changed(*given, **named):
            if next(calls) >= last:
                raise Killed
            return change(*given, **named)

        return changed

    for last in count():
        disk, calls = SiteFolder(tmp_path, f"svc{last}"), count()
        settle(site := Site(disk, shelf), old)
        with monkeypatch.context() as patch:
            for name in ("replace", "rename", "link", "unlink", "rmdir", "utime", "fsync"):
                patch.setattr(os, name, dying(getattr(os, name), calls, last))
            try:
                settle(site, new)
                settle(site, new, now=KEPT_S)
                break
            except Killed:
                pass
        assert disk.tags()
        for order, files in ((old, OLD), (new, NEW)):
            assert order.tag not in disk.tags() or served(disk, order) == files
        settle(site := Site(disk, shelf), new)
        settle(site, new, now=KEPT_S)
        assert [each.name for each in disk.releases.iterdir()] == [new.tag]
        assert (served(disk, new), len([*disk.blobs.iterdir()])) == (NEW, 5)
    assert last > 30


def test_a_file_that_a_power_cut_left_wrong_is_fetched_again(shelf, disk):
    disk.make()
    (disk.blobs / sha256(b"old")).write_bytes(bytes(3))
    (disk.blobs / sha256(b"same")).write_bytes(b"same")
    settle(Site(disk, shelf), order := shelf.order(OLD, DATABASE))
    assert (sorted(shelf.sent), served(disk, order)) == ([b"", b"old"], OLD)


@pytest.mark.parametrize("name", ["files/index.html", "manifest"])
def test_the_next_agent_mends_a_damaged_release(shelf, disk, name):
    settle(Site(disk, shelf), order := shelf.order(OLD, DATABASE))
    (disk.releases / order.tag / name).write_bytes(b"odd")
    settle(Site(disk, shelf), order)
    assert served(disk, order) == OLD
    assert (
        sha256((disk.releases / order.tag / "manifest").read_bytes()) == order.release["manifest"]
    )


@pytest.mark.parametrize("wrong", [b"wen", b"ne", b"newer"])
@pytest.mark.parametrize("of_manifest", [False, True])
def test_other_bytes_make_no_release(shelf, disk, wrong, of_manifest):
    order, site = shelf.order(NEW, DATABASE), Site(disk, shelf)
    name = order.release["manifest"] if of_manifest else sha256(b"new")
    right, shelf.blobs[name] = shelf.blobs[name], wrong
    settle(site, order)
    assert (site.ready, disk.tags(), (disk.blobs / name).exists()) == (None, set(), False)
    assert "A downloaded file" in str(site.failure[1].error)
    shelf.blobs[name] = right
    settle(site, order)
    assert (site.ready, site.failure) == (order.tag, None)


def test_a_path_out_of_the_folder_is_refused_before_any_file_is_fetched(shelf, disk):
    settle(site := Site(disk, shelf), shelf.order({"../../../../out": b"x"}, DATABASE))
    assert "line 1 of the release's manifest" in str(site.failure[1].error)
    assert (shelf.sent, disk.tags()) == ([], set())


def test_a_large_file_resumes_after_a_restart(shelf, disk, monkeypatch):
    files = {"film": bytes(range(256)) * (9 << 12)}
    order, stream = shelf.order(files, DATABASE), shelf.stream

    def breaking(*given, **named):
        for number, chunk in enumerate(stream(*given, **named)):
            if number == 3:
                raise UnavailableError("The connection broke.")
            yield chunk

    with monkeypatch.context() as patch:
        patch.setattr(shelf, "stream", breaking)
        settle(Site(disk, shelf), order)
    settle(Site(disk, shelf), order)
    assert (shelf.starts, served(disk, order)) == ([0, 3 << 20], files)


def test_a_release_that_would_fill_the_disk_is_not_fetched(shelf, disk, monkeypatch):
    monkeypatch.setattr(folder, "spare_bytes", lambda _: 5000)
    settle(site := Site(disk, shelf), shelf.order(OLD, DATABASE))
    cause = "The host cannot store the release: No space left on device."
    assert (str(site.failure[1].error), shelf.sent) == (cause, [])


def test_a_file_may_have_more_copies_than_it_can_have_links(shelf, disk, monkeypatch):
    def link(source, place, link=os.link):
        if Path(source).stat().st_nlink == 3:
            raise OSError(errno.EMLINK, "Too many links")
        link(source, place)

    monkeypatch.setattr(os, "link", link)
    files = {str(number): b"same" for number in range(10)}
    settle(Site(disk, shelf), order := shelf.order(files, DATABASE))
    assert served(disk, order) == files


def test_a_small_release_does_not_wait_for_a_large_one(tmp_path, shelf, monkeypatch):
    monkeypatch.setattr(building, "_STEP_FILES", 2)
    large = shelf.order({str(number): b"%d" % number for number in range(100)}, DATABASE)
    small = shelf.order(OLD, DATABASE)

    def stop():
        raise Killed

    keeping = Releases(tmp_path, shelf, stop)
    keeping.want({"large": large, "small": small})
    with pytest.raises(Killed):
        keeping.run(lambda _: ())
    assert keeping.is_ready("small", small.tag)
    assert len(shelf.sent) < 20


def test_a_stalled_download_holds_its_service_and_no_revocation(tmp_path, shelf, monkeypatch):
    began, over, stream = threading.Event(), threading.Event(), shelf.stream
    shelf.stream = lambda *a, **k: (began.set(), over.wait(20), stream(*a, **k))[-1]
    pages = {0: page(1, issue(1), issue(2)), 1: page(2, revoke(1))}
    shelf.key_changes, shelf.tell_keys = lambda _, since: pages[since], None
    databases, key_store, checksum = Databases(tmp_path), KeyStore(tmp_path), DATABASE[-32:].hex()
    databases.path(checksum).write_bytes(DATABASE)
    fetcher = Fetcher(tmp_path, shelf, Faults(), databases, key_store, lambda: None)
    fetcher.downloads.ready = frozenset([checksum])
    service = {"id": "svc", "schedules": checksum, "release": shelf.order(OLD, DATABASE).release}

    def follow(revision):
        state = {"generation": revision, "instances": [], "remove": [], "crawls": []}
        fetcher._step(state | {"services": [service | {"keys_revision": revision}]})
        fetcher.publish()
        return held(key_store), fetcher.workload.held

    assert follow(1) == ([1, 2], ["svc"])
    _, site = fetcher.releases._next()
    working = threading.Thread(target=settle, args=(site, site.order))
    working.start()
    assert began.wait(20)
    assert follow(2) == ([2], ["svc"])
    over.set()
    working.join()
    assert follow(2) == ([2], [])
