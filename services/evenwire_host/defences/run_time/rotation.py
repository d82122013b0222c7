"""Puts the guests that want a floor on the operator's cores, each of which has a hyturn.

A guest runs none of its own code before hyturn holds it. The kernel kills it when hyturn ends, and
hyturn ends with the agent, so none is left stopped, or running without turns.
"""

import itertools
import logging
import os
import threading
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from evenwire_host.core import cores
from evenwire_host.core.errors import HostError
from evenwire_host.core.options import Options
from evenwire_host.core.protocol import Instance, Lapse
from evenwire_host.defences.enforcer import Enforcer
from evenwire_host.defences.run_time import kernel_threads
from evenwire_host.defences.run_time.crowding import Accounts, Crowding, no_task_ns
from evenwire_host.defences.run_time.floor import Timer, wants_floor
from evenwire_host.guests import wishes
from evenwire_host.guests.machines.hypervisor import Domain
from evenwire_host.guests.machines.libvirt import Libvirt
from evenwire_host.shaping.usage import Count

log = logging.getLogger(__name__)

_ADD, _REPORT, _REMOVE, _PROBE, _IN_TURN, _STRAYED = range(1, 7)
_CLEANSING = {None: 0, "delayed": 1, "optimistic": 2}
_BY_EVICTION, _BY_L1D_FLUSH, _BY_BRANCH_BARRIER = 1, 2, 4
_MEANS = {
    _BY_EVICTION: "eviction",
    _BY_L1D_FLUSH: "the kernel's L1D flush",
    _BY_BRANCH_BARRIER: "the kernel's branch barrier",
}


@dataclass
class _Member:
    number: int
    service_id: str
    pid: int
    cleansed: bool
    hyturn: Enforcer
    timer: Timer = field(default_factory=Timer)


