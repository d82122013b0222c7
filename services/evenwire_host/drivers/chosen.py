"""The drivers that the operator's options ask for. Making one probes what it needs."""

from evenwire_host.drivers import Driver
from evenwire_host.drivers.libvirt import Libvirt
from evenwire_host.drivers.machines import Hypervisor, MachineDriver
from evenwire_host.drivers.openstack import OpenStackDriver
from evenwire_host.drivers.process import ProcessDriver
from evenwire_host.drivers.xen import Xen
from evenwire_host.options import Options
from evenwire_host.usage import Count


def drivers(options: Options, count: Count = lambda *_: None) -> list[Driver]:
    """An instance goes to the first that runs it. `count` meters what the defences do."""
    chosen: list[Driver] = [OpenStackDriver()] if options.openstack else []
    if kind := options.hypervisor:
        hypervisor: Hypervisor = Xen() if kind == "xen" else Libvirt(kind, options.libvirt_uri)
        chosen.append(MachineDriver(hypervisor, options))
    return [*chosen, ProcessDriver(options.images)]
