"""The tables of instances and their replicas."""

from collections.abc import Iterator
from datetime import datetime
from enum import StrEnum

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint, case, text
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evenwire_control.core import clock
from evenwire_control.core.columns import InstanceSpecColumns
from evenwire_control.core.models import Base, Owned, Resource, Sealed
from evenwire_control.defences import kinds
from evenwire_control.defences.answers import DefenceLapse
from evenwire_control.defences.kinds import Defence
from evenwire_control.defences.models import MitigationDomain
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import GUEST_FAULTS, HostFacts
from evenwire_control.fleet.protocol.facts import SHAPED_REPLICAS
from evenwire_control.fleet.specs import EMULATION
from evenwire_control.images.specs import is_own
from evenwire_control.placement.specs import SITE_IMAGE, SITE_MILLICPUS
from evenwire_control.services.models import Service

UNSCHEDULED = "The service has no schedules, so it answers no client. Deploy its content."
_WAITING = "Its host was drained, and no other has room. It starts again when one has."
_NOT_LEAVING = text("duty != 'leaving'")


class Duty(StrEnum):
    SERVING = "serving"
    NEXT = "next"
    """Runs the guest too, and is about to serve in place of the one that does."""
    FOLLOWING = "following"
    """Runs a member of a replica set. Its host knows nothing of the service."""
    STANDBY = "standby"
    """Only holds room."""
    PARTING = "parting"
    """Is off the routes, and still serves the readers that have yet to move."""
    LEAVING = "leaving"
    """No longer the instance's. The row stays until its host reports the guest gone."""


RUNNING = (Duty.SERVING, Duty.NEXT, Duty.PARTING)
"""The duties whose hosts run the service."""
WITH_GUEST = (*RUNNING, Duty.FOLLOWING)
GONE = (Duty.PARTING, Duty.LEAVING)
"""The duties of a replica whose place in its instance has been given up."""


