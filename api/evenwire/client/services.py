"""Services, their client keys and their instances."""

import time
from collections.abc import Iterator, Sequence
from datetime import date, datetime
from typing import Unpack

from pydantic import Field

from evenwire.client.base import Model, Owned, Resource
from evenwire.client.collection import Collection, Deadline, Named, Routes
from evenwire.client.transport import path_of
from evenwire.errors import ApiError, WorkFailedError
from evenwire.fields import InstanceFields, KeyFields, Power, ServiceFields, TimeRange

_KEYS_PER_REQUEST = 10_000
_POLL_S = 0.2


class Service(Owned):
    name: str
    version: int
    schedule_set_id: str | None
    previous_schedule_set_id: str | None
    endpoint: str | None
    origins: list[str]
    mode: str
    cell_size: int
    request_bytes: int
    share: int
    memory_mb: int
    overrun: str
    sid_deadline_us: int
    rate: int
    duration_s: int


class Rollout(Model):
    state: str
    schedule_set_id: str | None
    error: str | None


class Key(Resource):
    name: str
    expires_at: datetime | None
    revoked_at: datetime | None
    held: bool = False


class IssuedKey(Key):
    config: str = Field(repr=False)


class Instance(Owned):
    service_id: str
    image: str
    cpus: int
    memory_mb: int
    disk_mb: int | None
    emulated: bool
    replicas: int
    spread: str | None
    requires: list[str]
    require_masked: bool
    network: bool
    protection: str
    protection_limits: list[str]
    timing_defences: list[str]
    mitigation_domain: str | None
    leak_bound_bits_per_second: float | None = None
    median_timing: bool = False
    live_replicas: int | None = None
    time_blurring: bool = False
    blur_ms_per_day: int | None = None
    min_run_us: int | None = None
    cleansing: str | None = None
    managed_by: str
    power: str
    state: str
    error: str | None
    endpoint: str | None


class LedgerHour(Model):
    hour: datetime
    exchanges: int
    default_schedules: int
    overruns_too_large: int
    overruns_too_slow: int
    guest_failures: int
    extensions: int
    late_sids: int
    foreign_sids: int
    admission_waits: int
    ring_faults: int
    gate_intervals: int = 0
    missed_deadlines: int = 0
    diverged_replicas: int = 0
    lost_replicas: int = 0
    short_runs: int = 0


class DailyGrade(Model):
    day: date
    grade: str


class ServiceLedger(Model):
    hours: list[LedgerHour]
    days: list[DailyGrade]


class Services(Named[Service]):
    _path = "services"
    _model = Service

    def create(self, name: str, **fields: Unpack[ServiceFields]) -> Service:
        return self._api.post(Service, self._path, {"name": name, **fields})

    def update(
        self, service_id: str, *, version: int | None = None, **fields: Unpack[ServiceFields]
    ) -> Service:
        """Change the fields given. With `version`, refuse if the service has changed since."""
        guard = {} if version is None else {"version": version}
        return self._api.patch(Service, self._at(service_id), {**guard, **fields})

    def list(self) -> Iterator[Service]:
        return self._list()

    def rollback(self, service_id: str) -> Service:
        """Put the previous schedule set back in force."""
        return self._api.post(Service, self._at(service_id, "rollback"))

    def rollout(self, service_id: str) -> Rollout:
        return self._api.get(Rollout, self._at(service_id, "rollout"))

    def wait(self, service_id: str, *, timeout: float | None = None) -> Rollout:
        """Return once the service's host has it in force, or at once if it has no instance."""
        deadline = Deadline(timeout, f"the rollout of {service_id}")
        while True:
            seconds = deadline.poll_seconds(30)
            rollout = self._api.get(Rollout, self._at(service_id, "rollout"), wait=seconds)
            if rollout.state == "failed":
                raise WorkFailedError(f"The rollout of {service_id} failed. {rollout.error}")
            if rollout.state != "rolling":
                return rollout
            deadline.check(rollout.state)

    def ledger(self, service_id: str, **hours: Unpack[TimeRange]) -> ServiceLedger:
        return self._api.get(ServiceLedger, self._at(service_id, "ledger"), **hours)


class Keys(Routes):
    def create(self, service_id: str, **fields: Unpack[KeyFields]) -> IssuedKey:
        """Issue a client key. Its config is in this answer and nowhere else."""
        return self._api.post(IssuedKey, _keys(service_id), fields)

    def create_many(
        self, service_id: str, count: int, **fields: Unpack[KeyFields]
    ) -> Iterator[Sequence[IssuedKey]]:
        """Issue `count` keys, a batch at a time, as the iterator is read."""
        for issued in range(0, count, _KEYS_PER_REQUEST):
            body = {"count": min(_KEYS_PER_REQUEST, count - issued), **fields}
            batch = self._api.json("POST", _keys(service_id, "batch"), body=body)
            yield [IssuedKey.model_validate(item) for item in batch["items"]]

    def get(self, service_id: str, key_id: str) -> Key:
        return self._api.get(Key, _keys(service_id, key_id))

    def list(self, service_id: str) -> Iterator[Key]:
        return self._api.pages(Key, _keys(service_id))

    def revoke(self, service_id: str, key_id: str) -> None:
        self._api.delete(_keys(service_id, key_id))


class Instances(Collection[Instance]):
    _path = "instances"
    _model = Instance

    def create(self, service_id: str, image: str, **fields: Unpack[InstanceFields]) -> Instance:
        body = {"service_id": service_id, "image": image, **fields}
        return self._api.post(Instance, self._path, body)

    def list(self, *, service_id: str | None = None) -> Iterator[Instance]:
        return self._list(service_id=service_id)

    def set_power(self, instance_id: str, power: Power) -> Instance:
        return self._api.patch(Instance, self._at(instance_id), {"power": power})

    def reboot(self, instance_id: str) -> Instance:
        return self._api.post(Instance, self._at(instance_id, "reboot"))

    def wait(self, instance: Instance, *, timeout: float | None = None) -> Instance:
        """Return the instance once its host has carried out every change so far."""
        Services(self._api).wait(instance.service_id, timeout=timeout)
        return self.get(instance.id)

    def wait_until_gone(self, instance_id: str, *, timeout: float | None = None) -> None:
        deadline = Deadline(timeout, f"instance {instance_id}")
        try:
            while True:
                deadline.check(self.get(instance_id).state)
                time.sleep(_POLL_S)
        except ApiError as error:
            if error.status != 404:
                raise


def _keys(service_id: str, *parts: str) -> str:
    return path_of("services", service_id, "keys", *parts)
