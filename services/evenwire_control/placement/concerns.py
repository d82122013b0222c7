"""Why a host needs an operator's attention, and what to do about it."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Literal

from sqlalchemy import ColumnElement, func, select
from sqlalchemy.orm import joinedload

from evenwire_control.billing.models import Reading
from evenwire_control.core import clock
from evenwire_control.core.fields import Open
from evenwire_control.core.scope import Scope
from evenwire_control.fleet.models import OFFLINE_GRACE, Host
from evenwire_control.placement.models import FAILING, WITH_GUEST, Replica

_LEDGER_HOURS = 24
_USAGE_OVERDUE = timedelta(hours=3)

Kind = Literal[
    "lost",
    "offline",
    "unheard",
    "error",
    "failing",
    "lapsed",
    "late",
    "usage-overdue",
    "strays",
    "lagging",
    "cordoned",
]


class Concern(Open):
    kind: Kind
    grave: bool
    """Readers may be going unserved, or a promise to a tenant is broken."""
    cause: str
    advice: str


class HostConcerns(Open):
    host_id: str
    host_name: str
    concerns: list[Concern]
    """The gravest first. It is empty if nothing is known to be wrong."""


def page(scope: Scope, host_id: str | None, after: str, limit: int) -> list[HostConcerns]:
    """Return each host's concerns, or one host's, by rising ID."""
    query = scope.select(Host, id=host_id).where(Host.id > after).order_by(Host.id).limit(limit)
    hosts = scope.db.scalars(query.options(joinedload(Host.process))).all()
    ids = [host.id for host in hosts]
    failing, lapsed = (_guests(scope, ids, each) for each in (FAILING, Replica.lapses.is_not(None)))
    late = _late_batches(scope, ids)
    return [
        HostConcerns(
            host_id=host.id,
            host_name=host.name,
            concerns=sorted(
                [
                    *_of_contact(host),
                    *_of_work(host, failing.get(host.id, 0), lapsed.get(host.id, 0)),
                    *_of_timing(host, late.get(host.id, 0)),
                    *_of_upkeep(host),
                ],
                key=lambda concern: not concern.grave,
            ),
        )
        for host in hosts
    ]


def _guests(
    scope: Scope, host_ids: Sequence[str], at_fault: ColumnElement[bool]
) -> Mapping[str, int]:
    query = select(Replica.host_id, func.count()).group_by(Replica.host_id)
    query = query.where(Replica.host_id.in_(host_ids), Replica.duty.in_(WITH_GUEST), at_fault)
    return dict(scope.db.execute(query).all())


def _late_batches(scope: Scope, host_ids: Sequence[str]) -> Mapping[str, int]:
    since = clock.hour_of(clock.now()) - timedelta(hours=_LEDGER_HOURS - 1)
    # PostgreSQL's integer is too small for a counter, and a float holds any that is real.
    query = select(Reading.host_id, func.sum(Reading.counters["late_batches"].as_float()))
    query = query.where(Reading.host_id.in_(host_ids), Reading.hour >= since)
    totals = scope.db.execute(query.group_by(Reading.host_id))
    return {host_id: int(total or 0) for host_id, total in totals}


def _of_contact(host: Host) -> Iterator[Concern]:
    heard = f"It was last heard from at {host.seen_at:%F %T} UTC"
    check = "Check the machine and its agent's log. If it will not return soon, drain it."
    if host.lost_at:
        fate = "Its guests with no disk are replaced where there is room, and the others wait."
        yield _grave("lost", f"{heard}, and counts as lost. {fate}", check)
    elif not host.online:
        hung = host.silent_after is not None and host.stream_id is not None
        how = "it may be hung" if hung else "it is not connected"
        yield _grave("offline", f"{heard}, and {how}. No change reaches it.", check)
    elif host.silent_after is None and host.seen_at <= clock.now() - OFFLINE_GRACE:
        cause = f"{heard}. Its agent is too old to send heartbeats, so it may be idle or hung."
        yield _mild("unheard", cause, "Check the machine, and upgrade its agent.")


def _of_work(host: Host, failing: int, lapsed: int) -> Iterator[Concern]:
    if host.error:
        yield _grave("error", f"Its agent reports: {host.error}", "Read its agent's log.")
    if failing:
        advice = "See each one's error. If the host is the cause, drain it."
        yield _grave("failing", f"It has {_some(failing, 'failing guest')}.", advice)
    if lapsed:
        cause = f"A timing defence is not holding for {_some(lapsed, 'guest')} on it."
        yield _grave("lapsed", cause, "Find what else runs on its guests' cores, or drain it.")


def _of_timing(host: Host, late: int) -> Iterator[Concern]:
    if not late:
        return
    batches = _some(late, "late batch", "late batches")
    cause = (
        f"It had {batches} in the last {_LEDGER_HOURS} hours. "
        "A late batch is outside the guarantee."
    )
    if host.grade == "masked":
        advice = "Drain it, and find what else runs on HyPace's core."
        yield _grave("late", f"{cause} Its grade, masked, promises none.", advice)
    else:
        advice = "Give HyPace a core of its own, on a machine that is not shared."
        yield _mild("late", cause, advice)


def _of_upkeep(host: Host) -> Iterator[Concern]:
    if host.online and host.usage_complete_before < clock.now() - _USAGE_OVERDUE:
        cause = f"It has not reported all its usage since {host.usage_complete_before:%F %R} UTC."
        yield _mild("usage-overdue", cause, "Check its clock, and read its agent's log.")
    if host.strays:
        cause = f"It runs {_some(len(host.strays), 'guest')} that the database does not know."
        yield _mild("strays", cause, "Save what you need of each, and then remove it.")
    if host.online and host.generation_lag > 0:
        cause = f"It has yet to put {_some(host.generation_lag, 'change')} in force."
        yield _mild("lagging", cause, "If this lasts over a minute, read its agent's log.")
    if host.cordoned:
        yield _mild("cordoned", "It takes no new instances.", "Uncordon it when it is ready.")


def _grave(kind: Kind, cause: str, advice: str) -> Concern:
    return Concern(kind=kind, grave=True, cause=cause, advice=advice)


def _mild(kind: Kind, cause: str, advice: str) -> Concern:
    return Concern(kind=kind, grave=False, cause=cause, advice=advice)


def _some(count: int, one: str, many: str = "") -> str:
    return f"1 {one}" if count == 1 else f"{count:,} {many or one + 's'}"
