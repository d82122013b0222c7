"""A Xen host inside QEMU, with the agent and HyPace in dom0, and paravirtual Linux guests."""

from tests.guests.hosts import SLOW_S, XenHost
from tests.guests.machines import ShapingTests, boot_id
from tests.support.servers import wait_until

HOST = XenHost


class TestXen(ShapingTests):
    def test_the_host_offers_the_memory_that_dom0_does_not_have(self, cloud, host):
        assert 1500 < cloud.operator.hosts.get(host.host_id).facts.memory_mb < 1536

    def test_a_bad_ring_fails_only_its_own_guest(self, host, guest, url):
        """dom0 writes what the guest could, since the guest would lose the tests' way in."""
        key = f"/local/domain/{host.domains()[guest.name]}/data/evenwire/ring"
        good = host.sh(f"xenstore-read {key}")
        before = boot_id(url), host.hypace_pid()
        never_granted = " ".join(map(str, range(20_000, 20_064)))
        half_granted = " ".join([*good.split()[:255], "999999999"])
        for value, cause in (
            (never_granted, "cannot map"),
            (r"\xff\x00 $(reboot)", "distinct grant references"),
            (half_granted, "cannot map"),
        ):
            host.sh(f"xenstore-write {key} '{value}'")
            wait_until(lambda c=cause: c in (guest.instance().error or ""), cause, SLOW_S)
        host.sh(f"xenstore-write {key} '{good}'")
        guest.reach("running")
        assert (boot_id(url), host.hypace_pid()) == before