class Instance(InstanceSpecColumns, Owned):
    """A guest. A deleted one keeps its row until its last replica has left."""

    __tablename__ = "instances"
    noun = "instance"

    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"), index=True)
    disk_mb: Mapped[int | None]
    """The size of its guest's disk, 0 if it has none, or null if that is not known."""
    allow_emulation: Mapped[bool]
    mitigation_domain: Mapped[str | None] = mapped_column(ForeignKey("mitigation_domains.name"))
    median_timing: Mapped[bool] = mapped_column(nullable=False)
    blur_ms_per_day: Mapped[int | None]
    blur_day: Mapped[datetime | None] = mapped_column(index=True)
    """The day for which that share was worked out."""
    blurred_before_ms: Mapped[int] = mapped_column(default=0)
    """What the service's earlier instances had spent, on the day that this one was created."""
    managed_by: Mapped[str]
    power: Mapped[str] = mapped_column(default="running")
    reboots: Mapped[int] = mapped_column(default=0)
    deleted_at: Mapped[datetime | None]
    hook_after: Mapped[datetime] = mapped_column(default=clock.now)
    """The operator's hook has failed for this instance, and is not run again until then."""
    hook_error: Mapped[str | None]
    placed: Mapped[list["Replica"]] = relationship(
        back_populates="instance", cascade="all, delete-orphan", order_by="Replica.id"
    )
    replica_set: Mapped["ReplicaSet | None"] = relationship(cascade="all, delete-orphan")
    domain: Mapped[MitigationDomain | None] = relationship(viewonly=True)
    service: Mapped[Service] = relationship(viewonly=True)

    @property
    def held(self) -> list["Replica"]:
        return [replica for replica in self.placed if replica.duty not in GONE]

    @property
    def is_site(self) -> bool:
        return self.image == SITE_IMAGE and self.managed_by == "evenwire"

    @property
    def millicpus_per_cpu(self) -> int:
        return SITE_MILLICPUS if self.is_site else 1000

    @property
    def millicpus(self) -> int:
        return self.cpus * self.millicpus_per_cpu

    def on_duty(self, duty: Duty) -> "Replica | None":
        return next((replica for replica in self.placed if replica.duty == duty), None)

    @property
    def spare_duty(self) -> Duty:
        """What a replica does while it does not serve."""
        return Duty.FOLLOWING if self.median_timing else Duty.STANDBY

    @property
    def state(self) -> str:
        serving = self.on_duty(Duty.SERVING)
        if self.deleted_at or serving is None:
            return "deleting" if self.deleted_at else "pending"
        return "unreachable" if serving.host.unreachable else serving.guest_state

    @property
    def intended_power(self) -> str:
        """Nova starts and stops its servers without asking, so their host's word stands for it."""
        if self.managed_by == "openstack" and self.state == "stopped":
            return "stopped"
        return self.power

    @property
    def error(self) -> str | None:
        serving = self.on_duty(Duty.SERVING)
        if serving is None:
            return None if self.deleted_at else _WAITING
        if serving.host.unreachable:
            return (
                f"Its host was last heard from at {serving.host.seen_at:%F %T} UTC, so it may be "
                f"down, and no change reaches it. {self._outlook(serving)}"
            )
        unscheduled = UNSCHEDULED if self.service.unscheduled else None
        lapsed = next((lapse.detail for lapse in self.defence_lapses), None)
        return serving.error or serving.service_error or unscheduled or lapsed

    def _outlook(self, serving: "Replica") -> str:
        if self.on_duty(Duty.NEXT):
            return "It is starting on another host."
        if serving.host.lost_at and self.disk_mb != 0:
            return "It waits for that host, which has its disk. Tell the operator."
        return "Tell the operator."

    @property
    def endpoint(self) -> str | None:
        serving = self.on_duty(Duty.SERVING)
        return serving.host.endpoint if serving else None

    @property
    def gated(self) -> bool:
        return bool(self.mitigation_domain or self.median_timing)

    @property
    def emulated(self) -> bool:
        serving = self.on_duty(Duty.SERVING)
        if self.gated or not self.allow_emulation or serving is None:
            return self.gated
        facts = HostFacts.model_validate(serving.host.facts)
        if is_own(self.image):
            return EMULATION in facts.capabilities
        return self.image in facts.emulated()

    @property
    def protection(self) -> str:
        return next((level for level, _ in self._shortfalls()), "shaped")

    @property
    def protection_limits(self) -> list[str]:
        return [cause for _, cause in self._shortfalls()]

    def _shortfalls(self) -> Iterator[tuple[str, str]]:
        """Yield each reason why the guarantee may not hold, the gravest first."""
        serving = self.on_duty(Duty.SERVING)
        if self.network:
            yield "unprotected", "Nothing shapes what the guest sends on its network."
        if self.service.unscheduled:
            yield "inactive", UNSCHEDULED
        elif serving is None or not serving.service_in_force or serving.host.unreachable:
            yield "inactive", "No host confirms that it has the service's settings in force."
        if self.median_timing and not all(
            SHAPED_REPLICAS in replica.host.facts.get("capabilities", []) for replica in self.held
        ):
            yield "partial", "The channels between replicas are encrypted, but not shaped."
        if self.service.mode == "exchange" and self.service.overrun == "extend":
            yield "partial", "With overrun set to extend, a large or slow response shows."
        if serving and serving.host.grade != "masked":
            yield "best-effort", "Its host may release batches late, which can show."

    @property
    def timing_defences(self) -> list[Defence]:
        return [defence for defence, cause in self._defence_causes().items() if cause is None]

    @property
    def defence_lapses(self) -> list[DefenceLapse]:
        causes = self._defence_causes().items()
        return [DefenceLapse.of(defence, cause) for defence, cause in causes if cause]

    def _defence_causes(self) -> dict[Defence, str | None]:
        """Return each defence of a running guest, with why it is not holding, if it is not."""
        serving, chosen = self.on_duty(Duty.SERVING), kinds.chosen(self)
        if not chosen or serving is None or self.state != "running":
            return {}
        causes = dict(serving.lapses or {})
        causes |= dict.fromkeys(self._withdrawn(serving.host), "withdrawn")
        # An older agent reports the members that it has lost, but no lapse.
        if serving.lost_members:
            causes[Defence.MEDIAN_TIMING] = "lost-replica"
        # Cleansing happens between turns, so it fails with them.
        if cause := causes.get(Defence.MINIMUM_RUN_TIME):
            causes.setdefault(Defence.CLEANSING, cause)
        return {defence: causes.get(defence) for defence in chosen}

    def _withdrawn(self, host: Host) -> Iterator[Defence]:
        facts = HostFacts.model_validate(host.facts)
        if is_own(self.image):
            yield from (each for each in Defence if each not in facts.capabilities)
        else:
            yield from (each for each in Defence if self.image not in facts.images_under(each))
        if facts.min_run_us < (self.min_run_us or 0):
            yield Defence.MINIMUM_RUN_TIME

    @property
    def live_replicas(self) -> int | None:
        if not self.median_timing:
            return None
        serving = self.on_duty(Duty.SERVING)
        if serving is None or self.state != "running":
            return 0
        return self.replicas - len(serving.lost_members or ())

    @property
    def leak_bound_bits_per_second(self) -> float | None:
        return self.domain.leak_bound_bits_per_second if self.domain else None


