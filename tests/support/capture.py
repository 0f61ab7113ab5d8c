"""A packet capture file, written from a few made-up conversations. Nothing is ever sent."""

import struct
from ipaddress import IPv4Address

from stream_ids.flows.record import ACK, FIN, ICMP, PSH, RST, SYN, TCP, UDP

_ETHERNET = bytes.fromhex("020000000001 020000000002 0800")


class Capture:
    """Ends are (address, port). Checksums are left at 0: flow meters do not read them."""

    def __init__(self, start_s):
        self.now_s = start_s
        self.packets = []

    def web(self, client, server, reply_packets):
        self._tcp(client, server, SYN)
        self._tcp(server, client, SYN | ACK)
        self._tcp(client, server, ACK)
        self._tcp(client, server, PSH | ACK, 420)
        for _ in range(reply_packets):
            self._tcp(server, client, PSH | ACK, 1200)
            self._tcp(client, server, ACK)
        self._tcp(client, server, FIN | ACK)
        self._tcp(server, client, FIN | ACK)
        self._tcp(client, server, ACK)

    def lookup(self, client, server):
        for src, dst, size in ((client, server, 34), (server, client, 90)):
            header = struct.pack("!4H", src[1], dst[1], 8 + size, 0)
            self._ip(src[0], dst[0], UDP, header + bytes(size))

    def ping(self, asker, target):
        self._ip(asker, target, ICMP, bytes([8]) + bytes(63))
        self._ip(target, asker, ICMP, bytes(64))

    def probe(self, scanner, target, refused):
        self._tcp(scanner, target, SYN)
        if refused:
            self._tcp(target, scanner, RST | ACK)

    def save(self, path):
        header = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
        path.write_bytes(header + b"".join(self.packets))

    def _tcp(self, src, dst, flags, size=0):
        header = struct.pack("!HHIIBBHHH", src[1], dst[1], 1, 1, 5 << 4, flags, 64240, 0, 0)
        self._ip(src[0], dst[0], TCP, header + bytes(size))

    def _ip(self, src, dst, proto, payload):
        header = struct.pack("!BBHHHBBH", 0x45, 0, 20 + len(payload), 0, 0, 64, proto, 0)
        frame = _ETHERNET + header + IPv4Address(src).packed + IPv4Address(dst).packed + payload
        self.now_s += 0.012
        seconds, micros = divmod(round(self.now_s * 1e6), 1_000_000)
        self.packets.append(struct.pack("<4I", seconds, micros, len(frame), len(frame)) + frame)
