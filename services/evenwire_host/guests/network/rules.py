"""The rules of the guests' network, in nftables' language.

A guest may use its own MAC address, the IPv4 addresses that DHCP has given it, and the IPv6
addresses that end in its MAC address's EUI-64. No rule tracks connections, since the kernel would
then track every one of HyPace's tunnels too.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from evenwire_host.guests.network.nftables import Contents

PORT_PREFIX = "ewg"
# By this prefix a host knows the guests of other hosts on the same segment.
MAC_PREFIX = bytes.fromhex("ee57")

_LEASES = 8
# Fields are named by their offset and length in bits, so that one set can match them all.
_IP_SOURCE, _IP_TARGET, _ARP_SOURCE = "@nh,96,32", "@nh,128,32", "@nh,112,32"
_DHCP_LEASED, _DHCP_RELAY, _DHCP_CLIENT = "@th,192,32", "@th,256,32", "@th,288,48"
_IP6_SOURCE_END, _ADVERTISED_END = "@nh,128,64", "@th,128,64"
_FROM_ANY_GUEST = f"@ll,48,16 0x{MAC_PREFIX.hex()}"
_DHCP_REQUEST = "ether type ip udp sport 68 udp dport 67"
_DHCP_REPLY = "ether type ip udp sport 67 udp dport 68"
# A broadcast DHCP reply leases the address that it offers, and a unicast one only the address that
# it was sent to. A router forwards no broadcast, and a unicast only to that address's holder, so a
# reply forged beyond a router cannot give a guest another's address.
_BROADCAST, _UNICAST = "ip daddr 255.255.255.255", "@ll,7,1 0"
_DISCOVERY = "nd-router-solicit, nd-neighbor-solicit, mld-listener-report, mld2-listener-report"


@dataclass(frozen=True)
class Port:
    """A guest's place on the bridge. No field holds a tenant's text."""

    name: str
    mac: str
    tenant_id: str

    @property
    def inherited(self) -> bool:
        """Its guest was started with no filter, so its lease was not seen."""
        return not self.name.startswith(PORT_PREFIX)


def of_bridge(ports: Collection[Port]) -> Contents:
    guests = _set(f'"{port.name}"' for port in ports)
    leases = [name for port in ports for name in _leases(port)]
    chains = {
        "prerouting": [_hook("prerouting"), *_dispatch("iifname", "from", ports)],
        "input": [_hook("input"), *_where("iifname", guests, "goto to_router")],
        "forward": [
            _hook("forward"),
            "jump deliver",
            *_where("iifname", guests, "goto to_router"),
        ],
        "output": [_hook("output"), "goto deliver"],
        "deliver": [
            f"{_DHCP_REPLY} {_DHCP_LEASED} != 0 jump end_leases",
            *_dispatch("oifname", "to", ports),
        ],
        "end_leases": [rule for port in ports for rule in _end_lease(port)],
        # A router would carry these to a guest that the sender may not reach directly.
        "to_router": [
            *(f"ether type ip {_IP_TARGET} @{name} drop" for name in leases),
            f"ether type ip6 @nh,256,16 0x{_eui64(MAC_PREFIX.hex())[:4]} @nh,280,16 0xfffe drop",
        ],
        "forbidden": _FORBIDDEN,
    }
    sets = {}
    for port in ports:
        chains[_named("from", port)] = _from(port, leases)
        chains[_named("to", port)] = _to(port, ports)
        for name, size in _leases(port).items():
            sets[name] = f"typeof {_IP_SOURCE}; flags dynamic; size {size}"
    return Contents(chains, sets)


def of_devices(names: Iterable[str]) -> Contents:
    """A bridge takes in the frames of its own protocols before any of its hooks sees them.

    It would learn a forged source from one, and pass its payload to the host.
    """
    rule = "ether daddr 01:80:c2:00:00:00/40 drop"
    return Contents({f"from_{name}": [_hook(f'ingress device "{name}"'), rule] for name in names})


def of_host(ports: Collection[Port], bridge: str, hypace_port: int) -> Contents:
    """What a guest may send to the host itself. What the host routes does not pass here."""
    inherited = _set(port.mac for port in ports if port.inherited)
    errors = "destination-unreachable, time-exceeded, echo-reply"
    return Contents(
        {
            "input": [
                _hook("input"),
                f'iifname "{bridge}" {_FROM_ANY_GUEST} goto from_guest',
                *_where(f'iifname "{bridge}" ether saddr', inherited, "goto from_guest"),
            ],
            "from_guest": [
                "meta nfproto ipv4 udp dport 67 accept",
                "udp dport 53 accept",
                "tcp dport 53 accept",
                *([f"udp dport {hypace_port} accept"] if hypace_port else []),
                # These open no connection, and let the host open one to a guest.
                "tcp flags & (syn | ack) != syn accept",
                f"icmp type {{ {errors} }} accept",
                f"icmpv6 type {{ {errors}, packet-too-big, nd-neighbor-advert }} accept",
                f"icmpv6 type {{ {_DISCOVERY} }} accept",
                "drop",
            ],
        }
    )


_FORBIDDEN = [
    "ether type != { ip, arp, ip6 } drop",
    "arp ptype != ip drop",
    "arp hlen != 6 drop",
    "arp plen != 4 drop",
    "udp sport { 67, 547 } drop",
    "udp dport { 68, 546 } drop",
    "icmp type { redirect, router-advertisement } drop",
    "icmpv6 type { nd-redirect, nd-router-advert } drop",
    # A fragment could hide a router advertisement, whose hop limit must be 255.
    "ip6 hoplimit 255 exthdr frag exists drop",
    # Clouds serve their machines' credentials from these ranges.
    "ip daddr 169.254.0.0/16 drop",
    "ip6 daddr fd00:ec2::/32 drop",
    # 58 is ICMPv6, whose name nft would look up in /etc/protocols.
    "ip6 daddr fe80::/10 meta l4proto != 58 drop",
]


def _from(port: Port, all_leases: Collection[str]) -> list[str]:
    mac, own_end = _number(port.mac), f"0x{_eui64(port.mac)}"
    rules = [
        f"ether saddr != {port.mac} drop",
        "jump forbidden",
        f"ether type ip udp dport 67 {_DHCP_CLIENT} != {mac} drop",
        f"ether type ip udp dport 67 {_DHCP_RELAY} != 0 drop",
        f"{_DHCP_REQUEST} ip saddr 0.0.0.0 accept",
        f"arp saddr ether != {port.mac} drop",
        f"ether type arp {_ARP_SOURCE} 0 accept",
    ]
    for kind, source in (("ip", _IP_SOURCE), ("arp", _ARP_SOURCE)):
        if port.inherited:
            unclaimed = " ".join(f"{source} != @{name}" for name in all_leases)
            rules.append(
                f"ether type {kind} {source} != 0 {unclaimed} "
                f"add @{_named('first', port)} {{ {source} }}"
            )
        rules += [f"ether type {kind} {source} @{name} accept" for name in _leases(port)]
    return [
        *rules,
        f"icmpv6 type nd-neighbor-advert {_ADVERTISED_END} != {own_end} drop",
        f"ether type ip6 {_IP6_SOURCE_END} {own_end} accept",
        f"ip6 saddr :: icmpv6 type {{ {_DISCOVERY} }} accept",
        "drop",
    ]


def _to(port: Port, ports: Collection[Port]) -> list[str]:
    fellows = _set(f'"{each.name}"' for each in ports if each.tenant_id == port.tenant_id)
    strangers = _set(f'"{each.name}"' for each in ports if each.tenant_id != port.tenant_id)
    lease, granted = _named("lease", port), f"{_DHCP_REPLY} {_DHCP_LEASED} != 0"
    return [
        # A bridge floods a frame whose target it does not know.
        f"{_UNICAST} ether daddr != {port.mac} drop",
        *_where("iifname", fellows, "accept"),
        *_where("iifname", strangers, "drop"),
        f"{_FROM_ANY_GUEST} drop",
        f"{_DHCP_REPLY} {_DHCP_CLIENT} != {_number(port.mac)} drop",
        f"{granted} {_BROADCAST} add @{lease} {{ {_DHCP_LEASED} }} accept",
        f"{granted} {_UNICAST} add @{lease} {{ {_IP_TARGET} }}",
        "accept",
    ]


def _end_lease(port: Port) -> Iterable[str]:
    """An address that DHCP gives to another is no longer this guest's."""
    for name in _leases(port):
        other = f"{_DHCP_CLIENT} != {_number(port.mac)}"
        yield f"{_BROADCAST} {other} delete @{name} {{ {_DHCP_LEASED} }}"
        yield f"{_UNICAST} ether daddr != {port.mac} delete @{name} {{ {_IP_TARGET} }}"


