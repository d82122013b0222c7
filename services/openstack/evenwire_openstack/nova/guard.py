"""What a compute driver must refuse for a shaped server, whatever the hypervisor."""

from typing import Any

from nova import exception
from nova.network.model import VIF, NetworkInfo
from nova.objects.instance import Instance
from nova.virt.driver import ComputeDriver

from evenwire_openstack.names import DRIVER_STAT, VIF_TYPE
from evenwire_openstack.nova.shape import PREFIX, is_shaped, shape_of


class PortRefused(exception.Invalid):  # type: ignore[misc]
    msg_fmt = "Port %(port)s %(problem)s."


class Guard(ComputeDriver):  # type: ignore[misc]
    """Goes before a real driver among a class's bases."""

    def get_available_resource(self, nodename: str) -> dict[str, Any]:
        resources = dict(super().get_available_resource(nodename))
        resources["stats"] = {**resources.get("stats", {}), DRIVER_STAT: "1"}
        return resources

    def spawn(self, context: Any, instance: Instance, *args: Any, **kwargs: Any) -> None:
        try:
            check_ports(instance, kwargs.get("network_info") or [])
        except PortRefused as refusal:
            # With any other error, the owner would read only that Nova ran out of retries.
            raise exception.BuildAbortException(
                instance_uuid=instance.uuid, reason=refusal.format_message()
            ) from refusal
        super().spawn(context, instance, *args, **kwargs)

    def attach_interface(self, context: Any, instance: Instance, image_meta: Any, vif: VIF) -> None:
        check_ports(instance, [vif])
        if not is_tied(vif):
            super().attach_interface(context, instance, image_meta, vif)

    def detach_interface(self, context: Any, instance: Instance, vif: VIF) -> None:
        if not is_tied(vif):
            super().detach_interface(context, instance, vif)

    def check_can_live_migrate_source(
        self, context: Any, instance: Instance, *args: Any, **kwargs: Any
    ) -> Any:
        if is_shaped(instance.flavor.extra_specs):
            raise exception.MigrationPreCheckError(
                reason="A shaped server's ring cannot move while it runs. Migrate it cold."
            )
        return super().check_can_live_migrate_source(context, instance, *args, **kwargs)

    def suspend(self, context: Any, instance: Instance) -> None:
        # Nova leaves the server as it was only after this error.
        if is_shaped(instance.flavor.extra_specs):
            raise NotImplementedError("A shaped server's ring cannot be saved. Pause or stop it.")
        super().suspend(context, instance)


def is_tied(vif: VIF) -> bool:
    return bool(vif["type"] == VIF_TYPE)


def untied(vifs: NetworkInfo | None) -> NetworkInfo:
    return NetworkInfo([vif for vif in vifs or [] if not is_tied(vif)])


def check_ports(instance: Instance, vifs: NetworkInfo) -> None:
    extra_specs = instance.flavor.extra_specs
    shaped = is_shaped(extra_specs)
    for vif in vifs:
        if is_tied(vif) and not shaped:
            problem = "is tied to an Evenwire service, so it needs a server with a shaped flavor"
            raise PortRefused(port=vif["id"], problem=problem)
        if shaped and not is_tied(vif) and not shape_of(extra_specs).network:
            problem = (
                f"would be an unshaped way out, which needs a flavor with {PREFIX}network=true"
            )
            raise PortRefused(port=vif["id"], problem=problem)
