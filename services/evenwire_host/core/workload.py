"""Everything that this host should run: the desired state, and guests that it leaves unnamed."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from evenwire_host.core import storage
from evenwire_host.core.protocol import Crawl, DesiredState, Instance, Service


def release_tag(service: Service) -> str | None:
    """Return the 16 hex digits by which HyPace and the guest know a published site's release.

    They hash all that the release's bundles depend on, so they are the same on every host.
    """
    if not (release := service.get("release")):
        return None
    causes = [release["manifest"], service["schedules"], service.get("origins", [])]
    return hashlib.sha256(json.dumps(causes).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Workload:
    generation: int = 0
    services: dict[str, Service] = field(default_factory=dict)
    instances: dict[str, Instance] = field(default_factory=dict)
    crawls: list[Crawl] = field(default_factory=list)
    unfetched: dict[str, str] = field(default_factory=dict)
    """For each service that lacks its schedules or keys, the reason, fit for its tenant."""
    remove: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    """Services whose change must wait, so they and their guests stay as they were."""

    def updated(self, state: DesiredState, held: Collection[str] = ()) -> "Workload":
        """Follow `state`, except for the `held` services, and destroy only what it says to.

        A control plane that was restored from a backup does not know of newer guests.
        """
        instances = (each for each in state["instances"] if each["service_id"] not in held)
        named = {storage.safe_name(each["id"]): each for each in instances}
        decided = named.keys() | state["remove"]
        strays = {id_: each for id_, each in self.instances.items() if id_ not in decided}
        in_use = {stray["service_id"] for stray in strays.values()}.union(held)
        services = {id_: each for id_, each in self.services.items() if id_ in in_use}
        told = {storage.safe_name(each["id"]): each for each in state["services"]}
        return Workload(
            generation=state["generation"],
            services=services | {id_: each for id_, each in told.items() if id_ not in held},
            instances=strays | named,
            crawls=[c for c in state["crawls"] if c["service_id"] not in held or c in self.crawls],
            unfetched={id_: cause for id_, cause in self.unfetched.items() if id_ in held},
            remove=state["remove"],
            held=sorted(held),
        )

    def serving(self) -> dict[str, str]:
        """The instance that serves each service. One in the desired state wins over a stray."""
        return {instance["service_id"]: id_ for id_, instance in self.instances.items()}


class SavedWorkload:
    """The workload on disk, from which the agent starts before it hears from the control plane."""

    def __init__(self, state: Path) -> None:
        self._path = state / "plan.json"
        self._saved = storage.read_json(self._path)

    def load(self) -> Workload:
        return Workload(**self._saved) if self._saved else Workload()

    def save(self, workload: Workload) -> None:
        fields = {
            "generation": workload.generation,
            "services": workload.services,
            "instances": workload.instances,
            "unfetched": workload.unfetched,
            "held": workload.held,
        }
        if fields != self._saved:
            storage.write_json(self._path, fields)
            self._saved = fields
