"""The spool: what it reports adds up to what the meters counted, whatever goes wrong."""

import shutil
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenwire_host.control_link.uplink import UnavailableError
from evenwire_host.shaping.usage import Spool, hour_of

HOUR = 3600
TEN = datetime(2026, 1, 5, 10, tzinfo=UTC).timestamp()


class Clock:
    def __init__(self):
        self.now = TEN

    def __call__(self):
        return self.now


class Reports:
    """Keeps the highest value of each record, as the host protocol says."""

    def __init__(self):
        self.highest = {}
        self.complete_before = hour_of(TEN)
        self.sizes = []

    def __call__(self, records, complete_before):
        self.sizes.append(len(records))
        for record in records:
            key = record["service_id"], record["meter"], record["hour"]
            self.highest[key] = max(self.highest.get(key, 0), record["counters"]["exchanges"])
        self.complete_before = complete_before or self.complete_before

    def by_hour(self):
        totals = Counter()
        for (_, _, hour), exchanges in self.highest.items():
            totals[hour[11:13]] += exchanges
        return totals


def read(spool, total, meter="m1", service="svc", last=False):
    spool.read_meter(service, lambda _: {"meter": meter, "counters": {"exchanges": total}}, last)


def outage(records, complete_before):
    raise UnavailableError


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def spool(tmp_path, clock):
    return Spool(tmp_path, clock)


@pytest.fixture
def reports():
    return Reports()


def test_a_meter_is_split_at_the_hour(spool, clock, reports):
    read(spool, 3)
    read(spool, 5)
    clock.now += HOUR
    read(spool, 12)
    spool.send(reports)
    assert reports.by_hour() == {"10": 5, "11": 7}


def test_a_new_meter_starts_from_zero(spool, reports):
    read(spool, 5, meter="before")
    read(spool, 2, meter="after")
    spool.send(reports)
    assert reports.by_hour() == {"10": 7}


def test_an_idle_meter_costs_no_report_and_no_write(spool, reports, tmp_path):
    read(spool, 0)
    spool.save()
    spool.send(reports)
    assert (reports.sizes, list(tmp_path.glob("usage/*"))) == ([], [])


def test_usage_outlasts_an_outage_and_a_restart(spool, clock, reports, tmp_path):
    read(spool, 4)
    spool.save()
    with pytest.raises(UnavailableError):
        spool.send(outage)
    restarted = Spool(tmp_path, clock)
    read(restarted, 1, meter="m2")
    restarted.save()
    clock.now += 2 * HOUR
    restarted.resend_from(reports.complete_before)
    restarted.send(reports)
    assert reports.by_hour() == {"10": 5}
    assert reports.complete_before == hour_of(clock.now)


def test_no_hour_is_declared_complete_before_the_backlog_is_known(spool, clock, reports):
    spool.resend_from(reports.complete_before)
    spool.connection_lost()
    clock.now += HOUR
    spool.send(reports)
    assert reports.complete_before == hour_of(TEN)


def test_hours_that_a_restore_lost_are_sent_again(spool, clock, reports):
    for total in (1, 3, 6):
        read(spool, total)
        spool.save()
        clock.now += HOUR
    spool.resend_from(reports.complete_before)
    spool.send(reports)
    restored = Reports()
    spool.resend_from(hour_of(TEN + HOUR))
    spool.send(restored)
    assert restored.by_hour() == {"11": 2, "12": 3}
    assert restored.complete_before == hour_of(clock.now)


def test_what_the_disk_refuses_is_sent_from_memory_and_saved_later(spool, clock, reports, tmp_path):
    shutil.rmtree(tmp_path / "usage")
    read(spool, 9)
    with pytest.raises(FileNotFoundError):
        spool.save()
    clock.now += HOUR
    spool.send(reports)
    (tmp_path / "usage").mkdir()
    spool.save()
    assert reports.by_hour() == {"10": 9}
    assert [path.stem for path in tmp_path.glob("usage/*")] == [hour_of(TEN)]


def test_a_report_holds_at_most_a_thousand_records(spool, reports):
    for service in range(2300):
        read(spool, 1, service=f"svc{service}")
    spool.send(reports)
    assert reports.sizes == [1000, 1000, 300]


def test_old_hours_go_only_after_they_are_sent(spool, clock, reports, tmp_path):
    read(spool, 2)
    spool.save()
    clock.now += 40 * 24 * HOUR
    spool.save()
    spool.resend_from(reports.complete_before)
    with pytest.raises(UnavailableError):
        spool.send(outage)
    spool.send(reports)
    assert (reports.by_hour(), list(tmp_path.glob("usage/*"))) == ({"10": 2}, [])


EVENTS = ["traffic", "hour", "save", "send", "lost answer", "new meter", "agent restart"]


@settings(max_examples=60, deadline=None)
@given(events=st.lists(st.sampled_from(EVENTS), max_size=40))
def test_usage_counts_exactly_once_in_any_order_of_events(tmp_path_factory, events):
    folder, clock, reports = tmp_path_factory.mktemp("spool"), Clock(), Reports()
    spool, meter, on_meter = Spool(folder, clock), 0, 0

    def lose_answer(*report):
        reports(*report)
        raise UnavailableError

    for event in events:
        if event == "traffic":
            on_meter += 1
            read(spool, on_meter, meter=f"m{meter}")
        elif event == "hour":
            clock.now += HOUR
        elif event == "save":
            spool.save()
        elif event in ("send", "lost answer"):
            spool.resend_from(reports.complete_before)
            with suppress(UnavailableError):
                spool.send(reports if event == "send" else lose_answer)
        else:
            meter, on_meter = meter + 1, 0
            if event == "agent restart":
                spool.save()
                spool = Spool(folder, clock)
    spool.resend_from(reports.complete_before)
    spool.send(reports)
    assert reports.by_hour().total() == events.count("traffic")
