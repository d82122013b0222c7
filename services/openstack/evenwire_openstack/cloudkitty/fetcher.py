"""Names the projects that have an Evenwire tenant, as the scopes to rate."""

from cloudkitty.fetcher import BaseFetcher
from oslo_config import cfg

from evenwire_openstack.control import ControlPlane


class EvenwireFetcher(BaseFetcher):  # type: ignore[misc]
    name = "evenwire"

    def __init__(self) -> None:
        self._control = ControlPlane(cfg.CONF)

    def get_tenants(self) -> list[str]:
        return self._control.projects()
