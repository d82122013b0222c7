"""The watchdog, ticked by hand."""

import socket

import pytest

from evenwire_host.core import watchdog
from evenwire_host.core.faults import Faults
from evenwire_host.core.waiting import Bell


class Dog(watchdog.Watchdog):
    def __init__(self):
        self.exits = []
        super().__init__(self.exits.append)

    def after(self, seconds):
        for _ in range(seconds):
            self.tick()
        return self.all_progressing(), self.exits


@pytest.fixture
def dog():
    return Dog()


def test_a_thread_that_makes_no_progress_stops_the_heartbeat_and_then_the_agent(dog, caplog):
    with dog.watching():
        assert dog.after(7) == (True, [])
        assert dog.after(1) == (False, [])
        assert dog.after(14) == (False, [])
        assert dog.after(1) == (False, [1])
    assert "MainThread has been stuck for 23 seconds" in caplog.text
    assert "test_watchdog.py" in caplog.text


def test_each_wait_for_a_bell_counts_as_progress(dog):
    with dog.watching():
        for _ in range(5):
            assert dog.after(7) == (True, [])
            Bell().wait(0)


def test_a_wait_may_last_as_long_as_it_declares_and_no_longer(dog):
    with dog.watching():
        with watchdog.waiting(45):
            assert dog.after(52) == (True, [])
            assert dog.after(1) == (False, [])
        assert dog.after(7) == (True, [])
        assert dog.after(1) == (False, [])


def test_a_thread_that_has_ended_is_not_stuck(dog):
    with dog.watching():
        pass
    assert dog.after(60) == (True, [])


def test_systemd_hears_of_each_tick(dog, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("notify")
        dog.after(2)
        assert [manager.recv(100), manager.recv(100)] == [b"WATCHDOG=1"] * 2


def test_a_mended_fault_is_shown_only_for_its_time():
    faults = Faults()
    faults.note("Recent", "hung", seconds=600)
    faults.note("Old", "hung", seconds=0)
    assert faults.summary() == "Recent: hung"