IS_SITE = (Instance.managed_by == "evenwire") & (Instance.image == SITE_IMAGE)
RUNS_AN_IMAGE = (Instance.managed_by == "evenwire") & (Instance.image != SITE_IMAGE)
"""OpenStack's servers and published sites run images that need no offer and no grant."""


class Replica(Resource):
    """An instance's room on one host. While it moves, one `number` has a row on two hosts."""

    __tablename__ = "replicas"
    __table_args__ = (
        UniqueConstraint("instance_id", "host_id"),
        # This is what keeps a service's instances on distinct hosts, whatever the concurrency.
        Index(
            "uq_replicas_service_id",
            "service_id",
            "host_id",
            unique=True,
            sqlite_where=_NOT_LEAVING,
            postgresql_where=_NOT_LEAVING,
        ),
    )
    noun = "replica"

    instance_id: Mapped[str] = mapped_column(ForeignKey("instances.id"))
    service_id: Mapped[str] = mapped_column(index=True)
    """Its instance's."""
    host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"), index=True)
    number: Mapped[int]
    duty: Mapped[str]
    cpus: Mapped[int]
    memory_mb: Mapped[int]
    server_id: Mapped[str | None] = mapped_column(index=True)
    """The OpenStack server that has taken this replica."""
    updated_at: Mapped[datetime] = mapped_column(default=clock.now)
    """When its server last reserved or settled."""
    awaits_name: Mapped[bool] = mapped_column(default=False, index=True)
    """The service's name has yet to be pointed at this host."""
    stuck: Mapped[str | None]
    """Why the last drain could not move it."""
    generation: Mapped[int] = mapped_column(default=0)
    """The host's generation at the last change to this guest or its service. 0 if it never ran."""
    guest_state: Mapped[str] = mapped_column(default="pending")
    error: Mapped[str | None]
    service_in_force: Mapped[bool] = mapped_column(default=False)
    service_error: Mapped[str | None]
    release_id: Mapped[str | None]
    """The release that its host says it serves."""
    stale: Mapped[bool] = mapped_column(default=False)
    """Its host refused a change or was lost, and has not had the service in force since."""
    has_run: Mapped[bool] = mapped_column(default=False)
    """Its host has reported the guest running, so any disk that it has there is in use."""
    parting_since: Mapped[datetime | None]
    busy: Mapped[bool | None]
    """While it is parting: whether its host says that a schedule is running."""
    first_serial: Mapped[int] = mapped_column(default=0)
    """The first replica set that it was a member of."""
    losses: Mapped[int] = mapped_column(default=0)
    """How often a set was rebuilt for having lost it."""
    serving_serial: Mapped[int | None]
    """The set that its host, as an ingress, says is serving."""
    lost_members: Mapped[dict[str, str] | None] = mapped_column(JSON(none_as_null=True))
    """Why that set lost each member, by number. Null if it is whole."""
    lapses: Mapped[dict[str, str] | None] = mapped_column(JSON(none_as_null=True))
    """The cause for each defence that its host says is not holding. Null if all hold."""
    move_after: Mapped[datetime | None]
    """When a site's replica is given up, if it is still failing then."""
    well_since: Mapped[datetime | None]
    """When it last stopped failing."""
    tried_hosts: Mapped[list[str]] = mapped_column(default=list)
    """The hosts on which a successor to it has failed too."""
    instance: Mapped[Instance] = relationship(back_populates="placed")
    host: Mapped[Host] = relationship()

    @property
    def failing(self) -> bool:
        return self.guest_state in GUEST_FAULTS or self.service_error is not None

    @property
    def state(self) -> str | None:
        """How it stands in the set that serves, if it is a member of any."""
        if not self.instance.median_timing or self.duty == Duty.LEAVING:
            return None
        if self.cause:
            return "lost"
        if self.instance.state == "running" and self._witness():
            return "live"
        return "starting" if self.instance.power == "running" else "stopped"

    @property
    def cause(self) -> str | None:
        witness = self._witness()
        return (witness.lost_members or {}).get(str(self.number)) if witness else None

    def _witness(self) -> "Replica | None":
        """Return the serving replica, if the set that it reports on includes this one."""
        serving = self.instance.on_duty(Duty.SERVING)
        if serving is None or self.duty == Duty.LEAVING:
            return None
        return serving if self.first_serial <= (serving.serving_serial or 0) else None


