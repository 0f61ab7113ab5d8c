"""Suppression rules: attack verdicts that are known and accepted stay out of incidents."""

import math
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from ipaddress import collapse_addresses, ip_network
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from stream_ids.alerts.direction import Network, address_ranges, within
from stream_ids.compiled import kernel
from stream_ids.errors import StreamIdsError
from stream_ids.flows.record import HAS_ADDRESSES, ICMP, ICMP6

VERSION = 1
MAX_RULES = 5000
MAX_ENTRIES = 1000
MAX_NAME, MAX_REASON = 100, 1000
MAX_FILE_BYTES = 8 << 20
LAST_PORT = 65_535
_LISTS = ("src", "dst", "ports", "labels")


class RuleError(StreamIdsError):
    """A rule, or a file of them, cannot be used."""


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Matches a flow that meets every condition given; any entry of a list will do.

    Make one with `parse_rule`, which checks it.
    """

    name: str
    reason: str
    src: tuple[str, ...] = ()  # addresses or ranges of the originator
    dst: tuple[str, ...] = ()
    ports: tuple[str, ...] = ()  # destination ports, as "443" or "8000-8100"
    labels: tuple[str, ...] = ()
    expires: datetime | None = None

    def expired(self, now_s: float) -> bool:
        return self.expires is not None and self.expires.timestamp() <= now_s

    def to_json(self) -> bytes:
        return msgspec.json.encode({"version": VERSION, "rule": self})

    @staticmethod
    def from_json(stored: bytes) -> "Rule":
        try:
            fields = msgspec.json.decode(stored, type=dict)
        except msgspec.DecodeError as error:
            raise RuleError(f"a stored rule is damaged: {error}") from None
        _check_version(fields.get("version"), "a stored rule")
        return parse_rule(fields.get("rule", {}))


def _check_version(version: object, what: str) -> None:
    if version != VERSION:
        raise RuleError(f"{what} has version {version!r}; this release reads version {VERSION}")


def parse_rule(fields: Mapping[str, Any]) -> Rule:
    """From TOML, JSON or a form. A list may be one text with commas. Raises `RuleError`."""
    if not isinstance(fields, Mapping):
        raise RuleError("a rule must be a table with a name, a reason and conditions")
    try:
        tidy = {key: _entries(v) if key in _LISTS else v for key, v in fields.items()}
        rule = msgspec.convert(tidy | {"expires": _moment(tidy.get("expires"))}, Rule)
        rule = msgspec.structs.replace(rule, name=rule.name.strip(), reason=rule.reason.strip())
        _check(rule)
    except (ValueError, OverflowError) as error:
        name = repr(str(fields["name"])[:MAX_NAME]) if fields.get("name") else "without a name"
        raise RuleError(f"rule {name}: {str(error)[:300]}") from None
    return rule


def _entries(value: Any) -> list[str]:
    entries = value if isinstance(value, list | tuple) else str(value).split(",")
    if len(entries) > MAX_ENTRIES:
        raise ValueError(f"a list may have {MAX_ENTRIES:,} entries, not {len(entries):,}")
    return [text for entry in entries if (text := str(entry).strip())]


def _moment(value: Any) -> datetime | None:
    """A date alone is the start of that day. Without a zone it is UTC."""
    if value is None or value == "":
        return None
    try:
        moment = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError(f"expires is {value!r}, not a date such as 2030-01-31") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def _networks(texts: Iterable[str]) -> list[Network]:
    # Strict, because 10.1.2.3/8 is more likely a slip than a wish to silence all of 10/8.
    return [ip_network(text) for text in texts]


def _port_range(text: str) -> tuple[int, int]:
    if found := re.fullmatch(r"([0-9]{1,5})(?: *- *([0-9]{1,5}))?", text):
        low, high = int(found[1]), int(found[2] or found[1])
        if low <= high <= LAST_PORT:
            return low, high
    raise ValueError(f"{text!r} is no port from 0 to {LAST_PORT}, nor a range such as 8000-8100")


def _narrows(networks: Sequence[Any]) -> bool:
    if any(network.version == 6 and network.network_address.ipv4_mapped for network in networks):
        raise ValueError("write IPv4 addresses as such, without ::ffff:")
    families = ([network for network in networks if network.version == v] for v in (4, 6))
    return bool(networks) and all(n.prefixlen for f in families for n in collapse_addresses(f))


def _check(rule: Rule) -> None:
    if not 0 < len(rule.name) <= MAX_NAME or not rule.name.isprintable():
        raise ValueError(f"it needs a name of 1 to {MAX_NAME} printable characters")
    if not 0 < len(rule.reason) <= MAX_REASON:
        raise ValueError(f"it needs a reason of 1 to {MAX_REASON:,} characters")
    if "normal" in rule.labels:
        raise ValueError("only attacks are suppressed, so `normal` cannot be among its labels")
    covered = np.zeros(LAST_PORT + 1, bool)
    for low, high in map(_port_range, rule.ports):
        covered[low : high + 1] = True
    by_address = [_narrows(_networks(side)) for side in (rule.src, rule.dst)]
    if not (any(by_address) or rule.labels or (rule.ports and not covered[1:].all())):
        raise ValueError("it would match everything; narrow it by src, dst, ports or labels")


def load_rules(path: Path) -> list[Rule]:
    """All the rules of a TOML file, or a `RuleError` that names each bad one."""
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
        if len(text) > MAX_FILE_BYTES:
            raise ValueError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
        stored = tomllib.loads(text.decode("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise RuleError(f"cannot read the rules in {path}: {error}") from None
    _check_version(stored.pop("version", VERSION), str(path))
    tables = stored.pop("rule", [])
    if stored or not isinstance(tables, list):
        found = next(iter(stored), "[rule]")
        raise RuleError(f"{path}: each rule must start with [[rule]], but there is {found!r}")
    if len(tables) > MAX_RULES:
        raise RuleError(f"{path} has {len(tables):,} rules; the limit is {MAX_RULES:,}")
    rules, problems = [], []
    for number, fields in enumerate(tables, 1):
        try:
            rules.append(parse_rule(fields))
        except RuleError as error:
            problems.append(f"{error} (number {number} in the file)")
    names = Counter(rule.name for rule in rules)
    problems += [f"rule {name!r}: two rules have this name" for name in names if names[name] > 1]
    if problems:
        raise RuleError(f"{path}: " + "; ".join(problems[:20]))
    return rules


@kernel
def _match(
    rows: np.ndarray,
    labels: np.ndarray,
    applies: np.ndarray,
    edges: np.ndarray,
    ranges: np.ndarray,
    matched: np.ndarray,
) -> None:
    """Rule r's sources, targets and ports are the three runs of `ranges` from `edges[3 * r]`."""
    attacks = np.flatnonzero(labels)
    for rule in range(len(applies)):
        first, second, third, end = edges[3 * rule : 3 * rule + 4]
        src, dst, ports = ranges[first:second], ranges[second:third], ranges[third:end]
        for i in attacks:
            row = rows[i]
            if matched[i] >= 0 or not applies[rule, labels[i]]:
                continue
            if third > first and not row.traits & HAS_ADDRESSES:
                continue
            if len(src) and not within(src, row.src_hi, row.src_lo):
                continue
            if len(dst) and not within(dst, row.dst_hi, row.dst_lo):
                continue
            found = len(ports) == 0
            if row.proto != ICMP and row.proto != ICMP6:
                for k in range(len(ports)):
                    found |= np.int64(ports[k, 0]) <= row.dst_port <= np.int64(ports[k, 1])
            if found:
                matched[i] = rule


