"""From the wire to the API: bills equal a packet capture, and the ledger counts each event."""

import re
import socket
from collections import Counter
from contextlib import contextmanager

from evenwire.demo.processes import Processes
from evenwire.demo.stack import connect
from evenwire.observer import split_endpoint
from evenwire_host.core import programs
from tests.support.servers import wait_until
from tests.support.traffic import get, load_on


@contextmanager
def capture(endpoint, folder):
    """Yield a Counter that, afterwards, has the UDP payload bytes `in` to and `out` of a port."""
    _, port = split_endpoint(endpoint)
    lines, log, totals = folder / "packets", folder / "tcpdump.log", Counter()
    command = ["tcpdump", "-i", "lo", "-nqtl", "-s", "128", "-B", "65536", "--immediate-mode"]
    with lines.open("wb") as out, log.open("wb") as err:
        tcpdump = programs.spawn([*command, f"udp port {port}"], stdout=out, stderr=err)
    try:
        wait_until(lambda: "listening on" in log.read_text() or tcpdump.poll(), "tcpdump")
        assert tcpdump.poll() is None, f"This test must be able to capture: {log.read_text()}"
        yield totals
        # The capture is in order, so once it shows this datagram it has shown all before it.
        with socket.socket(type=socket.SOCK_DGRAM) as marker:
            marker.sendto(b"", ("127.0.0.1", port))
        wait_until(lambda: "length 0\n" in lines.read_text(), "the end of the capture")
    finally:
        programs.stop(tcpdump)
    assert "\n0 packets dropped by kernel" in log.read_text()
    for source, length in re.findall(r"\.(\d+) > .* UDP, length (\d+)", lines.read_text()):
        totals["out" if int(source) == port else "in"] += int(length)


def test_wire_bytes_equal_a_packet_capture(cloud, tmp_path):
    shop = cloud.shop()
    with capture(shop.agent.endpoint, tmp_path) as captured:
        with Processes(tmp_path) as client:
            url = connect(client, shop.config, shop.agent.endpoint)
            with load_on(url, shop.site) as load:
                load.await_a_round()
                newer = cloud.schedule_set(shop.site, min_size=12)
                cloud.tenant.services.update(shop.service.id, schedule_set_id=newer.id)
                cloud.settle(shop.service)
                load.await_a_round()
            assert get(url, "missing").status_code == 404
        assert shop.agent.stop() == 0
    billed = {way: cloud.billed(shop.service, f"wire_bytes_{way}") for way in ("in", "out")}
    assert billed == captured
    assert cloud.billed(shop.service, "exchanges") == len(load.fetched) + 1
    assert all(row.payload_bytes_out is None for row in cloud.tenant.usage.list())


def test_the_ledger_counts_what_hypace_saw(cloud):
    shop = cloud.shop()
    url, instances = cloud.connect(shop), cloud.tenant.instances
    (shop.site / "page-00.html").write_bytes(bytes(100_000))
    statuses = [get(url, name).status_code for name in ("a", "b", "c", *["page-00.html"] * 2)]
    assert statuses == [404, 404, 404, 502, 502]
    instances.wait(instances.set_power(shop.instance.id, "stopped"))
    assert get(url, "page-01.html").status_code == 502
    shop.agent.stop()
    counted = Counter()
    for hour in cloud.tenant.services.ledger(shop.service.id).hours:
        counted += Counter(hour.model_dump(exclude={"hour"}))
    assert counted.pop("overruns_too_slow", 0) + counted.pop("guest_failures", 0) == 1
    assert counted == {"exchanges": 6, "default_schedules": 3, "overruns_too_large": 2}
