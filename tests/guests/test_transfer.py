"""A disk between two hosts' drivers: it arrives whole or not at all, and runs in one place."""

import random
import zlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from evenwire_host.core.errors import GuestError, HostError
from evenwire_host.guests.machines import transfer
from tests.guests.benches import Depot, bench, files, instance

PIECE = 4096
WRITTEN = random.Random(0).randbytes(2 * PIECE) + bytes(3 * PIECE) + b"the end"
LEAVING, ARRIVING = instance("a", send_disk="dsk_1"), instance("a", receive_disk="dsk_1")


@pytest.fixture
def depot(monkeypatch):
    monkeypatch.setattr(transfer, "PIECE_BYTES", PIECE)
    return Depot()


@pytest.fixture
def image(tmp_path):
    (tmp_path / "kernel").write_text("kernel")
    (tmp_path / "disk").write_text("fresh")
    return {"with-disk": tmp_path}


@pytest.fixture
def old(depot, image):
    with bench(depot, **image) as old:
        old.driver.start(instance("a"))
        old.disk().write_bytes(WRITTEN)
        yield old


@pytest.fixture
def new(depot, image):
    with bench(depot, **image) as new:
        yield new


def test_a_broken_transfer_goes_on_and_zeros_are_not_sent(depot, old, new):
    depot.cut_after = 2
    with pytest.raises(HostError, match="connection broke"):
        old.driver.send_disk(LEAVING, "dsk_1")
    with pytest.raises(GuestError, match="has not left"):
        new.driver.receive_disk(ARRIVING, "dsk_1")
    old.restart()
    old.driver.send_disk(LEAVING, "dsk_1")
    assert depot.puts == [0, 1, 2, 3]

    depot.cut_after = 2
    with pytest.raises(HostError, match="connection broke"):
        new.driver.receive_disk(ARRIVING, "dsk_1")
    with pytest.raises(GuestError, match="has not arrived"):
        new.driver.start(ARRIVING)
    assert files(new.machines) == []
    new.driver.receive_disk(ARRIVING, "dsk_1")
    new.driver.start(ARRIVING)
    domain = new.hypervisor.domains["evenwire-a"]
    assert (domain.disk.read_bytes(), domain.kernel.read_text()) == (WRITTEN, "kernel")
    assert old.disk().read_bytes() == WRITTEN


def test_an_arrival_replaces_an_earlier_stay_and_is_not_repeated(old, new):
    new.driver.start(instance("a"))
    old.driver.send_disk(LEAVING, "dsk_1")
    new.driver.receive_disk(ARRIVING, "dsk_1")
    assert (new.disk().read_bytes(), new.hypervisor.domains) == (WRITTEN, {})
    new.disk().write_text("written since")
    new.restart()
    new.driver.receive_disk(ARRIVING, "dsk_1")
    assert new.disk().read_text() == "written since"


def test_a_sent_disk_runs_again_only_after_a_reboot(old):
    old.driver.send_disk(LEAVING, "dsk_1")
    assert not old.hypervisor.domains
    old.restart()
    with pytest.raises(GuestError, match="sent to another host"):
        old.driver.start(instance("a"))
    old.driver.start(instance("a", reboots=1))
    assert old.hypervisor.domains["evenwire-a"].disk.read_bytes() == WRITTEN


def test_a_missing_disk_is_not_sent_blank(depot, old):
    old.disk().unlink()
    with pytest.raises(GuestError, match="disk is missing"):
        old.driver.send_disk(LEAVING, "dsk_1")
    assert depot.summary is None


@pytest.mark.parametrize("fault", ["swapped", "dropped", "resized", "oversized"])
def test_pieces_that_are_not_the_disk_leave_nothing(depot, old, new, fault):
    old.driver.send_disk(LEAVING, "dsk_1")
    if fault == "swapped":
        depot.pieces[2] = depot.pieces[1]
    elif fault == "dropped":
        depot.summary["pieces"] -= 1
    elif fault == "resized":
        depot.summary["sizes"]["disk"] += 1
    else:
        depot.pieces[1] = zlib.compress(bytes(1 << 24))
    with pytest.raises(GuestError, match="arrived damaged"):
        new.driver.receive_disk(ARRIVING, "dsk_1")
    assert files(new.machines) == []


@settings(
    max_examples=200,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.binary(max_size=30), st.booleans())
def test_no_other_piece_is_accepted(depot, old, new, content, compressed):
    old.driver.send_disk(LEAVING, "dsk_1")
    depot.pieces[1] = zlib.compress(content) if compressed else content
    with pytest.raises(GuestError, match="arrived damaged"):
        new.driver.receive_disk(ARRIVING, "dsk_1")
    assert files(new.machines) == []
