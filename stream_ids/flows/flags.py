"""TCP flags from each way that producers spell them. -1 means that a cell does not say."""

import re
from functools import lru_cache

from stream_ids.flows.record import ACK, FIN, PSH, RST, SYN

_NAMES = ("FIN", "SYN", "RST", "PSH", "ACK", "URG", "ECE", "CWR")
_BY_NAME = {name: 1 << bit for bit, name in enumerate(_NAMES)}
_BY_LETTER = {name[0]: flag for name, flag in _BY_NAME.items()} | {".": 0}
_NAME = re.compile("|".join(_NAMES))
_NUMBER = re.compile(r"0X[0-9A-F]{1,4}|[0-9]{1,5}(?=\.0*$|$)")
_HEX = re.compile(r"[0-9a-fA-F]{1,4}")

# What a packet with each letter of Zeek's `history` carries. Its other letters add nothing.
_HISTORY = {
    "s": SYN, "h": SYN | ACK, "a": ACK, "d": PSH | ACK, "f": FIN | ACK, "r": RST,
    "i": FIN | RST, "q": SYN | FIN,
}  # fmt: skip
# A typical history for each `conn_state`. OTH says nothing.
_STATES = {
    "S0": "S", "S1": "ShADd", "SF": "ShADdFf", "REJ": "Sr", "S2": "ShADdF", "S3": "ShADdf",
    "RSTO": "ShADdR", "RSTR": "ShADdr", "RSTOS0": "SR", "RSTRH": "hr", "SH": "SF", "SHR": "hf",
}  # fmt: skip


def from_text(text: str) -> int:
    """From a number (`18`, `0x12`), names (`SYN,ACK`) or letters (`...A..S.`)."""
    text = text.strip().upper()
    if number := _NUMBER.match(text):
        return int(number[0], 16 if "X" in text[:2] else 10) & 0xFF
    if names := set(_NAME.findall(text)):
        return sum(_BY_NAME[name] for name in names)
    letters = set(text)
    return sum(_BY_LETTER[x] for x in letters) if letters and letters <= set(_BY_LETTER) else -1


def from_hex(text: str) -> int:
    return int(text, 16) & 0xFF if _HEX.fullmatch(text) else -1


def from_history(history: str) -> int:
    """The originator's flags times 256 plus the responder's, as an exporter would OR them."""
    return _from_history(history[:64])


@lru_cache(maxsize=8192)
def _from_history(history: str) -> int:
    if not re.fullmatch(r"[a-zA-Z^]+", history) or history.lower() in ("nan", "null", "none"):
        return -1
    orig = resp = 0
    for letter, flags in _HISTORY.items():
        orig |= flags if letter.upper() in history else 0
        resp |= flags if letter in history else 0
    if resp & RST and orig & SYN:
        resp |= ACK
    # Letters such as `C`, a bad checksum, show that there were packets but not their flags.
    return orig << 8 | resp or -1


def from_state(state: str) -> int:
    """As `from_history`, from Zeek's `conn_state`."""
    return from_history(_STATES.get(state.upper(), ""))