class RuleSet:
    """Rules ready to apply. The first that matches a flow takes the hit."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        self.rules = tuple(rules)
        runs = [np.empty((0, 4), np.uint64)]
        for rule in self.rules:
            ports = [(*_port_range(text), 0, 0) for text in rule.ports]
            runs += [address_ranges(_networks(side)) for side in (rule.src, rule.dst)]
            runs.append(np.array(ports, np.uint64).reshape(-1, 4))
        self._ranges, self._edges = np.concatenate(runs), np.cumsum([len(run) for run in runs])
        self._ends_s = np.array(
            [rule.expires.timestamp() if rule.expires else math.inf for rule in self.rules]
        )
        self._applies: dict[tuple[str, ...], np.ndarray] = {}

    def match(
        self, rows: np.ndarray, labels: np.ndarray, names: tuple[str, ...], now_s: float
    ) -> np.ndarray:
        """For each row, its rule's place in `rules`, or -1. `labels` are places in `names`."""
        matched = np.full(len(rows), -1, np.int32)
        if self.rules:
            if names not in self._applies:
                table = [[not r.labels or name in r.labels for name in names] for r in self.rules]
                self._applies[names] = np.array(table)
            applies = self._applies[names] & (self._ends_s > now_s)[:, None]
            _match(rows, labels, applies, self._edges, self._ranges, matched)
        return matched
