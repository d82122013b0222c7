"""Gateways between real readers, the real control plane and HyPace."""

import re
from contextlib import suppress

from websockets.exceptions import ConnectionClosed

from evenwire_host.core.programs import find_program
from tests.gateway.ends import Reader, refusal, request
from tests.support.ports import free_port
from tests.support.servers import wait_until
from tests.support.traffic import arrives

PAGE = "page-03.html"


def reads(gateway, shop, **options):
    with Reader(gateway, shop.name, **options) as reader:
        return reader.tunnel().fetch(PAGE)[1] == (shop.site / PAGE).read_bytes()


def gpace(cloud, config):
    """Start a `gpace connect` that has only its config to go by, and return its URL."""
    command = [find_program("gpace"), "connect", "--config", str(config), "--listen", "127.0.0.1:0"]
    return "http://" + cloud._processes().start("gpace", command).ready_line().split()[-1]


def spent(cloud, shop):
    cloud.gateway.await_sync()
    return cloud.readers(shop.service).spent_bytes


def test_a_stranger_reads_a_public_service(cloud, shop):
    assert request(cloud.gateway, shop.name).status_code == 200
    assert reads(cloud.gateway, shop)


def test_a_service_is_open_only_while_it_is_public(cloud):
    gateway, shop = cloud.gateway, cloud.new_shop()
    for _ in range(2):
        assert request(gateway, shop.name).status_code == 403
        assert request(gateway, shop.name, "/.evenwire/worker.js").status_code == 403
        assert refusal(gateway, shop.name) == 4001
        with Reader(gateway, shop.name, is_browser=False) as program:
            assert program.greeted().hello.keys() == {"cell_size", "service_key", "client"}
        cloud.change(shop, public=True)
        with Reader(gateway, shop.name) as reader:
            assert reader.tunnel().fetch(PAGE)[1] == (shop.site / PAGE).read_bytes()
            cloud.change(shop, public=False)
            assert reader.close_code() == 4001


def test_a_key_holder_reads_by_udp_or_else_by_websocket_and_spends_nothing(cloud, tmp_path):
    gateway, shop = cloud.gateway, cloud.new_shop(public=True)
    assert f"endpoint = {gateway.udp}\n" in shop.config.read_text()
    assert arrives(gpace(cloud, shop.config), shop.site)
    assert gateway.metric("flows", transport="udp") == 1

    blocked, dead_end = tmp_path / "conf", f"endpoint = 127.0.0.1:{free_port()}"
    blocked.touch(0o600)
    blocked.write_text(re.sub("endpoint = .*", dead_end, shop.config.read_text()))
    assert arrives(gpace(cloud, blocked), shop.site)
    assert gateway.metric("flows", transport="udp") == 1
    assert spent(cloud, shop) == 0


def test_the_budget_is_charged_capacity_and_never_payload(cloud):
    def on_the_wire():
        counters = shop.agent.usage(shop.service.id)["counters"]
        return counters["wire_bytes_in"] + counters["wire_bytes_out"]

    shop = cloud.new_shop(public=True)
    with Reader(cloud.gateway, shop.name) as reader:
        reader.tunnel()
        (cells, small), (as_many, large) = map(reader.fetch, ("page-00.html", "page-07.html"))
    assert (cells, len(small), len(large)) == (as_many, 1000, 11_500)
    wait_until(lambda: spent(cloud, shop) == on_the_wire(), "the gateway's count to be HyPace's")
    assert on_the_wire() > 2 * cells * 1232


def test_gateways_share_a_budget_and_keep_it_across_a_restart(cloud):
    shop = cloud.new_shop(public=True, daily_budget_mb=1)
    with cloud.new_gateway("--address-share-percent=100") as second:
        with Reader(second, shop.name) as reader:
            reader.tunnel()
            with suppress(ConnectionClosed):
                for _ in range(10):
                    reader.fetch("no-such-page")
            assert reader.close_code() == 4002
        second.await_sync()
        assert 1 << 20 <= spent(cloud, shop) < 1.3 * (1 << 20)
        assert cloud.readers(shop.service).state == "budget_spent"
        before = spent(cloud, shop)
        second.restart()
        for gateway in (cloud.gateway, second):
            assert refusal(gateway, shop.name, "127.0.0.2") == 4002
        assert arrives(gpace(cloud, shop.config), shop.site)
        assert before <= spent(cloud, shop) < 1.3 * (1 << 20)
    cloud.change(shop, daily_budget_mb=100)
    assert reads(cloud.gateway, shop)


def test_it_serves_and_restarts_while_the_control_plane_is_down(cloud, shop):
    gateway, before = cloud.gateway, spent(cloud, shop)
    cloud.server.stop()
    try:
        wait_until(lambda: gateway.metric("failed_syncs_total") > 1, "syncs to fail")
        assert reads(gateway, shop)
        assert gateway.log.read_text().count("Syncing with the control plane failed") == 1
        gateway.kill()
        gateway.start()
        assert gateway.probe("/readyz").status_code == 200
        assert reads(gateway, shop)
        assert arrives(gpace(cloud, shop.config), shop.site)
    finally:
        cloud.server.start()
    assert spent(cloud, shop) > before


def test_a_token_of_another_role_gets_no_routes_and_the_log_says_why(cloud, shop):
    gateway = cloud.new_gateway()
    gateway.token = cloud.token
    with gateway:
        assert gateway.probe("/healthz").status_code == 200
        assert gateway.probe("/readyz").status_code == 503
        assert request(gateway, shop.name).status_code == 404
    assert "403 Forbidden" in gateway.log.read_text()
    assert cloud.token not in gateway.log.read_text()
