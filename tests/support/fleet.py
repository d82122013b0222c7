"""A fleet of hosts that are only rows, driven through the control plane's own functions."""

from collections import Counter, defaultdict
from datetime import timedelta
from itertools import combinations

from sqlalchemy import select, update

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.fleet import hosts
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import DesiredInstance, Enrolment, HostStatus
from evenwire_control.fleet.specs import JoinTokenSpec
from evenwire_control.images import images
from evenwire_control.images.specs import ImageGrantSpec
from evenwire_control.placement import desired, drain, instances
from evenwire_control.placement.models import RUNNING, Duty, HostPair, Instance, Replica
from evenwire_control.placement.specs import DrainSpec, InstanceSpec
from evenwire_control.placement.status import report_status
from evenwire_control.services import services
from evenwire_control.services.models import Service
from evenwire_control.services.specs import ServiceSpec
from evenwire_control.tenants import tenants
from evenwire_control.tenants.specs import TenantSpec
from tests.support.control import facts, unique

_PLENTY = {"services": 10**6, "instances": 10**6, "reserved_cells_per_second": 10**12}
_PLENTY |= {"cpus": 10**9, "memory_mb": 10**12}
_INSTANCES_PER_TENANT = 100


class Fleet:
    """Its hosts alone offer its image, so several fleets can share a database."""

    def __init__(self, plane: ControlPlane) -> None:
        self.plane, self.image = plane, unique("image")
        self.hosts: list[str] = []
        self.lost: set[str] = set()
        self.instances: list[str] = []
        self._services = 0
        self._tenant_id = ""
        with plane.write() as scope:
            images.grant(scope, ImageGrantSpec(image=self.image, public=True))

    def add_host(self, cpus: int, **changes: object) -> str:
        reported = facts(self.image, cpus=cpus, memory_mb=1 << 20, cells_per_second=10**6) | changes
        with self.plane.write() as scope:
            join, _ = hosts.issue_join_token(scope, JoinTokenSpec())
            host_id = hosts.enrol(
                scope, join.id, Enrolment(name=unique("h"), facts=reported)
            ).host_id
        self.hosts.append(host_id)
        self._seen(host_id, timedelta(days=1))
        return host_id

    def new_service(self) -> Service:
        if self._services % _INSTANCES_PER_TENANT == 0:
            with self.plane.write() as scope:
                spec = TenantSpec(name=unique("tenant"), quotas=_PLENTY)
                self._tenant_id = tenants.create(scope, spec).id
        self._services += 1
        with self.plane.write(self._tenant_id) as scope:
            return services.create(scope, ServiceSpec(name=f"service-{self._services}"))

    def create(self, service: Service | None = None, **spec: object) -> str | None:
        """Return the new instance's ID, or None if no hosts fit."""
        service = service or self.new_service()
        wish = InstanceSpec(service_id=service.id, image=self.image, **({"replicas": 3} | spec))
        try:
            with self.plane.write(service.tenant_id) as scope:
                instance_id = instances.create(scope, wish).id
        except ControlError as error:
            if error.code is not Code.NO_HOST_FITS:
                raise
            return None
        self.instances.append(instance_id)
        return instance_id

    def fill(self, **spec: object) -> int:
        while self.create(**spec):
            pass
        return len(self.instances)

    def delete(self, instance_id: str) -> None:
        self.instances.remove(instance_id)
        with self.plane.write() as scope:
            leaving = [each.host_id for each in instances.delete(scope, instance_id).placed]
        for host_id in leaving:
            self.obey(host_id)

    def drain(self, host_id: str) -> drain.Drain:
        with self.plane.write() as scope:
            return drain.start(scope, host_id, DrainSpec())

    def lose(self, host_id: str) -> None:
        self.lost.add(host_id)
        self._seen(host_id, -timedelta(hours=1))

    def obey(self, host_id: str) -> None:
        """Report, unless the host is lost, that it runs what it was told to."""
        if host_id in self.lost:
            return
        with self.plane.write() as scope:
            state = desired.desired_state(scope, host_id, None)
            status = HostStatus(
                generation=state.generation,
                services=[{"id": each.id} for each in state.services],
                instances=[*map(_status, state.instances)],
            )
            report_status(scope, host_id, status)

    def check(self) -> None:
        """Check every rule of placement against the rows, without trusting the table of pairs."""
        with self.plane.read() as scope:
            by_id = {each.id: each for each in scope.db.scalars(select(Host))}
            mine = select(Instance).filter_by(image=self.image)
            placed = {each: [*each.placed] for each in scope.db.scalars(mine)}
            for instance in placed:
                _check_replica_set(instance)
            recorded = select(HostPair).where(HostPair.first_host_id.in_(self.hosts))
            pairs = {
                (each.first_host_id, each.second_host_id): each.instance_id
                for each in scope.db.scalars(recorded)
            }
        cpus, owners = Counter(), defaultdict(list)
        for instance, replicas in placed.items():
            assert replicas, "an instance outlived its replicas"
            for replica in replicas:
                assert by_id[replica.host_id].deleted_at is None
                cpus[replica.host_id] += replica.cpus
            for pair in _pairs_of(instance, by_id):
                owners[pair].append(instance.id)
        assert all(cpus[host_id] <= by_id[host_id].cpus for host_id in cpus)
        assert owners == {pair: [instance_id] for pair, instance_id in pairs.items()}
        assert sorted(self.instances) == sorted(each.id for each in placed if not each.deleted_at)

    def _seen(self, host_id: str, offset: timedelta) -> None:
        with self.plane.write() as scope:
            scope.db.execute(
                update(Host).filter_by(id=host_id).values(seen_at=clock.now() + offset)
            )


def _status(guest: DesiredInstance) -> dict[str, object]:
    """Every instance's first replica set loses a member, so that there is something to repair."""
    status: dict[str, object] = {"id": guest.id, "state": guest.power}
    if (told := guest.replica_set) and told.ingress:
        lost = [{"member": 1, "cause": "diverged"}] if told.serial == 1 else []
        status["replica_set"] = {"serial": told.serial, "lost": lost}
    return status


def _check_replica_set(instance: Instance) -> None:
    current = instance.replica_set
    assert (current is not None) == (instance.median_timing and instance.deleted_at is None)
    if current is None:
        assert instance.on_duty(Duty.FOLLOWING) is None
        return
    assert all(each.duty != Duty.STANDBY and each.generation for each in instance.held)
    serving, successor = instance.on_duty(Duty.SERVING), instance.on_duty(Duty.NEXT)
    assert current.ingress_host_id == (successor or serving).host_id
    replaced = serving if len(instance.held) > instance.replicas else None
    members = sorted((each.number, each.host_id) for each in instance.held if each is not replaced)
    assert [*enumerate(current.members)] == members


def _pairs_of(instance: Instance, by_id: dict[str, Host]) -> list[tuple[str, str]]:
    held: list[Replica] = sorted(instance.held, key=lambda each: each.host_id)
    if instance.deleted_at:
        assert held == []
        return []
    assert {each.number for each in held} == {*range(instance.replicas)}
    assert [each.duty for each in held].count(Duty.SERVING) == 1
    assert sum(each.duty in RUNNING for each in held) <= 2
    assert len(held) <= instance.replicas + 1
    apart = [(a.host_id, b.host_id) for a, b in combinations(held, 2) if a.number != b.number]
    if instance.spread:
        assert all(
            getattr(by_id[a], instance.spread) != getattr(by_id[b], instance.spread)
            for a, b in apart
        )
    return apart
