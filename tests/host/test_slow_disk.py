"""A disk that stalls neither ends the agent nor holds up a revocation."""

import os
import threading
from types import SimpleNamespace

import pytest

from evenwire_host import disks
from evenwire_host.databases import Databases
from evenwire_host.fetcher import Fetcher
from evenwire_host.keys import Keyring
from evenwire_host.problems import Problems
from tests.host.test_keys import held, issue, page, revoke, update
from tests.host.test_watchdog import Dog


def test_a_stalled_folder_does_not_end_the_agent(tmp_path, monkeypatch):
    dog, seen, statvfs = Dog(), [], os.statvfs
    monkeypatch.setattr(os, "statvfs", lambda path: seen.append(dog.after(60)) or statvfs(path))
    options = SimpleNamespace(state=tmp_path, hypervisor="qemu", machine_dir=tmp_path)
    with dog.watching():
        disks.check(options, Problems())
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
    keyring = Keyring(tmp_path)
    fetcher = Fetcher(tmp_path, uplink, Problems(), Databases(tmp_path), keyring, lambda: None)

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
    assert (held(keyring), fetcher.plan.generation) == ([3], 1)
    over.set()
    saving.join()
    # The file that has just been synced still holds key 2.
    assert (held(Keyring(tmp_path)), fetcher.plan.generation) == ([3], 2)
    fetcher.publish()
    assert (held(Keyring(tmp_path)), fetcher.plan.generation) == ([3], 3)
    assert list((tmp_path / "revoked").iterdir()) == []


@pytest.mark.parametrize(("full", "left"), [(False, [2]), (True, [])])
def test_a_restart_before_the_save_revives_no_key(tmp_path, full, left):
    keyring = Keyring(tmp_path)
    update(keyring, {0: page(1, issue(1), issue(2))})
    keyring.save()
    note = tmp_path / "revoked" / "svc"
    if full:
        note.symlink_to("/dev/full")
    update(keyring, {1: page(2, revoke(1))})
    if full:
        note.unlink()
    assert (held(keyring), held(Keyring(tmp_path))) == ([2], left)
