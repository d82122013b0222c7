"""A drain carries a running guest's disk to another host, through the real programs."""

import pytest

from tests.guests.hosts import SLOW_S, Sandbox, shaped_shell
from tests.guests.machines import MACHINES, write_at_shutdown
from tests.support.servers import wait_until

HOST = Sandbox


@pytest.mark.timeout(3 * SLOW_S)
def test_a_disk_moves_with_what_its_guest_wrote_last(cloud, host, images, guest, url, tmp_path):
    write_at_shutdown(url, "moved")
    old_disk = f"{MACHINES}/{guest.name}/image/disk"
    with Sandbox(tmp_path, images, number=1) as other:
        other.boot()
        other.start_agent(cloud.server.url, cloud.operator.hosts.join_token().token)
        wait_until(lambda: cloud.operator.hosts.get(other.host_id).online, "the host to connect")
        assert not cloud.operator.hosts.drain(host.host_id, force=True).stuck

        def has_moved():
            # In this order, each look can only find the move further on than the one before.
            kept = host.sh(f"ls {old_disk} || true")
            on_new, on_old = other.domains(), host.domains()
            assert not (on_new and on_old)
            assert kept or on_new
            return cloud.operator.hosts.drain_status(host.host_id).done

        wait_until(has_moved, "the drain", SLOW_S)
        assert (host.sh(f"ls {MACHINES}"), guest.instance().state) == ("", "running")
        assert shaped_shell(guest.connect(other.endpoint), "head -c 5 /dev/vda") == "moved"
