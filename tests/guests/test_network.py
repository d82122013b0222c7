"""The guests' filter, with real frames on a bridge in a namespace that leads nowhere.

Each guest, and the router, is a tap device. A frame has been delivered when its write returns.
"""

import os
import socket
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest

from evenwire_host.core.errors import HostError
from evenwire_host.defences.gate.tap import tap_on
from evenwire_host.guests.network import nftables
from evenwire_host.guests.network.bridge import Network, mac_of, port_of
from tests.guests.frames import (
    ALL_NODES,
    EVERYONE,
    FRAGMENT,
    ICMP,
    ICMP6,
    arp,
    dhcp_reply,
    dhcp_request,
    frame,
    icmp6,
    ip4,
    ip6,
    link_local,
    syn,
    udp,
)
from tests.guests.hosts import BRIDGE
from tests.guests.hosts import BRIDGE_ADDRESS as HOST_IP
from tests.support.network import private_network

HYPACE_PORT = 4790
TENANTS = {"guest": "a", "fellow": "a", "stranger": "b"}
PORTS = {name: port_of({"id": name, "tenant_id": tenant}) for name, tenant in TENANTS.items()}
IPS = {"guest": "192.0.2.10", "fellow": "192.0.2.11", "stranger": "192.0.2.12"}
GUEST, FELLOW, STRANGER = (port.mac for port in PORTS.values())
GUEST_IP, FELLOW_IP, STRANGER_IP = IPS.values()
GUEST_IP6, STRANGER_IP6 = link_local(GUEST), link_local(STRANGER)
HOST, ROUTER, ROUTER_IP = "02:00:00:00:00:01", "02:00:00:00:00:fe", "192.0.2.254"
FAR_IP, FAR_IP6, FREE_IP = "198.51.100.1", "2001:db8::1", "192.0.2.99"


