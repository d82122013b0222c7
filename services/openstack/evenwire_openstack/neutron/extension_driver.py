"""Stores a port's service, once the control plane has said that the port's project owns it."""

from typing import Any

from neutron.api.extensions import append_api_extensions_path, register_custom_supported_check
from neutron_lib import exceptions
from neutron_lib.callbacks import events, registry, resources
from neutron_lib.plugins.ml2.api import ExtensionDriver
from oslo_config import cfg
from oslo_log import log

from evenwire_openstack.control import ControlPlane, Json, Refused, Unavailable
from evenwire_openstack.names import SERVICE_ATTRIBUTE
from evenwire_openstack.neutron import extensions
from evenwire_openstack.neutron.extensions.evenwire import ALIAS
from evenwire_openstack.neutron.models import TiedPort

LOG = log.getLogger(__name__)


class ServiceNotFound(exceptions.NotFound):  # type: ignore[misc]
    message = "The port's project has no Evenwire service %(service_id)s."


class ControlPlaneUnavailable(exceptions.ServiceUnavailable):  # type: ignore[misc]
    message = "Evenwire's control plane could not be asked about the service. Try again later."


class EvenwireExtensionDriver(ExtensionDriver):  # type: ignore[misc]
    extension_alias = ALIAS

    def initialize(self) -> None:
        if cfg.CONF.ml2.mechanism_drivers[:1] != ["evenwire"]:
            raise ValueError(
                "evenwire must come first in [ml2] mechanism_drivers, "
                "so that no other driver is offered a tied port."
            )
        self._control = ControlPlane(cfg.CONF)
        append_api_extensions_path(extensions.__path__)
        # OVN's mechanism driver hides every extension that is not on its own list.
        register_custom_supported_check(ALIAS, lambda: True, plugin_agnostic=True)
        # This event comes before the transaction, which should not wait on another service.
        registry.subscribe(
            self._check_owner, resources.PORT, events.BEFORE_CREATE, cancellable=True
        )

    def process_create_port(self, context: Any, data: Json, result: Json) -> None:
        result[SERVICE_ATTRIBUTE] = service_id = data.get(SERVICE_ATTRIBUTE)
        if service_id:
            context.session.add(TiedPort(port_id=result["id"], service_id=service_id))

    def extend_port_dict(self, session: Any, port: Any, result: Json) -> None:
        result[SERVICE_ATTRIBUTE] = port.evenwire.service_id if port.evenwire else None

    def _check_owner(self, resource: str, event: str, trigger: object, payload: Any) -> None:
        port = payload.latest_state
        if service_id := port.get(SERVICE_ATTRIBUTE):
            try:
                self._control.ready_hosts(port["project_id"], service_id)
            except Refused:
                raise ServiceNotFound(service_id=service_id) from None
            except Unavailable as error:
                LOG.warning("Refusing to tie a port to %s: %s", service_id, error)
                raise ControlPlaneUnavailable() from None
