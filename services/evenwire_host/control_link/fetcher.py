"""Turns each desired state into a workload, by fetching the keys that it names.

It has a thread of its own, so a slow network never delays the restart of HyPace or of a guest.
Schedule databases and releases come on yet other threads. A service for which one of those is still
on its way is held as it was, while its keys and every other service move on.

Keys take effect as soon as they are fetched. A third thread saves them and the workload, and only
then publishes the workload, so a generation that is reported as in force outlasts a power cut.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from evenwire_host.control_link.downloads import RECHECK_S, Downloads, Failure
from evenwire_host.control_link.releases import Releases
from evenwire_host.control_link.uplink import Uplink, UplinkError
from evenwire_host.core.blobs import CorruptBlobError
from evenwire_host.core.faults import Faults
from evenwire_host.core.protocol import DesiredState, Service
from evenwire_host.core.waiting import Backoff, Bell
from evenwire_host.core.workload import SavedWorkload, release_tag
from evenwire_host.guests.sites.building import Order
from evenwire_host.guests.sites.manifest import ReleaseError
from evenwire_host.shaping.databases import CorruptDatabaseError, Databases
from evenwire_host.shaping.keys import KeyStore


class Fetcher:
    def __init__(
        self,
        state: Path,
        uplink: Uplink,
        faults: Faults,
        databases: Databases,
        key_store: KeyStore,
        on_change: Callable[[], None],
    ) -> None:
        self._uplink = uplink
        self._faults = faults
        self._databases = databases
        self._key_store = key_store
        self._on_change = on_change
        self._saved = SavedWorkload(state)
        self._bell = Bell()
        self._state: DesiredState | None = None
        self._key_failures: dict[str, Failure] = {}
        self.downloads = Downloads(uplink, faults, databases, self._bell.ring)
        self.releases = Releases(state, uplink, self._bell.ring)
        self._save_bell = Bell()
        self.workload = self._saving = self._draft = self._saved.load()

    def offer(self, state: DesiredState) -> None:
        """Take `state` as the next to work through, in place of any that is still waiting."""
        self._state = state
        self._bell.ring()

    def run(self) -> None:
        backoff = Backoff(longest=5.0)
        while True:
            if state := self._state:
                self._step(state)
            if not self._key_failures:
                backoff.succeeded()
            self._bell.wait(backoff.failed() if self._key_failures else RECHECK_S)

    def run_saver(self) -> None:
        while True:
            self._save_bell.wait(RECHECK_S)
            self.publish()

    def publish(self) -> None:
        """Save the newest workload and its keys, and then have the agent follow it."""
        workload = self._saving = self._draft
        with self._faults.reporting("Saving client keys"):
            self._key_store.save()
        with self._faults.reporting("Saving the workload"):
            self._saved.save(workload)
        changed, self.workload = workload != self.workload, workload
        if changed:
            self._bell.ring()
            self._on_change()

    def services_in_use(self) -> list[Service]:
        """The services of the published workload, and of those that are about to be published."""
        workloads = self._draft, self._saving, self.workload
        return [service for workload in workloads for service in workload.services.values()]

    def tags_in_use(self, service_id: str) -> set[str]:
        """The releases that a service has in any workload, or is to have."""
        services = [*(self._state["services"] if self._state else ()), *self.services_in_use()]
        return {tag for each in services if each["id"] == service_id and (tag := release_tag(each))}

    def _step(self, state: DesiredState) -> None:
        services = state["services"]
        self.downloads.want(frozenset(filter(None, (each["schedules"] for each in services))))
        self.releases.want({each["id"]: order for each in services if (order := self._order(each))})
        self._fetch_keys(services)
        failures = {each["id"]: failure for each in services if (failure := self._failure(each))}
        lasting = {id_: each.error for id_, each in failures.items() if not each.may_pass()}
        awaited = {each["id"] for each in services if self._awaits_download(each)}
        workload = self._draft.updated(state, held=(awaited | failures.keys()) - lasting.keys())
        unfetched = workload.unfetched | {id_: _for_tenant(error) for id_, error in lasting.items()}
        for service_id, failure in list(failures.items())[:1]:
            self._faults.note("Fetching", f"{service_id}: {failure.error}")
        if not failures:
            self._faults.clear("Fetching")
        self._draft = replace(workload, unfetched=unfetched)
        self._save_bell.ring()
        with self._faults.reporting("Removing client keys"):
            self._key_store.keep_only(
                {*workload.held, *(each["id"] for each in self.services_in_use())}
            )

    def _fetch_keys(self, services: list[Service]) -> None:
        failures = {}
        # A service whose fetch has failed goes last, because it may stall again.
        for service in sorted(services, key=lambda each: each["id"] in self._key_failures):
            service_id, began = service["id"], time.monotonic()
            if self._key_store.of(service_id).is_current(service):
                continue
            try:
                self._key_store.update(service_id, self._uplink.key_changes, self._uplink.tell_keys)
                self._on_change()
            except (UplinkError, OSError) as error:
                earlier = self._key_failures.get(service_id)
                failures[service_id] = Failure(error, earlier.since if earlier else began)
        self._key_failures = failures

    def _order(self, service: Service) -> Order | None:
        """A release is built only once its database is here, since that says how."""
        release, tag, checksum = service.get("release"), release_tag(service), service["schedules"]
        if not (release and tag and checksum and checksum in self.downloads.ready):
            return None
        return Order(
            tag, release, tuple(service.get("origins", [])), self._databases.path(checksum)
        )

    def _failure(self, service: Service) -> Failure | None:
        return (
            self.downloads.failures.get(service["schedules"] or "")
            or self.releases.failure(service["id"], release_tag(service))
            or self._key_failures.get(service["id"])
        )

    def _awaits_download(self, service: Service) -> bool:
        checksum, tag = service["schedules"], release_tag(service)
        has_release = tag is None or self.releases.is_ready(service["id"], tag)
        if checksum is None or (checksum in self.downloads.ready and has_release):
            return False
        # After a restart, what the saved workload names is trusted while it is being checked.
        wanted = self._draft.services.get(service["id"])
        had = wanted is not None and (wanted["schedules"], release_tag(wanted)) == (checksum, tag)
        return not had or service["id"] in self._draft.unfetched


def _for_tenant(failure: Exception) -> str:
    """The cause, without the host's paths and addresses."""
    if isinstance(failure, OSError):
        return f"The host cannot store the schedule database: {failure.strerror}."
    if isinstance(failure, CorruptDatabaseError | CorruptBlobError | ReleaseError):
        return f"{failure} The last good one stays in force."
    return "The host cannot fetch this service's schedules, content or keys. It keeps trying."
