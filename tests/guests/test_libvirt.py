"""A Linux guest under QEMU's emulation, through libvirt."""

import pytest

from tests.guests.hosts import SCRIPTS, SLOW_S, Sandbox, shaped_shell
from tests.guests.machines import MACHINES, MachineTests, boot_id
from tests.support.servers import EVENWIRE, wait_until
from tests.support.traffic import arrives

HOST = Sandbox


class TestLibvirt(MachineTests):
    def test_the_ring_is_private_to_qemus_user(self, host, guest, url):
        user = host.sh(f"stat -c %u /proc/$(cat /run/libvirt/qemu/{guest.name}.pid)")
        assert host.sh(f"stat -c '%u %a' /dev/shm/{guest.name}") == f"{user} 600"

    def test_a_guest_outlives_libvirtd(self, cloud, host, guest, url):
        def error():
            return cloud.operator.hosts.get(host.host_id).error or ""

        before = boot_id(url)
        host.end(host.sh("cat /run/libvirtd.pid"), "KILL")
        wait_until(lambda: "virsh failed" in error(), "the agent to notice")
        guest.serves(url)
        host.sh(SCRIPTS / "start-libvirt")
        wait_until(lambda: not error(), "the agent to recover")
        assert boot_id(url) == before

    def test_a_guest_that_crashes_is_started_again(self, url):
        before = boot_id(url)
        shaped_shell(url, "(sleep 3; echo c >/proc/sysrq-trigger) >/dev/null 2>&1 &")
        wait_until(lambda: boot_id(url) != before, "another boot", SLOW_S)

    def test_a_half_made_domain_may_end_by_itself_while_it_is_destroyed(self, host, guest, url):
        before = boot_id(url)
        host.end_agent("KILL")
        host.sh(f"rm {MACHINES}/{guest.name}/started.json")
        stuck = f'[ "$5" != {guest.name} ] || {{ echo it is stuck >&2; exit 1; }}'
        with pytest.raises(AssertionError, match="virsh failed: it is stuck"):
            host.resume_agent(host.wrap("virsh", on_destroy=stuck))
        host.resume_agent(host.wrap("virsh", on_destroy='$real "$@"'))
        assert boot_id(url) != before
        host.end_agent("TERM")
        host.resume_agent()

    def test_a_guest_that_will_not_shut_down_delays_no_revocation(self, cloud, host, guest, url):
        shaped_shell(url, "kill $(pidof acpid) || true")
        key_id, config = cloud.key(guest.service)
        other_url, before = cloud.connect(None, host.endpoint, config), host.domains()
        guest.serves(other_url)
        cloud.tenant.instances.reboot(guest.id)
        guest.reach("starting")
        cloud.tenant.keys.revoke(guest.service.id, key_id)
        wait_until(lambda: not arrives(other_url, guest.site, timeout=4), "the revocation")
        assert host.domains() == before
        guest.settle()
        assert host.domains() != before

    def test_what_the_host_lacks_is_refused_at_the_start(self, host):
        run = f"! {EVENWIRE} host run --state /run/other --listen 127.0.0.1:0 --hypervisor"
        for options, cause in {
            "kvm": "cannot run x86-64 guests with kvm",
            "qemu --guest-bridge lo": "no bridge named lo",
            "qemu --vm-image shop=/run": "/run is not an image",
            "qemu --libvirt-uri qemu:///system?socket=/run/none": "virsh failed",
            "xen": "no /dev/xen/gntdev",
        }.items():
            (line,) = host.sh(f"export EVENWIRE_JOIN_TOKEN=x; {run} {options} 2>&1").splitlines()
            assert cause in line
