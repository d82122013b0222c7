"""Turns each desired state into a plan, by fetching the keys that it names.

It has a thread of its own, so a slow network never delays the restart of HyPace or of a guest.
Schedule databases come on yet another thread. A service whose database is still on its way is held
as it was, while its keys and every other service move on.

Keys take effect as soon as they are fetched. A third thread saves them and the plan, and only then
publishes the plan, so a generation that is reported as in force outlasts a power cut.
"""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from evenwire_host.databases import CorruptDatabaseError, Databases
from evenwire_host.downloads import RECHECK_S, Downloads, Failure
from evenwire_host.keys import Keyring
from evenwire_host.plan import SavedPlan
from evenwire_host.problems import Problems
from evenwire_host.protocol import DesiredState, Service
from evenwire_host.uplink import Uplink, UplinkError
from evenwire_host.waiting import Backoff, Bell


class Fetcher:
    def __init__(
        self,
        state: Path,
        uplink: Uplink,
        problems: Problems,
        databases: Databases,
        keyring: Keyring,
        on_change: Callable[[], None],
    ) -> None:
        self._uplink = uplink
        self._problems = problems
        self._keyring = keyring
        self._on_change = on_change
        self._saved = SavedPlan(state)
        self._bell = Bell()
        self._state: DesiredState | None = None
        self._key_failures: dict[str, Failure] = {}
        self.downloads = Downloads(uplink, problems, databases, self._bell.ring)
        self._save_bell = Bell()
        self.plan = self._saving = self._draft = self._saved.load()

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
        """Save the newest plan and its keys, and then have the agent follow it."""
        plan = self._saving = self._draft
        with self._problems.reporting("Saving client keys"):
            self._keyring.save()
        with self._problems.reporting("Saving the plan"):
            self._saved.save(plan)
        changed, self.plan = plan != self.plan, plan
        if changed:
            self._bell.ring()
            self._on_change()

    def planned(self) -> list[Service]:
        """The services of the published plan, and of those that are on their way to being so."""
        plans = self._draft, self._saving, self.plan
        return [service for plan in plans for service in plan.services.values()]

    def _step(self, state: DesiredState) -> None:
        services = state["services"]
        self.downloads.want(frozenset(filter(None, (each["schedules"] for each in services))))
        self._fetch_keys(services)
        failures = {each["id"]: failure for each in services if (failure := self._failure(each))}
        lasting = {id_: each.error for id_, each in failures.items() if not each.may_pass()}
        awaited = {each["id"] for each in services if self._awaits_database(each)}
        plan = self._draft.updated(state, held=(awaited | failures.keys()) - lasting.keys())
        unfetched = plan.unfetched | {id_: _for_tenant(error) for id_, error in lasting.items()}
        for service_id, failure in list(failures.items())[:1]:
            self._problems.note("Fetching", f"{service_id}: {failure.error}")
        if not failures:
            self._problems.clear("Fetching")
        self._draft = replace(plan, unfetched=unfetched)
        self._save_bell.ring()
        with self._problems.reporting("Removing client keys"):
            self._keyring.keep_only({*plan.held, *(each["id"] for each in self.planned())})

    def _fetch_keys(self, services: list[Service]) -> None:
        failures = {}
        # A service whose fetch has failed goes last, because it may stall again.
        for service in sorted(services, key=lambda each: each["id"] in self._key_failures):
            service_id, began = service["id"], time.monotonic()
            if self._keyring.of(service_id).revision == service["keys_revision"]:
                continue
            try:
                self._keyring.update(service_id, self._uplink.key_changes, self._uplink.tell_keys)
                self._on_change()
            except (UplinkError, OSError) as error:
                earlier = self._key_failures.get(service_id)
                failures[service_id] = Failure(error, earlier.since if earlier else began)
        self._key_failures = failures

    def _failure(self, service: Service) -> Failure | None:
        of_database = self.downloads.failures.get(service["schedules"] or "")
        return of_database or self._key_failures.get(service["id"])

    def _awaits_database(self, service: Service) -> bool:
        checksum, planned = service["schedules"], self._draft.services.get(service["id"])
        if checksum is None or checksum in self.downloads.ready:
            return False
        # After a restart, a database that the saved plan had is trusted while it is being checked.
        had = planned is not None and planned["schedules"] == checksum
        return not had or service["id"] in self._draft.unfetched


def _for_tenant(failure: Exception) -> str:
    """The cause, without the host's paths and addresses."""
    if isinstance(failure, OSError):
        return f"The host cannot store the schedule database: {failure.strerror}."
    if isinstance(failure, CorruptDatabaseError):
        return f"{failure} The last good one stays in force."
    return "The host cannot fetch this service's schedules or keys. It keeps trying."
