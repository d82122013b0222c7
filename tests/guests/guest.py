"""A guest as its tenant handles it."""

from tests.guests.hosts import SLOW_S
from tests.support.control import unique
from tests.support.servers import wait_until
from tests.support.traffic import arrives


class Guest:
    """An instance of a new service, and a client of it."""

    def __init__(self, cloud, host, site, schedule_set, image="site", **fields):
        self.cloud, self.site = cloud, site
        self.service = cloud.tenant.services.create(unique("vm"), schedule_set_id=schedule_set.id)
        cloud.grant(image)
        if fields.get("network"):
            cloud.operator.tenants.update(cloud.tenant_id, networked_instances=2)
        if hypervisor := getattr(host, "hypervisor", None):
            fields["requires"] = [hypervisor]
        self.id = cloud.tenant.instances.create(self.service.id, image, memory_mb=192, **fields).id
        self.name = f"evenwire-{self.id}"
        self.config = cloud.folder / f"{self.id}.conf"
        self.config.touch(0o600)
        self.config.write_text(cloud.tenant.keys.create(self.service.id).config)
        self._endpoint = host.endpoint

    def instance(self):
        return self.cloud.tenant.instances.get(self.id)

    def reach(self, state):
        wait_until(lambda: self.instance().state == state, f"a guest that is {state}", SLOW_S)

    def settle(self):
        def complete():
            return self.cloud.tenant.services.rollout(self.service.id).state == "complete"

        wait_until(complete, "the rollout", SLOW_S)

    def connect(self, endpoint=None):
        self.settle()
        return self.cloud.connect(None, endpoint or self._endpoint, self.config)

    def serves(self, url, name="page-03.html"):
        """Wait until the guest has booted, or has come back."""
        wait_until(lambda: arrives(url, self.site, name, timeout=20), name, SLOW_S)

    def delete(self):
        self.cloud.tenant.instances.delete(self.id)
        self.cloud.tenant.instances.wait_until_gone(self.id, timeout=SLOW_S)
