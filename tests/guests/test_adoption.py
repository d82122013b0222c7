"""An agent adopts no guest that it would protect less than the last agent did."""

import pytest

from evenwire_host.core import storage
from evenwire_host.core.errors import HostError
from evenwire_host.core.options import Options
from evenwire_host.guests.machines.driver import MachineDriver
from tests.guests.benches import Hypervisor, instance


def test_a_guest_with_a_network_is_not_adopted_unfiltered(tmp_path):
    hypervisor, home = Hypervisor(), tmp_path / "machines" / "evenwire-a"
    options = Options(state=tmp_path, hypervisor="kvm", machine_dir=home.parent)
    driver = MachineDriver(hypervisor, options)
    home.mkdir()
    storage.write_json(home / "started.json", instance("a", network=True))
    hypervisor.domains[home.name] = None
    with pytest.raises(HostError, match="evenwire-a relies on a filtered network"):
        driver.survivors()
