"""The lease that picks the one process that sweeps."""

from datetime import timedelta

from evenwire_control.core import clock
from evenwire_control.core.config import Config
from evenwire_control.core.plane import ControlPlane
from evenwire_control.worker.upkeep import Lease


def test_one_process_holds_the_lease_until_it_stops_renewing(postgres, tmp_path, monkeypatch):
    plane = ControlPlane(Config(state=tmp_path, database_url=postgres.new_database(), sweep_s=5))
    plane.prepare()
    start, first, second = clock.now(), Lease(plane), Lease(plane)

    def holders(seconds, *renewing):
        monkeypatch.setattr(clock, "now", lambda: start + timedelta(seconds=seconds))
        for lease in renewing:
            lease.renew()
        return [first.held, second.held]

    assert holders(1) == [False, False]
    assert holders(5, first, second) == [True, False]
    assert holders(10, second, first) == [True, False]
    assert holders(24, second) == [True, False]
    assert holders(26) == [False, False]
    assert holders(27, second, first) == [False, True]
