"""The timing defences: their names, which an instance wants, and how long they hold it up."""

from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from evenwire_host.errors import HostError
from evenwire_host.options import Options
from evenwire_host.plan import Plan
from evenwire_host.protocol import Instance

MITIGATION_DOMAIN = "mitigation-domain"
MEDIAN_TIMING = "median-timing"
TIME_BLURRING = "time-blurring"
MINIMUM_RUN_TIME = "minimum-run-time"
CLEANSING = "cleansing"

_FIELDS = {
    MITIGATION_DOMAIN: "mitigation_domain",
    MEDIAN_TIMING: "replica_set",
    TIME_BLURRING: "blur_ms_per_day",
    MINIMUM_RUN_TIME: "min_run_us",
    CLEANSING: "cleansing",
}
# The longest wait for a proposal, the offset, and a step; see isolation/gate/quorum.h.
_MEDIAN_DELAY_US = 25_000

# Three neighbours on the core, each of which can stretch its turn to about twice the floor.
_TURNS_WAITED = 6


def wanted(instance: Instance) -> set[str]:
    return {name for name, field in _FIELDS.items() if instance.get(field) is not None}


def delay_us(instance: Instance, options: Options) -> int:
    """The most that the instance's defences add to a response's time. It depends on no guest."""
    if domain := instance.get("mitigation_domain"):
        # A request waits for one boundary, and its response for another.
        return 2 * domain["interval_us"]
    if instance.get("replica_set"):
        return _MEDIAN_DELAY_US
    return _blur_delay_us(options) + _turn_delay_us(instance, options)


def _blur_delay_us(options: Options) -> int:
    """A guest finds a request by a timer, which anyone's blurring can hold back by one step."""
    return (1 << options.blur_bits) // 1000 if options.blur_bits else 0


def _turn_delay_us(instance: Instance, options: Options) -> int:
    floor_us = options.min_run_us or 0
    if options.hypervisor == "xen":  # Every guest waits out the rate limit of the one that runs.
        return floor_us
    takes_turns = wanted(instance) & {MINIMUM_RUN_TIME, CLEANSING}
    return _TURNS_WAITED * floor_us if takes_turns else 0


def with_delays(plan: Plan, options: Options) -> Plan:
    """The plan, with each service's schedules starting after its guest's worst delay."""
    services = dict(plan.services)
    for service_id, instance_id in plan.serving().items():
        if service_id in services and (delay := delay_us(plan.instances[instance_id], options)):
            service = services[service_id] = services[service_id].copy()
            service["settings"] = service["settings"] | {"delay_us": delay}
    return replace(plan, services=services)


def plugin(name: str) -> Path:
    """One of the QEMU plugins that are built from hypervisor-core/isolation/qemu."""
    path = Path(str(files("evenwire_host") / "qemu" / f"{name}.so"))
    if not path.is_file():
        raise HostError(f"The QEMU plugin {name}.so is not installed. Reinstall evenwire.")
    return path
