"""A KVM host inside QEMU. It is too slow for CI, so only `make test-guests-kvm` collects it."""

from tests.guests.hosts import KvmHost, shaped_shell
from tests.guests.machines import MachineTests

HOST = KvmHost


class TestKvm(MachineTests):
    def test_the_guest_runs_on_kvm(self, url):
        assert (
            shaped_shell(url, "dmesg | grep -o 'Hypervisor detected.*'")
            == "Hypervisor detected: KVM"
        )
