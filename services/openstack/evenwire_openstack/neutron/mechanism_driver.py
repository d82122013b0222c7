"""Binds a tied port only on a ready HyPace host, and lets no other driver bind it."""

from typing import Any

from neutron_lib import constants, exceptions
from neutron_lib.api.definitions import portbindings
from neutron_lib.plugins.ml2 import api
from oslo_config import cfg
from oslo_log import log

from evenwire_openstack.control import ControlError, ControlPlane
from evenwire_openstack.names import SERVICE_ATTRIBUTE, VIF_TYPE

LOG = log.getLogger(__name__)

_NO_WAY_OUT = {VIF_TYPE, portbindings.VIF_TYPE_UNBOUND, portbindings.VIF_TYPE_BINDING_FAILED}


class TiedPortMisused(exceptions.BadRequest):  # type: ignore[misc]
    message = "Port %(id)s is tied to an Evenwire service, so %(limit)s."


class EvenwireMechanismDriver(api.MechanismDriver):  # type: ignore[misc]
    # ML2 offers a port that has no address only to drivers that say this.
    connectivity = portbindings.CONNECTIVITY_L2

    def initialize(self) -> None:
        self._control = ControlPlane(cfg.CONF)

    def bind_port(self, context: Any) -> None:
        if not context.current.get(SERVICE_ATTRIBUTE):
            return
        segment = context.segments_to_bind[0][api.ID]
        # If this driver sets no binding, or raises, ML2 offers the port to the next one.
        if self._is_ready(context):
            context.set_binding(segment, VIF_TYPE, {}, status=constants.PORT_STATUS_ACTIVE)
        else:
            context.set_binding(segment, portbindings.VIF_TYPE_BINDING_FAILED, {})

    def update_port_precommit(self, context: Any) -> None:
        port = context.current
        if not port.get(SERVICE_ATTRIBUTE):
            return
        # ML2 can pass over this driver, as it does for a port with guaranteed bandwidth.
        if context.vif_type not in _NO_WAY_OUT:
            raise TiedPortMisused(id=port["id"], limit="no other driver may bind it")
        if port[portbindings.VNIC_TYPE] != portbindings.VNIC_NORMAL:
            raise TiedPortMisused(id=port["id"], limit="its VNIC type must be normal")
        owner = port["device_owner"]
        if owner and not owner.startswith(constants.DEVICE_OWNER_COMPUTE_PREFIX):
            raise TiedPortMisused(id=port["id"], limit="only a server may own it")

    create_port_precommit = update_port_precommit

    def filter_hosts_with_segment_access(self, *args: Any, **kwargs: Any) -> set[str]:
        """Add no host. The default would turn this filtering off for the other drivers too."""
        return set()

    def _is_ready(self, context: Any) -> bool:
        port = context.current
        try:
            ready = self._control.ready_hosts(port["project_id"], port[SERVICE_ATTRIBUTE])
        except ControlError as error:
            LOG.warning("Not binding port %s: %s", port["id"], error)
            return False
        if context.host not in ready:
            LOG.warning("Not binding port %s: %s is not a ready host.", port["id"], context.host)
        return context.host in ready
