"""The host module makes a KVM host and a Xen host, and each runs a guest from the hardened unit.

Emulation makes this too slow for CI, so only `make test-deploy-hypervisors` collects it.
"""

import pytest

from tests.deploy.lab import PACKAGES, Lab, module, sha256
from tests.deploy.machines import BOOT_S, Image, package
from tests.guests.hosts import build_image
from tests.support.cloud import make_site
from tests.support.servers import wait_until

pytestmark = pytest.mark.timeout(4 * BOOT_S)

GUEST = "srv/images/shop"


# Newer models of CPU crash a paravirtual dom0 under emulation.
@pytest.mark.parametrize(("hypervisor", "cpu"), [("kvm", "max"), ("xen", "Nehalem")])
def test_the_host_serves_from_a_virtual_machine(tmp_path, hypervisor, cpu):
    site = make_site(tmp_path / "files/srv")
    guest = build_image(tmp_path / "guest", site.parent)
    image = Image(tmp_path, "linux-image-amd64", PACKAGES[hypervisor], {GUEST: guest})
    with Lab(tmp_path) as lab:
        lab.open()
        machine = lab.machine(image, 2, cpu)
        machine.start()
        host = module(
            "host",
            name=hypervisor,
            hypervisor=hypervisor,
            dom0={"cpus": 2, "memory_mb": 1024},
            vm_images={"shop": f"/{GUEST}"},
            package={"file": package(), "sha256": sha256(package())},
            **lab.arguments(machine, over_ssh=True),
        )
        lab.tofu.write(host)
        lab.tofu.apply()
        assert lab.tofu.plan() == {}
        visitor = lab.serve("shop", site, memory_mb=192)
        assert visitor.cells_for("page-00.html") > 11_500 // 1232

        domain = f"evenwire-{visitor.instance_id}"
        look = f"{'virsh' if hypervisor == 'kvm' else 'xl'} domid {domain}"
        before = machine.run(look)
        machine.run("systemctl restart evenwire-host")
        visitor.fetch()
        assert machine.run(look) == before

        lab.cloud.tenant.instances.delete(visitor.instance_id)
        lab.cloud.tenant.instances.wait_until_gone(visitor.instance_id, timeout=BOOT_S)
        wait_until(lambda: machine.attempt(look).returncode, "the domain to go")
        assert domain not in machine.run("ls /dev/shm /var/lib/evenwire-machines")
        lab.tofu.destroy()
