"""What a flavor and a scheduler hint ask of Evenwire."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

from evenwire_openstack.control import is_id
from evenwire_openstack.names import SERVICE_HINT

PREFIX = "evenwire:"


class ExtraSpec(NamedTuple):
    values: Mapping[str, object]
    description: str


_BOOLEAN = {"true": True, "false": False}

EXTRA_SPECS = {
    "replicas": ExtraSpec(
        {"1": 1, "3": 3, "5": 5},
        "Makes the flavor a shaped one, and says on how many hosts its service runs.",
    ),
    "spread": ExtraSpec(
        {"rack": "rack", "zone": "zone"}, "Puts each replica in a different rack or zone."
    ),
    "require_masked": ExtraSpec(_BOOLEAN, "Uses only hosts whose grade is masked."),
    "network": ExtraSpec(_BOOLEAN, "Allows ordinary ports, whose traffic is not protected."),
}


class BadShape(ValueError):
    pass


@dataclass(frozen=True)
class Shape:
    replicas: int
    spread: str | None = None
    require_masked: bool = False
    network: bool = False


def is_shaped(extra_specs: Mapping[str, str]) -> bool:
    """Any key counts, so that a mistyped flavor is refused and not taken for an ordinary one."""
    return any(key.startswith(PREFIX) for key in extra_specs)


def shape_of(extra_specs: Mapping[str, str]) -> Shape:
    """Check everything again: Nova runs validators only from microversion 2.86."""
    asked = {}
    for key, text in extra_specs.items():
        if key.startswith(PREFIX):
            asked[key.removeprefix(PREFIX)] = _value(key, text)
    if "replicas" not in asked:
        raise BadShape(f"The flavor needs {PREFIX}replicas to be a shaped one.")
    return Shape(**asked)  # type: ignore[arg-type]


def reservation_request(
    project_id: str,
    hints: Mapping[str, Sequence[object]],
    extra_specs: Mapping[str, str],
    cpus: int,
    memory_mb: int,
) -> dict[str, object]:
    """`project_id` must be Nova's word for the owner: anyone can send any hint."""
    shape = asdict(shape_of(extra_specs))
    match hints.get(SERVICE_HINT):
        case [str(service_id)] if is_id(service_id):
            size = {"cpus": cpus, "memory_mb": memory_mb}
            return {"project_id": project_id, "service_id": service_id, **size, **shape}
    raise BadShape(f"A shaped server needs one service's ID in the scheduler hint {SERVICE_HINT}.")


def _value(key: str, text: str) -> object:
    spec = EXTRA_SPECS.get(key.removeprefix(PREFIX))
    if spec is None:
        raise BadShape(f"The flavor has {key!r}, which Evenwire does not know.")
    if text not in spec.values:
        raise BadShape(f"The flavor's {key} is {text!r}. Use one of: {', '.join(spec.values)}.")
    return spec.values[text]
