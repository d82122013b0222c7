"""Ethernet frames, as a guest or a router would send them."""

import struct
from ipaddress import ip_address

EVERYONE, ALL_NODES = "ff:ff:ff:ff:ff:ff", "33:33:00:00:00:01"
TCP, UDP, ICMP, ICMP6, FRAGMENT = 6, 17, 1, 58, 44


def mac(text):
    return bytes.fromhex(text.replace(":", ""))


def ip(text):
    return ip_address(text).packed


def link_local(mac_text):
    octets = mac(mac_text)
    end = bytes([octets[0] ^ 2]) + octets[1:3] + b"\xff\xfe" + octets[3:]
    return str(ip_address(ip("fe80::")[:8] + end))


def checksum(data):
    total = sum(struct.unpack(f"!{len(data) // 2}H", data))
    return ~(total % 0xFFFF) & 0xFFFF


def frame(source, target, packet):
    return mac(target) + mac(source) + packet


def arp(sender_mac, sender_ip, wanted="192.0.2.77"):
    head = bytes.fromhex("0806 0001 0800 0604 0001")
    return head + mac(sender_mac) + ip(sender_ip) + bytes(6) + ip(wanted)


def ip4(source, target, protocol, payload):
    head = struct.pack("!BxH4xBB", 0x45, 20 + len(payload), 64, protocol)
    ends = ip(source) + ip(target)
    return b"\x08\x00" + head + checksum(head + ends).to_bytes(2) + ends + payload


def ip6(source, target, protocol, payload):
    head = struct.pack("!IHBB", 6 << 28, len(payload), protocol, 255)
    return b"\x86\xdd" + head + ip(source) + ip(target) + payload


def udp(source_port=4000, target_port=4000, payload=b"hello!"):
    return UDP, struct.pack("!HHH2x", source_port, target_port, 8 + len(payload)) + payload


def syn(source, target, port):
    head = struct.pack("!HH8xBBH", 4000, port, 0x50, 2, 1024)
    summed = checksum(ip(source) + ip(target) + struct.pack("!HH", TCP, 20) + head)
    return ip4(source, target, TCP, head + summed.to_bytes(2) + bytes(2))


def icmp6(kind, about="::"):
    return ICMP6, bytes([kind]) + bytes(7) + ip(about)


def dhcp_request(client, relay="0.0.0.0"):
    body = b"\1\1\6\0" + bytes(20) + ip(relay) + mac(client)
    return ip4("0.0.0.0", "255.255.255.255", *udp(68, 67, body.ljust(300, b"\0")))


def dhcp_reply(server, target, client, leased):
    body = b"\2\1\6\0" + bytes(12) + ip(leased) + bytes(8) + mac(client)
    return ip4(server, target, *udp(67, 68, body.ljust(300, b"\0")))
