"""The compute driver inside Nova's real API, conductor, compute manager and libvirt driver.

Only libvirt, the disks and Neutron are Nova's own fakes. The ring is a real file.
"""

import getpass
import stat
import sys
from pathlib import Path
from unittest import mock
from uuid import uuid4

import fixtures
import pytest
from lxml import etree
from nova.tests import fixtures as nova_fixtures
from nova.tests.functional.api.client import OpenStackApiException
from nova.tests.functional.libvirt import base
from nova.virt.evenwire import ring

SCHEMA = etree.RelaxNG(file="/usr/share/libvirt/schemas/domain.rng")
SHAPED = {"evenwire:replicas": "1"}


class TestDriver(base.ServersTestBase):
    microversion = "latest"
    ADMIN_API = True

    def _setup_scheduler_service(self):
        self.flags(group="wsgi", api_paste_config=f"{sys.prefix}/etc/nova/api-paste.ini")
        return super()._setup_scheduler_service()

    def _setup_compute_service(self):
        self.flags(compute_driver="evenwire.LibvirtDriver")

    def _clear_attrs(self):
        """Nova would delete pytest's attributes with its own."""

    def setUp(self):
        super().setUp()
        self.flags(group="evenwire", qemu_user=getpass.getuser())
        self.rings = Path(self.useFixture(fixtures.TempDir()).path)
        self.useFixture(fixtures.MockPatchObject(ring, "FOLDER", self.rings))
        self.useFixture(nova_fixtures.PrivsepFixture())
        self.start_compute("first")

    def port(self, vif_type):
        port = self.neutron.create_port({"port": {}})["port"]
        self.neutron._ports[port["id"]].update({"binding:vif_type": vif_type, "status": "DOWN"})
        if vif_type == "ovs":
            self.neutron._ports[port["id"]]["status"] = "ACTIVE"
        return port["id"]

    def boot(self, extra_specs, *ports, state="ACTIVE", **fields):
        flavor = self._create_flavor(extra_spec=extra_specs)
        networks = [{"port": port} for port in ports] or "none"
        body = self._build_server(flavor_id=flavor, networks=networks) | fields
        return self._wait_for_state_change(self.api.post_server({"server": body}), state)

    def defined(self, host="first"):
        """Spy on the XML that a host's libvirt is given."""
        libvirt = self.computes[host].driver._host.get_connection()
        spy = fixtures.MockPatchObject(libvirt, "defineXML", wraps=libvirt.defineXML)
        calls = self.useFixture(spy).mock.call_args_list
        return lambda: [etree.fromstring(call.args[0]) for call in calls]

    def ring_of(self, server):
        return self.rings / f"evenwire-{server['id']}"

    def assert_shaped(self, domain, server, nics=0):
        SCHEMA.assertValid(domain)
        [device] = domain.findall("devices/shmem")
        assert device.get("name") == self.ring_of(server).name
        assert device.find("model").get("type") == "ivshmem-plain"
        assert (device.findtext("size"), device.find("size").get("unit")) == ("4", "M")
        assert len(domain.findall("devices/interface")) == nics

    def test_a_shaped_server_has_a_private_ring_and_no_nic_until_it_is_deleted(self):
        domains = self.defined()
        server = self.boot(SHAPED, self.port("evenwire"))
        [domain] = domains()
        self.assert_shaped(domain, server)
        file = self.ring_of(server).stat()
        assert (stat.S_IMODE(file.st_mode), file.st_size) == (0o600, 4 << 20)

        domain.find("devices/shmem/model").set("type", "no-such-model")
        assert not SCHEMA.validate(domain)

        self._delete_server(server)
        assert [*self.rings.iterdir()] == []

    def test_every_start_gets_an_empty_ring(self):
        self.flags(group="workarounds", wait_for_vif_plugged_event_during_hard_reboot=["normal"])
        domains = self.defined()
        server = self.boot(SHAPED, self.port("evenwire"))
        for restart in (
            lambda: self._reboot_server(server, hard=True),
            lambda: (self._stop_server(server), self._start_server(server)),
            lambda: self._rebuild_server(server, server["image"]["id"]),
        ):
            self.ring_of(server).write_bytes(b"left by the last boot")
            restart()
            assert self.ring_of(server).read_bytes() == bytes(4 << 20)
        assert len(domains()) == 4
        for domain in domains():
            self.assert_shaped(domain, server)

    def test_the_ring_follows_a_cold_migration(self):
        self.start_compute("second")
        driver = self.computes["first"].driver
        self.useFixture(
            fixtures.MockPatchObject(driver, "migrate_disk_and_power_off", return_value="{}")
        )
        there, back = self.defined("second"), self.defined("first")
        server = self.boot(SHAPED, self.port("evenwire"), host="first")
        self._migrate_server(server)
        self.assert_shaped(there()[0], server)
        self._revert_resize(server)
        self.assert_shaped(back()[1], server)
        assert self.ring_of(server).exists()

        # Both hosts share the folder and the config here. The source must remove its own ring.
        self._migrate_server(server)
        self.flags(host="first")
        self._confirm_resize(server)
        assert not self.ring_of(server).exists()

    def test_an_ordinary_server_has_its_nic_and_no_ring(self):
        domains = self.defined()
        self.boot({}, self.port("ovs"))
        [domain] = domains()
        assert len(domain.findall("devices/interface")) == 1
        assert domain.findall("devices/shmem") == []
        assert [*self.rings.iterdir()] == []

    def test_an_ordinary_port_needs_a_flavor_that_allows_it(self):
        domains = self.defined()
        refused = self.boot(SHAPED, self.port("evenwire"), self.port("ovs"), state="ERROR")
        assert "evenwire:network=true" in refused["fault"]["message"]
        assert domains() == []

        allowing = SHAPED | {"evenwire:network": "true"}
        server = self.boot(allowing, self.port("evenwire"), self.port("ovs"))
        self.assert_shaped(domains()[0], server, nics=1)

    def test_a_tied_port_needs_a_shaped_flavor(self):
        refused = self.boot({}, self.port("evenwire"), state="ERROR")
        assert "needs a server with a shaped flavor" in refused["fault"]["message"]

    def test_attaching_a_port_never_gives_a_nic(self):
        server = self.boot(SHAPED)
        with mock.patch("nova.virt.libvirt.guest.Guest.attach_device") as attach:
            tied = self.port("evenwire")
            self._attach_interface(server, tied)
            self._detach_interface(server, tied)
            with pytest.raises(OpenStackApiException):
                self._attach_interface(server, self.port("ovs"))
        attach.assert_not_called()
        assert self.api.get_port_interfaces(server["id"]) == []

    def test_the_config_drive_names_no_nic_that_the_guest_lacks(self):
        ordinary = self.port("ovs")
        allowing = SHAPED | {"evenwire:network": "true"}
        with mock.patch("nova.virt.libvirt.LibvirtDriver._create_configdrive") as write:
            self.boot(allowing, self.port("evenwire"), ordinary, config_drive=True)
        assert [vif["id"] for vif in write.call_args.args[2].network_info] == [ordinary]

    def test_a_compute_restarts_with_a_tied_port(self):
        server = self.boot(SHAPED, self.port("evenwire"))
        self.restart_compute_service("first")
        assert self.api.get_server(server["id"])["status"] == "ACTIVE"

    def test_suspending_is_refused_and_the_server_runs_on(self):
        server = self.boot(SHAPED)
        # The fixtures make the API wait for the compute, so the refusal reaches the caller.
        with pytest.raises(OpenStackApiException, match="NotImplementedError"):
            self.api.post_server_action(server["id"], {"suspend": None})
        self._wait_for_action_fail_completion(server, "suspend", "compute_suspend_instance")
        assert self.api.get_server(server["id"])["status"] == "ACTIVE"

    def test_a_ring_replaces_a_link_without_following_it(self):
        server_id, other = str(uuid4()), self.rings / "other"
        other.write_text("untouched")
        ring.path(server_id).symlink_to(other)
        ring.make(server_id, getpass.getuser())
        assert not ring.path(server_id).is_symlink()
        assert other.read_text() == "untouched"

    def test_only_a_uuid_names_a_ring(self):
        with pytest.raises(ValueError, match="UUID"):
            ring.remove("../other")
