"""The filter and the weigher for nova-scheduler."""

from collections.abc import Iterable

from nova.objects.request_spec import RequestSpec
from nova.scheduler.filters import BaseHostFilter
from nova.scheduler.host_manager import HostState
from nova.scheduler.weights import BaseHostWeigher
from oslo_config import cfg
from oslo_log import log

from evenwire_openstack.control import ControlError, ControlPlane
from evenwire_openstack.names import DRIVER_STAT, SERVICE_HINT
from evenwire_openstack.nova.shape import BadShape, is_shaped, reservation_request

LOG = log.getLogger(__name__)

cfg.CONF.register_opt(
    cfg.FloatOpt(
        "weight_multiplier",
        default=10,
        help="How strongly ordinary servers avoid HyPace hosts. Nova's own weighers have 1.",
    ),
    group="evenwire",
)


class EvenwireFilter(BaseHostFilter):  # type: ignore[misc]
    """Passes only the host that the control plane has reserved for a shaped server.

    A filter is never told which of its hosts won, and Nova retries on the others without asking
    again. With one host there is no choice left to make, and no alternate.
    """

    def __init__(self) -> None:
        if cfg.CONF.filter_scheduler.enabled_filters[-1] != "EvenwireFilter":
            raise ValueError(
                "EvenwireFilter must come last in [filter_scheduler] enabled_filters, "
                "so that it reserves only hosts that the other filters accept."
            )
        self._control = ControlPlane(cfg.CONF)

    def filter_all(self, hosts: Iterable[HostState], spec: RequestSpec) -> list[HostState]:
        hints = spec.scheduler_hints or {}
        ordinary = not is_shaped(spec.flavor.extra_specs) and SERVICE_HINT not in hints
        # A rebuild with a new image asks only whether the server may stay where it is.
        if ordinary or hints.get("_nova_check_type") == ["rebuild"]:
            return list(hosts)
        able = {state.host: state for state in hosts if DRIVER_STAT in state.stats}
        try:
            host = self._reserve(spec, sorted(able))
        except (BadShape, ControlError) as error:
            LOG.warning("Evenwire passes no host: %s", error, instance_uuid=spec.instance_uuid)
            return []
        return [state for name, state in able.items() if name == host]

    def _reserve(self, spec: RequestSpec, hosts: list[str]) -> str:
        flavor = spec.flavor
        request = reservation_request(
            spec.project_id,
            spec.scheduler_hints or {},
            flavor.extra_specs,
            flavor.vcpus,
            flavor.memory_mb,
        )
        if spec.num_instances > 1:
            # Nova would offer the second server only the host that passed for the first.
            raise BadShape("Create each shaped server by a request of its own.")
        if not hosts:
            raise BadShape("No host that Nova would accept runs Evenwire's compute driver.")
        move = self._control.reservation(spec.instance_uuid) is not None
        held = self._control.reserve(spec.instance_uuid, request | {"hosts": hosts, "move": move})
        return held.moving_to or held.host


class EvenwireWeigher(BaseHostWeigher):  # type: ignore[misc]
    """Steers ordinary servers away from HyPace hosts.

    Placement knows nothing of room that is held for a replica with no server yet, and a busy
    neighbour makes HyPace late. It asks the control plane nothing, so an outage slows no one.
    """

    minval = 0
    maxval = 1

    def weight_multiplier(self, host_state: HostState) -> float:
        return float(cfg.CONF.evenwire.weight_multiplier)

    def _weigh_object(self, host_state: HostState, spec: RequestSpec) -> float:
        return 0 if DRIVER_STAT in host_state.stats else 1
