"""The flow record that every producer is read into, and batches of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from hashlib import blake2b

import numpy as np

# Where a record came from. For Kafka: the topic's id, partition, offset and place in the message.
# For a file: its name, partition -1, line (or row) number from 1, and place on that line.
POSITION = np.dtype([("source", "u8"), ("offset", "i8"), ("partition", "i4"), ("index", "i4")])

# A missing float is NaN, a missing signed integer is -1, and `traits` covers the rest.
FLOW = np.dtype(
    [
        *POSITION.descr,
        # The two halves of a 128-bit address; IPv4 is mapped into ::ffff:0:0/96.
        ("src_hi", "u8"),
        ("src_lo", "u8"),
        ("dst_hi", "u8"),
        ("dst_lo", "u8"),
        ("start_s", "f8"),  # epoch seconds, UTC
        ("duration_s", "f8"),
        # `orig` is what the source sent, `resp` what came back. Counts are as exported: not
        # multiplied by the sampling rate.
        ("orig_packets", "f8"),
        ("orig_ip_bytes", "f8"),
        ("resp_packets", "f8"),
        ("resp_ip_bytes", "f8"),
        # For ICMP the source port is the type and the destination port the code.
        ("src_port", "i4"),
        ("dst_port", "i4"),
        ("exporter", "u4"),  # a hash of the exporter's address, or 0
        ("sampling_rate", "u4"),  # one packet in this many; 1 when unsampled or unknown
        ("proto", "i2"),  # IANA number
        ("traits", "u2"),
        ("orig_flags", "u1"),  # TCP flags, ORed over the packets, in header order
        ("resp_flags", "u1"),
        ("src_local", "i1"),  # the sensor's own word: 1 inside, 0 outside
        ("dst_local", "i1"),
    ],
    align=True,
)

# Bits of `traits` that readers set.
HAS_ADDRESSES = 1
HAS_FLAGS = 2
ONE_WAY = 4  # half of a conversation, not yet paired; its `resp` counts are 0
UNORIENTED = 8  # both directions, but the exporter may have listed the server first
# Bits that pairing sets. It clears the two above, and turns rows so that `src` is the originator.
REQUEST_HALF = 16  # the record was the originator's half
REPLY_HALF = 32  # the record was the responder's half
COUNTED = 64  # another row stands for this conversation in the host windows
NO_REVERSE = 128  # the exporter may not see the other direction, so silence proves nothing

FIN, SYN, RST, PSH, ACK = 1, 2, 4, 8, 16
ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58
IPV4_MAPPED = 0xFFFF << 32

MAX_ID_BYTES = 128


def source_id(name: str) -> int:
    """The `source` of a position, from a topic id or a file name."""
    return int.from_bytes(blake2b(name.encode(errors="replace"), digest_size=8).digest())


def blank_rows(count: int) -> np.ndarray:
    """`FLOW` rows in which every value is missing."""
    blank = np.zeros(1, FLOW)
    for name in FLOW.names or ():
        if FLOW[name].kind != "u":
            blank[name] = np.nan if FLOW[name].kind == "f" else -1
    blank["index"], blank["sampling_rate"] = 0, 1
    return np.repeat(blank, count)


def join_rows(parts: Sequence[np.ndarray]) -> np.ndarray:
    """Concatenate `FLOW` rows as raw bytes, which NumPy does far faster than field by field."""
    return np.concatenate([part.view(f"V{FLOW.itemsize}") for part in parts]).view(FLOW)


@dataclass(frozen=True, slots=True)
class Flows:
    """Records in order of arrival. All arrays have one entry per record.

    rows: `FLOW`.
    ids: the sensor's own id as UTF-8 (dtype `S`), empty where it gives none.
    columns: other values that travel with the rows, such as a table's own columns or a label:
        floats with NaN for missing, or UTF-8 (dtype `S`) with b"" for missing.
    """

    rows: np.ndarray
    ids: np.ndarray
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | np.ndarray) -> "Flows":
        """Select by slice, mask or indices."""
        rows = self.rows.view(f"V{FLOW.itemsize}")[which].view(FLOW)
        return Flows(rows, self.ids[which], {k: v[which] for k, v in self.columns.items()})

    @staticmethod
    def empty() -> "Flows":
        return Flows(np.empty(0, FLOW), np.empty(0, "S1"))

    @staticmethod
    def concat(parts: Sequence["Flows"]) -> "Flows":
        """Join batches. A column that only some have is missing in the others."""
        parts = [part for part in parts if len(part)]
        if len(parts) < 2:
            return parts[0] if parts else Flows.empty()
        kinds = {name: values.dtype for part in parts for name, values in part.columns.items()}
        return Flows(
            join_rows([part.rows for part in parts]),
            np.concatenate([part.ids for part in parts]),
            {
                name: np.concatenate([part._column(name, dtype) for part in parts])
                for name, dtype in kinds.items()
            },
        )

    def _column(self, name: str, dtype: np.dtype) -> np.ndarray:
        if name in self.columns:
            return self.columns[name]
        return np.full(len(self), b"" if dtype.kind == "S" else np.nan, dtype)
