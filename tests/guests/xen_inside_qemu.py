"""A Xen guest's whole life. It is too slow for CI, so only `make test-guests-xen` collects it."""

from tests.guests.hosts import XenHost
from tests.guests.machines import MachineTests

HOST = XenHost


class TestXen(MachineTests):
    pass
