import numpy as np
import pytest
from support.halves import half

from stream_ids.features.routing import partition_of
from stream_ids.flows.record import ICMP, TCP, UDP, blank_rows, join_rows


@pytest.mark.parametrize(
    ("proto", "ports", "reply_ports"),
    [
        (TCP, (50000, 443), (443, 50000)),
        (TCP, (53, 8080), (8080, 53)),
        (UDP, (123, 123), (123, 123)),
        (UDP, (-1, -1), (-1, -1)),
        (ICMP, (8, 0), (0, 0)),
        pytest.param(ICMP, (0, 0), (0, 0), id="ICMP type lost by the exporter"),
    ],
)
def test_halves_meet_in_one_partition(proto, ports, reply_ports):
    hosts = [(f"10.0.0.{n}", f"9.9.{n}.9" if n % 2 else f"192.0.2.{n}") for n in range(50)]
    out = [half(f"{a}:{ports[0]}", f"{b}:{ports[1]}", proto=proto) for a, b in hosts]
    back = [half(f"{b}:{reply_ports[0]}", f"{a}:{reply_ports[1]}", proto=proto) for a, b in hosts]
    assert partition_of(join_rows(out), 8).tolist() == partition_of(join_rows(back), 8).tolist()


def test_oriented_rows_follow_their_originator():
    scan = [half("192.0.2.66:53", f"10.0.0.{n}:{8000 + n}", kind=0) for n in range(50)]
    assert len(set(partition_of(join_rows(scan), 8).tolist())) == 1


def test_rows_with_no_addresses_spread_evenly():
    rows = blank_rows(8000)
    rows["offset"] = np.arange(len(rows))
    assert np.bincount(partition_of(rows, 8), minlength=8).min() > 850
