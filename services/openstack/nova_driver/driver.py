"""Nova's libvirt driver, with a ring for each shaped server and no NIC for a tied port.

Most of these methods are private to Nova, so each of its releases has to be tested.
"""

from typing import Any

from lxml import etree
from nova.network.model import NetworkInfo
from nova.objects.instance import Instance
from nova.virt.libvirt import config, driver
from oslo_config import cfg

from evenwire_openstack.nova.guard import Guard, check_ports, untied
from evenwire_openstack.nova.shape import is_shaped

from . import ring

cfg.CONF.register_opt(
    cfg.StrOpt("qemu_user", default="libvirt-qemu", help="The user as whom libvirt runs QEMU."),
    group="evenwire",
)


class RingDevice(config.LibvirtConfigGuestDevice):  # type: ignore[misc]
    def __init__(self, server_id: str) -> None:
        super().__init__(root_name="shmem")
        self._name = ring.path(server_id).name

    def format_dom(self) -> Any:
        device = super().format_dom()
        device.set("name", self._name)
        etree.SubElement(device, "model", type="ivshmem-plain")
        etree.SubElement(device, "size", unit="M").text = str(ring.SIZE_MB)
        return device


class LibvirtDriver(Guard, driver.LibvirtDriver):  # type: ignore[misc]
    def _get_guest_config(
        self, instance: Instance, network_info: NetworkInfo, *args: Any, **kwargs: Any
    ) -> config.LibvirtConfigGuest:
        check_ports(instance, network_info)
        guest = super()._get_guest_config(instance, untied(network_info), *args, **kwargs)
        if is_shaped(instance.flavor.extra_specs):
            guest.add_device(RingDevice(instance.uuid))
        return guest

    # The ring lasts as long as the domain's definition, which Nova makes anew at every start.

    def _create_guest(
        self, context: Any, xml: str, instance: Instance, *args: Any, **kwargs: Any
    ) -> Any:
        if is_shaped(instance.flavor.extra_specs):
            ring.make(instance.uuid, cfg.CONF.evenwire.qemu_user)
        return super()._create_guest(context, xml, instance, *args, **kwargs)

    def _undefine_domain(self, instance: Instance, *args: Any, **kwargs: Any) -> None:
        super()._undefine_domain(instance, *args, **kwargs)
        if ring.path(instance.uuid).exists():
            ring.remove(instance.uuid)

    # A tied port has nothing to plug, to wait for, or for the guest to configure.

    def plug_vifs(self, instance: Instance, network_info: NetworkInfo) -> None:
        super().plug_vifs(instance, untied(network_info))

    def _unplug_vifs(
        self, instance: Instance, network_info: NetworkInfo, ignore_errors: bool
    ) -> None:
        super()._unplug_vifs(instance, untied(network_info), ignore_errors)

    def _get_neutron_events(self, network_info: NetworkInfo) -> Any:
        return super()._get_neutron_events(untied(network_info))

    def _hard_reboot(
        self, context: Any, instance: Instance, network_info: NetworkInfo, *args: Any, **kwargs: Any
    ) -> None:
        super()._hard_reboot(context, instance, untied(network_info), *args, **kwargs)

    def _create_configdrive(
        self, context: Any, instance: Instance, injection_info: Any, *args: Any, **kwargs: Any
    ) -> None:
        seen = injection_info._replace(network_info=untied(injection_info.network_info))
        super()._create_configdrive(context, instance, seen, *args, **kwargs)