MILLICPUS = Replica.cpus * case((IS_SITE, SITE_MILLICPUS), else_=1000)
"""What a replica, joined to its instance, reserves of its host's CPUs."""
FAILING = Replica.guest_state.in_(GUEST_FAULTS) | Replica.service_error.is_not(None)
"""`Replica.failing`, as a condition."""
READINESS = case(
    (Host.lost_at.is_not(None), 0),
    (Replica.guest_state != "running", 1),
    (Replica.stale, 2),
    else_=3,
)
"""How able a replica, joined to its host, is to answer readers."""
READY = 3


class ReplicaSet(Sealed, Base):
    """The newest set of a median-timed instance. Each set's key derives from the sealed secret."""

    __tablename__ = "replica_sets"

    id: Mapped[str] = mapped_column(ForeignKey("instances.id"), primary_key=True)
    serial: Mapped[int]
    members: Mapped[list[str]]
    """The ID of each member's host, by number."""
    ingress_host_id: Mapped[str]
    endpoint: Mapped[str]
    rebuilds: Mapped[int] = mapped_column(default=0)
    """How many there have been without a calm spell between."""
    rebuild_after: Mapped[datetime] = mapped_column(default=clock.now)
    move_after: Mapped[datetime | None]
    """While a member's host is absent: when to look for another."""


class HookLease(Base):
    """The operator's hook is running for this service. Its instances share one name."""

    __tablename__ = "hook_leases"

    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"), primary_key=True)
    ends_at: Mapped[datetime]
    """By then the hook has ended, even if the worker that ran it has died."""


class HostPair(Base):
    """Two hosts that one instance holds. The key lets no two instances share more than one host."""

    __tablename__ = "host_pairs"

    first_host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"), primary_key=True)
    """The lesser of the two IDs."""
    second_host_id: Mapped[str] = mapped_column(
        ForeignKey("hosts.id"), primary_key=True, index=True
    )
    instance_id: Mapped[str] = mapped_column(ForeignKey("instances.id"), index=True)


class BlueprintSet(Base):
    """Hosts that a blueprint keeps together for a future instance. Only ever a hint."""

    __tablename__ = "planned_sets"
    __table_args__ = (Index("ix_planned_sets_blueprint", "blueprint", "id"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    blueprint: Mapped[str]
    host_ids: Mapped[list[str]]


class Departure(Base):
    """An instance that a host's last drain set out to move. It outlives the instance."""

    __tablename__ = "departures"

    host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"), primary_key=True)
    instance_id: Mapped[str] = mapped_column(primary_key=True)
    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"))
    number: Mapped[int]
    """That of the replica that was on the host."""
    stuck: Mapped[str | None]
    """Why it could not move. The replica forgets this when its duty changes."""
    stranded_keys: Mapped[int]
    """The client keys whose configs do not follow it."""
    awaits_relief: Mapped[bool] = mapped_column(default=False)
    """No host could take it, so it leaves once another instance of its service is ready."""


class Refusal(Base):
    """A reason for which a tenant's requests have found no host."""

    __tablename__ = "placement_refusals"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    """Empty if the caller acted for no tenant, as OpenStack's scheduler does."""
    reason: Mapped[str] = mapped_column(primary_key=True)
    times: Mapped[int]
    last_at: Mapped[datetime]
