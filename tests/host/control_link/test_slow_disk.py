"""A disk that stalls neither ends the agent nor holds up a revocation."""

import os
import threading
from types import SimpleNamespace

import pytest

from evenwire_host.control_link.fetcher import Fetcher
from evenwire_host.core import full_disks
from evenwire_host.core.faults import Faults
from evenwire_host.shaping.databases import Databases
from evenwire_host.shaping.keys import KeyStore
from tests.host.core.test_watchdog import Dog
from tests.host.shaping.test_keys import held, issue, page, revoke, update


def test_a_stalled_folder_does_not_end_the_agent(tmp_path, monkeypatch):
    dog, seen, statvfs = Dog(), [], os.statvfs
    monkeypatch.setattr(os, "statvfs", lambda path: seen.append(dog.after(60)) or statvfs(path))
    options = SimpleNamespace(state=tmp_path, hypervisor="qemu", machine_dir=tmp_path)
    with dog.watching():
        full_disks.check(options, Faults())
    assert seen == [(True, [])] * 2


@pytest.fixture
def stall(monkeypatch):
    """Once this is called, each fsync waits until `over` is set."""
    began, over = threading.Event(), threading.Event()

    def start():
        monkeypatch.setattr(os, "fsync", lambda _: (began.set(), over.wait(20)))
        return began, over

    yield start
    over.set()


def test_revocations_take_effect_during_a_sync_and_are_confirmed_after_it(tmp_path, stall):
    pages = {0: page(1, *map(issue, (1, 2, 3))), 1: page(2, revoke(1)), 2: page(3, revoke(2))}
    uplink = SimpleNamespace(key_changes=lambda _, since: pages[since], tell_keys=None)
    key_store = KeyStore(tmp_path)
    fetcher = Fetcher(tmp_path, uplink, Faults(), Databases(tmp_path), key_store, lambda: None)

    def follow(revision):
        services = [{"id": "svc", "schedules": None, "keys_revision": revision}]
        nothing = {"instances": [], "remove": [], "crawls": []}
        fetcher._step({"generation": revision, "services": services} | nothing)

    follow(1)
    fetcher.publish()
    began, over = stall()
    follow(2)
    assert not began.is_set()
    saving = threading.Thread(target=fetcher.publish)
    saving.start()
    assert began.wait(20)
    follow(3)
    assert (held(key_store), fetcher.workload.generation) == ([3], 1)
    over.set()
    saving.join()
    # The file that has just been synced still holds key 2.
    assert (held(KeyStore(tmp_path)), fetcher.workload.generation) == ([3], 2)
    fetcher.publish()
    assert (held(KeyStore(tmp_path)), fetcher.workload.generation) == ([3], 3)
    assert list((tmp_path / "revoked").iterdir()) == []


@pytest.mark.parametrize(("full", "left"), [(False, [2]), (True, [])])
def test_a_restart_before_the_save_revives_no_key(tmp_path, full, left):
    key_store = KeyStore(tmp_path)
    update(key_store, {0: page(1, issue(1), issue(2))})
    key_store.save()
    note = tmp_path / "revoked" / "svc"
    if full:
        note.symlink_to("/dev/full")
    update(key_store, {1: page(2, revoke(1))})
    if full:
        note.unlink()
    assert (held(key_store), held(KeyStore(tmp_path))) == ([2], left)