class Rotation:
    def __init__(self, libvirt: Libvirt, options: Options, count: Count) -> None:
        for cpu in options.min_run_cpus:
            _check_core(cpu)
        if os.sched_getaffinity(0) <= set(options.barred_cpus):
            raise HostError("--cpu and --min-run-cpu leave no CPU for the other guests.")
        self._libvirt = libvirt
        self._floor_us = options.min_run_us
        self._most_guests = options.guests_per_turn_core
        self._count = count
        self._lock = threading.Lock()
        self._numbers = itertools.count()
        self._tenants: dict[str, int] = {}
        self._cpu_of: dict[str, int] = {}
        self._members: dict[str, _Member] = {}
        self._hyturns = {cpu: self._start(cpu) for cpu in options.min_run_cpus}
        self._crowding = {cpu: Crowding(cpu) for cpu in options.min_run_cpus}
        means = [hyturn.order(_PROBE) for hyturn in self._hyturns.values()]
        found = [name for bit, name in _MEANS.items() if all(each & bit for each in means)]
        self.names: tuple[str, ...] = (wishes.MINIMUM_RUN_TIME,)
        if options.hypervisor == "kvm" and _MEANS[_BY_L1D_FLUSH] not in found and _cpu_can_flush():
            log.warning("Cleansing is not offered until the kernel boots with l1d_flush=on.")
        elif _MEANS[_BY_EVICTION] in found:
            log.info("Cleansing by %s", " and ".join(found))
            self.names += (wishes.CLEANSING,)

    def prepare(self, instance: Instance, domain: Domain) -> Domain:
        if not wants_floor(instance):
            return domain
        with self._lock:
            guests = Counter(self._cpu_of.values())
            cpu = self._cpu_of[instance["id"]] = min(self._hyturns, key=guests.__getitem__)
            self._crowding[cpu].excuse()
        return replace(domain, held_on_cpu=cpu)

    def adopt(self, survivors: Mapping[str, Instance]) -> None:
        for name, instance in survivors.items():
            if wants_floor(instance):  # The last agent's hyturn is ending, and would kill it.
                self._libvirt.destroy(name)
            elif shared := _cpus_of(self._libvirt.pid(name)) & self._hyturns.keys():
                raise HostError(
                    f"{name} may run on CPU {min(shared)}, where it would take no turns. Stop it "
                    "before you give that to --min-run-cpu."
                )

    def enforce(self, instance: Instance, name: str) -> None:
        if not wants_floor(instance):
            return
        cpu, pid = self._cpu_of[instance["id"]], self._libvirt.pid(name)
        pidfd = os.pidfd_open(pid)
        try:
            # Check the PID after opening it, in case another process had taken that number.
            if self._libvirt.pid(name) != pid or _cpus_of(pid) != {cpu}:
                raise HostError(f"libvirt has not confined {name} to CPU {cpu}.")
            if threads := kernel_threads.working_for(pid):
                raise HostError(
                    f"{name} has the kernel thread {threads[0]}, which would run out of turn."
                )
            self._admit(instance, cpu, pid, pidfd)
        finally:
            os.close(pidfd)
        self._libvirt.resume(name)

    def tend(self, instance: Instance) -> None:
        with self._lock:
            if member := self._members.get(instance["id"]):
                self._account(member, _REPORT)

    def lapses(self, instance_id: str) -> Sequence[Lapse]:
        with self._lock:
            member = self._members.get(instance_id)
            if not member or not member.hyturn.alive():
                return []
            cpu, found = self._cpu_of[instance_id], []
            if cores.siblings(cpu):
                found.append(Lapse(defence=wishes.MINIMUM_RUN_TIME, cause="sibling-thread"))
            elif self._crowded(cpu) or _cpus_of(member.pid) - {cpu}:
                found.append(Lapse(defence=wishes.MINIMUM_RUN_TIME, cause="crowded-core"))
        if not member.cleansed:
            return found
        # Cleansing happens only between turns, so whatever defeats the turns defeats it too.
        return found + [Lapse(defence=wishes.CLEANSING, cause=each["cause"]) for each in found]

    def release(self, instance_id: str) -> None:
        with self._lock:
            if (cpu := self._cpu_of.pop(instance_id, None)) is not None:
                self._crowding[cpu].excuse()
                if cpu not in self._cpu_of.values():
                    self._crowding[cpu].forget()
            if member := self._members.pop(instance_id, None):
                self._account(member, _REMOVE)

    def _start(self, cpu: int) -> Enforcer:
        return Enforcer("hyturn", "--cpu", str(cpu), "--floor-us", str(self._floor_us))

    def _admit(self, instance: Instance, cpu: int, pid: int, pidfd: int) -> None:
        with self._lock:
            if not self._hyturns[cpu].alive():
                log.warning("hyturn ended on CPU %d, and its guests with it; starting it", cpu)
                self._hyturns[cpu].kill()
                self._hyturns[cpu] = self._start(cpu)
            number, cleansed = next(self._numbers), bool(instance.get("cleansing"))
            member = _Member(number, instance["service_id"], pid, cleansed, self._hyturns[cpu])
            tenant_id = instance.get("tenant_id") or instance["id"]
            tenant = self._tenants.setdefault(tenant_id, len(self._tenants))
            policy = tenant << 8 | _CLEANSING[instance.get("cleansing")]
            member.hyturn.order(_ADD, member.number, pid, policy, fd=pidfd)
            self._members[instance["id"]] = member
            self._crowding[cpu].excuse()

    def _crowded(self, cpu: int) -> bool:
        guests = {guest for guest, its_cpu in self._cpu_of.items() if its_cpu == cpu}
        hyturn, crowding = self._hyturns[cpu], self._crowding[cpu]

        def read() -> Accounts:
            return Accounts(no_task_ns(cpu), hyturn.order(_IN_TURN), hyturn.order(_STRAYED))

        if not guests <= self._members.keys():  # One of them is starting.
            crowding.excuse()
        with suppress(HostError):  # hyturn has just ended, and its guests with it.
            return crowding.crowded(time.monotonic_ns(), read) or len(guests) > self._most_guests
        return False

    def _account(self, member: _Member, verb: int) -> None:
        if member.hyturn.alive():
            short_runs = member.hyturn.order(verb, member.number)
            counted = {"short_runs": short_runs, "min_run_ms": member.timer.lap_ms()}
            self._count(member.service_id, counted)


def _check_core(cpu: int) -> None:
    if cpu not in cores.online():
        raise HostError(f"CPU {cpu} is not online. Change --min-run-cpu.")
    if siblings := cores.siblings(cpu):
        sharing = ",".join(map(str, sorted({cpu, *siblings})))
        raise HostError(
            f"CPUs {sharing} are one core, so a guest on another could watch CPU {cpu} at any "
            "time. Take the others offline, or boot with nosmt."
        )


def _cpu_can_flush() -> bool:
    return "flush_l1d" in cores.read(Path("/proc/cpuinfo")).split()


def _cpus_of(pid: int) -> set[int]:
    """Where any thread of a process may run. One that has ended runs nowhere."""
    cpus: set[int] = set()
    with suppress(FileNotFoundError, ProcessLookupError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(ProcessLookupError):
                cpus |= os.sched_getaffinity(int(thread.name))
    return cpus