def _leases(port: Port) -> dict[str, int]:
    """The sizes of the sets of its addresses. An inherited guest keeps the first that it uses."""
    return {_named("lease", port): _LEASES} | ({_named("first", port): 1} if port.inherited else {})


def _dispatch(field: str, direction: str, ports: Collection[Port]) -> list[str]:
    chains = _set(f'"{port.name}" : goto {_named(direction, port)}' for port in ports)
    return [*_where(f"{field} vmap", chains, ""), f'{field} "{PORT_PREFIX}*" drop']


def _hook(name: str) -> str:
    return f"type filter hook {name} priority filter; policy accept;"


def _set(members: Iterable[str]) -> str:
    """Empty if there are no members, since nftables has no way to write such a set."""
    listed = ", ".join(members)
    return listed and f"{{ {listed} }}"


def _where(field: str, members: str, action: str) -> list[str]:
    return [f"{field} {members} {action}"] if members else []


def _named(kind: str, port: Port) -> str:
    return f"{kind}_{port.name}"


def _number(mac: str) -> str:
    return "0x" + mac.replace(":", "")


def _eui64(mac: str) -> str:
    octets = bytes.fromhex(mac.replace(":", ""))
    return (bytes([octets[0] ^ 2]) + octets[1:3] + b"\xff\xfe" + octets[3:]).hex()
