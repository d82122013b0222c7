"""Turns each desired state into a plan, by fetching the keys and schedules that it names.

It has a thread of its own, so a slow network never delays the restart of HyPace or of a guest.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path
from typing import TypeVarTuple

from evenwire_host.databases import CorruptDatabaseError, Databases
from evenwire_host.keys import Keyring
from evenwire_host.plan import Plan, SavedPlan
from evenwire_host.problems import Problems
from evenwire_host.protocol import DesiredState, Service
from evenwire_host.uplink import UnavailableError, Uplink, UplinkError
from evenwire_host.waiting import Backoff, Bell

Given = TypeVarTuple("Given")

_RECHECK_S = 2.0
# A brief outage should not fail a rollout, and a lasting one should not hold up the others.
_PATIENT_TRIES = 7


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
        self._databases = databases
        self._keyring = keyring
        self._on_change = on_change
        self._saved = SavedPlan(state)
        self._bell = Bell()
        self._backoff = Backoff(longest=5.0)
        self._state: DesiredState | None = None
        self.plan = self._saved.load()

    def offer(self, state: DesiredState) -> None:
        """Take `state` as the next to work through, in place of any that is still waiting."""
        self._state = state
        self._bell.ring()

    def run(self, in_force: Callable[[], Collection[str | None]]) -> None:
        """Work through states for ever. `in_force` names the databases that HyPace relies on."""
        while True:
            self._bell.wait(self._backoff.failed() if self._step(in_force) else _RECHECK_S)

    def _step(self, in_force: Callable[[], Collection[str | None]]) -> bool:
        """Publish the newest plan, and return whether something is still to be fetched."""
        if (state := self._state) is None:
            return False
        plan = self.plan.updated(state)
        wanted = [each["schedules"] for each in (*self.plan.services.values(), *state["services"])]
        self._on_disk("Removing databases", self._databases.keep_only, {*wanted, *in_force()})
        failures = self._fetch(state["services"])
        passing = any(isinstance(failure, UnavailableError) for failure in failures.values())
        if passing and self._backoff.failures < _PATIENT_TRIES:
            return True
        if not failures:
            self._backoff.succeeded()
        self._publish(replace(plan, unfetched={k: _for_tenant(v) for k, v in failures.items()}))
        return bool(failures)

    def _fetch(self, services: list[Service]) -> dict[str, Exception]:
        failures: dict[str, Exception] = {}
        # All keys come first, so that no revocation waits behind a large database.
        for fetch in (self._fetch_keys, self._fetch_schedules):
            for service in services:
                try:
                    fetch(service)
                except (UplinkError, CorruptDatabaseError, OSError) as error:
                    failures[service["id"]] = error
            self._on_disk("Saving client keys", self._keyring.save)
        for service_id, failure in list(failures.items())[:1]:
            self._problems.note("Fetching", f"{service_id}: {failure}")
        if not failures:
            self._problems.clear("Fetching")
        return failures

    def _fetch_keys(self, service: Service) -> None:
        if self._keyring.of(service["id"]).revision != service["keys_revision"]:
            self._keyring.update(service["id"], self._uplink.key_changes)
            self._on_change()

    def _fetch_schedules(self, service: Service) -> None:
        if service["schedules"] and not self._databases.has(service["schedules"]):
            self._databases.add(service["schedules"], self._uplink.download_schedules)

    def _publish(self, plan: Plan) -> None:
        self._on_disk("Saving the plan", self._saved.save, plan)
        self.plan = plan
        self._on_disk("Removing client keys", self._keyring.keep_only, plan.services)
        self._on_change()

    def _on_disk(self, subject: str, change: Callable[[*Given], None], *arguments: *Given) -> None:
        """A full or failing disk is reported, and stops nothing that can go on from memory."""
        try:
            change(*arguments)
            self._problems.clear(subject)
        except OSError as error:
            self._problems.note(subject, error)


def _for_tenant(failure: Exception) -> str:
    """The cause, without the host's paths and addresses."""
    if isinstance(failure, OSError):
        return f"The host cannot store the schedule database: {failure.strerror}."
    if isinstance(failure, CorruptDatabaseError):
        return f"{failure} The last good one stays in force."
    return "The host cannot fetch this service's schedules or keys. It keeps trying."