class Lab(ExitStack):
    def __init__(self):
        super().__init__()
        self.taps = {}

    def open(self, filtered):
        self.enter_context(private_network(BRIDGE, HOST_IP))
        self.network = Network(BRIDGE, HYPACE_PORT) if filtered else None
        self.plug("router", "uplink")
        for name, port in PORTS.items():
            if self.network:
                self.network.admit(port)
            self.plug(name, port.name)
            if self.network:
                self.network.seal(port)
        # One lease comes by broadcast, and the others by unicast.
        self.lease(GUEST, GUEST_IP, broadcast=True)
        self.lease(FELLOW, FELLOW_IP)
        self.lease(STRANGER, STRANGER_IP)
        return self

    def plug(self, name, port_name):
        self.taps[name] = self.enter_context(tap_on(BRIDGE, port_name))
        os.set_blocking(self.taps[name], False)

    def lease(self, client, address, broadcast=False):
        to_mac, to_ip = (EVERYONE, "255.255.255.255") if broadcast else (client, address)
        reply = dhcp_reply(ROUTER_IP, to_ip, client, address)
        return self.send("router", frame(ROUTER, to_mac, reply))

    def send(self, sender, sent):
        """Who gets the frame."""
        os.write(self.taps[sender], sent)
        return {name for name in self.taps if sent in self.read(name)}

    def read(self, name):
        frames = []
        with suppress(BlockingIOError):
            while True:
                frames.append(os.read(self.taps[name], 2048))
        return frames

    def may_use(self, address, sender="guest", mac=GUEST):
        return "router" in self.send(sender, frame(mac, ROUTER, ip4(address, FAR_IP, *udp())))

    def host_hears(self, port, mac=GUEST, sender="guest", to_mac=HOST):
        with socket.socket(type=socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as server:
            server.bind((HOST_IP, port))
            self.send(sender, frame(mac, to_mac, ip4(GUEST_IP, HOST_IP, *udp(4000, port))))
            with suppress(BlockingIOError):
                return bool(server.recv(100))
        return False

    def host_accepts(self, port):
        self.send("guest", frame(GUEST, EVERYONE, arp(GUEST, GUEST_IP, HOST_IP)))
        with socket.create_server((HOST_IP, port)):
            os.write(self.taps["guest"], frame(GUEST, HOST, syn(GUEST_IP, HOST_IP, port)))
            return any(each[34:36] == port.to_bytes(2) for each in self.read("guest"))


@pytest.fixture
def lab():
    with Lab() as lab:
        yield lab.open(filtered=True)


def each_way(look):
    """What `look` finds with no filter, and with it."""
    found = []
    for filtered in (False, True):
        with Lab() as lab:
            found.append(look(lab.open(filtered)))
    return found


def ruleset():
    return subprocess.check_output(["nft", "list", "ruleset"], text=True)


def out(packet, to=ROUTER):
    return frame(GUEST, to, packet)


ADVERTISEMENT = icmp6(134)
FORBIDDEN = {
    "another's MAC": frame(STRANGER, ROUTER, ip4(GUEST_IP, FAR_IP, *udp())),
    "another's IP": out(ip4(STRANGER_IP, FAR_IP, *udp())),
    "its own tenant's other IP": out(ip4(FELLOW_IP, FAR_IP, *udp())),
    "an IP that nobody has": out(ip4(FREE_IP, FAR_IP, *udp())),
    "ARP for the router's IP": out(arp(GUEST, ROUTER_IP), EVERYONE),
    "ARP with another's MAC": out(arp(STRANGER, GUEST_IP), EVERYONE),
    "another's IPv6": out(ip6(STRANGER_IP6, FAR_IP6, *udp())),
    "advertising another's IPv6": out(ip6(GUEST_IP6, "ff02::1", *icmp6(136, STRANGER_IP6))),
    "serving DHCP": out(dhcp_reply(GUEST_IP, "255.255.255.255", FELLOW, FREE_IP), EVERYONE),
    "serving DHCPv6": out(ip6(GUEST_IP6, "ff02::1", *udp(547, 546)), ALL_NODES),
    "asking DHCP as another": out(dhcp_request(STRANGER), EVERYONE),
    "relaying DHCP": out(dhcp_request(GUEST, relay=GUEST_IP), EVERYONE),
    "a router advertisement": out(ip6(GUEST_IP6, "ff02::1", *ADVERTISEMENT), ALL_NODES),
    "one behind another header": out(
        ip6(GUEST_IP6, "ff02::1", 60, bytes([ICMP6, 0, 1, 4, 0, 0, 0, 0]) + ADVERTISEMENT[1])
    ),
    "a piece of one": out(ip6(GUEST_IP6, "ff02::1", FRAGMENT, bytes([60, 0, 0, 8]) + bytes(12))),
    "a redirect": out(ip4(GUEST_IP, ROUTER_IP, ICMP, b"\5" + bytes(7))),
    "a VLAN tag": out(b"\x81\x00\x00\x07" + ip4(GUEST_IP, FAR_IP, *udp())),
    "another protocol": out(b"\x88\xb5" + bytes(46)),
    "spanning tree": out(ip4(GUEST_IP, FAR_IP, *udp()), "01:80:c2:00:00:00"),
    "a link-local address": out(ip4(GUEST_IP, "169.254.7.7", *udp())),
    "a link-local IPv6 address": out(ip6(GUEST_IP6, "fe80::7", *udp())),
    "a stranger by way of the router": out(ip4(GUEST_IP, STRANGER_IP, *udp())),
    "the same with IPv6": out(ip6(GUEST_IP6, STRANGER_IP6.replace("fe80", "2001:db8"), *udp())),
}


def test_what_a_guest_may_not_send_reaches_nobody():
    def passing(lab):
        return {name for name, sent in FORBIDDEN.items() if lab.send("guest", sent)}

    assert each_way(passing) == [set(FORBIDDEN), set()]


def test_a_guest_reaches_the_router_and_its_own_tenants_guests(lab):
    for sent, receivers in (
        (out(dhcp_request(GUEST), EVERYONE), {"router", "fellow"}),
        (out(arp(GUEST, GUEST_IP), EVERYONE), {"router", "fellow"}),
        (out(arp(GUEST, "0.0.0.0"), EVERYONE), {"router", "fellow"}),
        (out(ip4(GUEST_IP, FAR_IP, *udp())), {"router"}),
        (out(ip4(GUEST_IP, FELLOW_IP, *udp()), FELLOW), {"fellow"}),
        (out(ip6(GUEST_IP6.replace("fe80", "2001:db8"), FAR_IP6, *udp())), {"router"}),
        (out(ip6(GUEST_IP6, "fe80::7", *icmp6(136, GUEST_IP6))), {"router"}),
        (out(ip6("::", "ff02::1", *icmp6(135, GUEST_IP6)), ALL_NODES), {"router", "fellow"}),
    ):
        assert lab.send("guest", sent) == receivers, sent.hex()
    assert lab.send("router", frame(ROUTER, GUEST, ip4(FAR_IP, GUEST_IP, *udp()))) == {"guest"}
    assert lab.send("router", frame(ROUTER, EVERYONE, arp(ROUTER, ROUTER_IP))) == set(PORTS)


def test_no_frame_passes_between_tenants_or_from_another_hosts_guest():
    def stranger_gets(lab):
        packet = ip4(GUEST_IP, STRANGER_IP, *udp())
        return [
            "stranger" in receivers
            for receivers in (
                lab.send("guest", out(packet, STRANGER)),
                lab.send("guest", out(arp(GUEST, GUEST_IP), EVERYONE)),
                lab.send("router", frame(mac_of("elsewhere"), STRANGER, packet)),
                lab.send("router", frame(ROUTER, "02:00:00:00:00:77", packet)),
                lab.lease(GUEST, GUEST_IP, broadcast=True),
            )
        ]

    assert each_way(stranger_gets) == [[True] * 5, [False] * 5]


def test_a_guest_reaches_only_dns_dhcp_and_hypace_on_the_host():
    def reached(lab):
        return (
            {port for port in (53, 123, HYPACE_PORT, 8470) if lab.host_hears(port)},
            {port for port in (22, 53, HYPACE_PORT, 8470) if lab.host_accepts(port)},
            lab.host_hears(123, mac_of("elsewhere"), "router"),
            lab.host_hears(123, ROUTER, "router"),
        )

    assert each_way(reached) == [
        ({53, 123, HYPACE_PORT, 8470}, {22, 53, HYPACE_PORT, 8470}, True, True),
        ({53, HYPACE_PORT}, {53}, False, True),
    ]


def test_a_frame_for_the_bridge_itself_reaches_no_service_and_diverts_no_mac():
    def harm(lab):
        heard = lab.host_hears(123, ROUTER, to_mac="01:80:c2:00:00:0e")
        return heard, not lab.may_use(FELLOW_IP, "fellow", FELLOW)

    assert each_way(harm) == [(True, True), (False, False)]


@pytest.mark.parametrize("broadcast", [False, True])
def test_an_address_follows_its_lease(lab, broadcast):
    lab.lease(STRANGER, GUEST_IP, broadcast)
    assert (lab.may_use(GUEST_IP), lab.may_use(GUEST_IP, "stranger", STRANGER)) == (False, True)


def test_a_lease_that_is_forged_beyond_the_router_gives_and_takes_nothing(lab):
    lab.send("router", frame(ROUTER, GUEST, dhcp_reply(FAR_IP, GUEST_IP, GUEST, STRANGER_IP)))
    assert not lab.may_use(STRANGER_IP)
    assert lab.may_use(STRANGER_IP, "stranger", STRANGER)


def test_the_next_agent_keeps_a_survivors_lease_and_forgets_the_others(lab):
    successor = Network(BRIDGE, HYPACE_PORT)
    assert lab.may_use(FELLOW_IP, "fellow", FELLOW)
    successor.adopt([PORTS["guest"]])
    assert (lab.may_use(GUEST_IP), lab.may_use(FREE_IP)) == (True, False)
    assert not lab.may_use(FELLOW_IP, "fellow", FELLOW)
    assert PORTS["fellow"].name not in ruleset()

    successor.dismiss(PORTS["guest"])
    assert PORTS["guest"].name not in ruleset()
    successor.admit(PORTS["guest"])
    assert not lab.may_use(GUEST_IP)


def test_a_guest_that_was_started_with_no_filter_keeps_one_address(lab):
    old = replace(PORTS["stranger"], name="vnet0", mac="02:12:34:56:78:9a")
    lab.plug("old", old.name)
    lab.network.adopt([*PORTS.values(), old])
    tried = (GUEST_IP, FREE_IP, "192.0.2.98", FREE_IP)
    assert [lab.may_use(each, "old", old.mac) for each in tried] == [False, True, False, True]
    assert lab.send("old", frame(old.mac, EVERYONE, arp(old.mac, FREE_IP))) == {
        "router",
        "stranger",
    }


def test_the_filter_and_its_leases_come_back_after_a_flush(lab, monkeypatch):
    monkeypatch.setattr(nftables, "_LOOK_S", 0)
    lab.network.tend()
    subprocess.run(["nft", "flush", "ruleset"], check=True)
    assert (lab.may_use(FREE_IP), lab.host_hears(123)) == (True, True)
    lab.network.tend()
    assert (lab.may_use(FREE_IP), lab.host_hears(123)) == (False, False)
    assert lab.may_use(GUEST_IP)


def test_a_host_that_cannot_filter_says_why(tmp_path, monkeypatch):
    (tmp_path / "nft").write_text("#!/bin/sh\necho Operation not supported >&2; exit 1\n")
    (tmp_path / "nft").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    refusal = "cannot filter the guests on br0.*Operation not supported"
    with private_network(BRIDGE, HOST_IP), pytest.raises(HostError, match=refusal):
        Network(BRIDGE, HYPACE_PORT)
