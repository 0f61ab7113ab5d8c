"""Kinds of destination port.

A model sees the kind and never the number, so it cannot learn one network's ports by heart.
"""

import numpy as np

OTHER, WEB, LOGIN, MAIL, BACKEND, HOUSEKEEPING, REALTIME = range(7)

FIRST_EPHEMERAL = 32_768  # Linux's; other systems start higher

# fmt: off
PORTS = {
    WEB: (
        80, 443, 3000, 3001, 3128, 4000, 5000, 5001, 7001, *range(8000, 8009), *range(8080, 8086),
        8088, 8090, 8180, 8443, 8880, 8888, 9080, 9443,
    ),
    # FTP, SSH, telnet, SMB, RDP, VNC, WinRM
    LOGIN: (21, 22, 23, 139, 445, 2222, 2323, 3389, 5900, 5901, 5985, 5986),
    MAIL: (25, 110, 143, 465, 587, 993, 995),
    # Directories, storage, databases, queues, printers, metrics agents and industrial polling
    BACKEND: (
        88, 102, 111, 135, 179, 389, 464, 502, 515, 548, 631, 636, 873, 1433, 1521, 2003, 2049,
        2181, 2379, 2380, 3260, 3268, 3269, 3306, 4222, 4317, 4318, 5044, 5432, 5601, 5666, 5671,
        5672, 6379, 6432, 6443, 6514, 8086, 8123, 8140, 8200, 8300, 8500, 8530, 8531, 9000, 9042,
        9090, 9091, 9092, 9093, 9100, 9115, 9182, 9200, 9300, 9997, 10050, 10051, 10250, 11211,
        20000, 24224, 26257, 27017, 44818,
    ),
    # Names, addresses, time, discovery, logs and flow export
    HOUSEKEEPING: (
        53, 67, 68, 69, 123, 137, 138, 161, 162, 427, 514, 546, 547, 853, 1812, 1813, 1900, 2055,
        3702, 4739, 5350, 5351, 5353, 5355, 6343, 8125, 9995, 9996, 12201,
    ),
    # Calls, push messages, device messaging and tunnels
    REALTIME: (
        500, 554, 1194, 1883, 1935, 3478, 3479, 3480, 3481, 3544, 4500, 4789, 5004, 5060, 5061,
        5222, 5223, 5228, 5349, 5683, 5684, 5938, 7680, 8009, 8801, 8883, 19302, 19305, 41641,
        51820,
    ),
}
# fmt: on

PORT_KIND = np.zeros(65_536, np.uint8)
for _kind, _ports in PORTS.items():
    PORT_KIND[list(_ports)] = _kind
