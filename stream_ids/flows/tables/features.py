"""Which of a table's columns a model may learn from, and as numbers or as categories.

A column that identifies the row, its host, its time or its label scores well on the file that it
came from and teaches nothing about other traffic.
"""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows import addresses
from stream_ids.flows.cells import Column
from stream_ids.flows.file_checks import listed
from stream_ids.flows.tables.layouts import Layout
from stream_ids.flows.tables.names import column_name
from stream_ids.flows.tables.values import CATEGORY, NUMBER, Values

ID, ADDRESS, CLOCK, SOURCE_PORT = "an id or row number", "an address", "a clock", "a source port"
SIBLING, DROPPED = "another label", "named in --drop"
# On fewer rows than this, a pattern in the content may be chance.
MIN_ROWS = 30
_SAMPLE_ROWS = 20_000

_SOURCE = "(s|src|source|orig|origin|client|id_?orig)"
_EITHER_END = f"({_SOURCE}|d|dst|dest|destination|resp|response|server|id_?resp|remote|local)"
_EDGE = "(s|l|start|end|first|last|begin|stop|event|capture|received|created|log)"
_BY_NAME = {
    ID: r"(.*_)?(id|uid|uuid|guid)|(flow|session|record|row|conn|event|pkseq)_?(id|no|num|number)"
    r"|row|index|idx|no|nr|#|seq|line|unnamed.*",
    ADDRESS: rf"(ipv[46]_|l3_)?{_EITHER_END}[46]?_?(ip(v?[46])?|host|mac|h|as|asn|oui"
    r"|(ip_?)?addr(ess)?)|src|dst|source|destination"
    r"|(ip|mac)(_?(src|dst|addr|address))?|host(name)?|addr(ess)?|sa|da",
    CLOCK: rf"ts|te|time|(.*_|@)?(time_?stamp|date_?time|date|epoch)(_.*)?|hour|day|weekday|.*_at"
    rf"|(flow_?)?{_EDGE}_?(time|ts|seen|switched)|time_?(flow_?)?{_EDGE}(_?[mun]?s)?"
    r"|(flow_?)?(start|end)(_?(milli|micro|nano)?seconds)?",
    SOURCE_PORT: rf"(l4_|tcp_|udp_)?{_SOURCE}_?(transport_?)?(port|p)|port_?src|sp",
    "inbound or outbound direction": r"(flow_|network_)?direction|inbound|outbound"
    r"|local_(orig|resp)",
    SIBLING: r".*label.*|(sub_?)?(class|category|target|y|outcome|verdict)"
    r"|(.*_)?(attack|malicious|malware|anomaly|threat|intrusion|benign)"
    r"|(attack|threat|malware)_?(cat|category|type|name|class|family|sub_?category|tool|flag)",
}
_DATE = re.compile(
    rb"\d{1,4}[-/.]\w{1,3}[-/.]\d{2,4}(\b|t)|\d{1,2}:\d\d"
    rb"|(\w+\W+){0,2}(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W+\d"
)
# From 1995 to 2040: in seconds or a finer unit since 1970, and in a spreadsheet's days.
_CLOCK_RANGES = [(8e8 * unit, 2.2e9 * unit) for unit in (1, 1e3, 1e6, 1e9)] + [(34_700, 51_100)]
_MAC = re.compile(rb"([0-9a-f]{2}[:-]){5}[0-9a-f]{2}$")


@dataclass(frozen=True, slots=True)
class Choices:
    """The user's word on columns, as names or patterns such as `dns_*`. `drop` wins over `keep`."""

    keep: Collection[str] = ()
    drop: Collection[str] = ()
    categories: Collection[str] = ()

    def check(self, names: Collection[str]) -> None:
        """A misspelt name would otherwise change nothing, in silence."""
        for pattern in (*self.keep, *self.drop, *self.categories):
            if not any(matches(name, [pattern]) for name in names):
                raise InputError(f"no column matches {pattern!r}; there are: {listed(list(names))}")


def matches(name: str, patterns: Iterable[str]) -> bool:
    name = column_name(name)
    return any(name == each or fnmatchcase(name, each) for each in map(column_name, patterns))


def reason_in_name(name: str, layout: Layout) -> str | None:
    """Why a column of this name is no feature."""
    if name in layout.labels:
        return SIBLING
    for pattern, reason in layout.left_out.items():
        if matches(name, [pattern]):
            return reason
    return next((why for why, pattern in _BY_NAME.items() if re.fullmatch(pattern, name)), None)


def kind_of(values: Values) -> str:
    """Stray words in a column of numbers are faults in their rows, not categories."""
    is_word, is_number = values.words != b"", ~np.isnan(values.numbers)
    return CATEGORY if is_word.sum() > 0.1 * is_number.sum() + is_number.any() else NUMBER


def never_varies(values: Values) -> bool:
    numbers, words = values.numbers, values.words
    return bool((words == words[0]).all() and (np.isnan(numbers).all() or np.ptp(numbers) == 0))


def reason_in_content(values: Values, kind: str, classes: np.ndarray) -> str | None:
    """Why these values are no feature. `classes` has a code for each row's class, 0 for normal."""
    if len(classes) < MIN_ROWS:
        return None
    # Rows are picked at random, since files are often sorted by class or cycle through them.
    picked = np.random.default_rng(0).random(len(classes)) < _SAMPLE_ROWS / len(classes)
    sample = values[picked]
    reason = _in_numbers(sample.numbers) if kind == NUMBER else _in_words(sample.words)
    if not reason and _restates(sample, classes[picked], kind) and _restates(values, classes, kind):
        return SIBLING
    return reason


def _in_numbers(numbers: np.ndarray) -> str | None:
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) < MIN_ROWS:
        return None
    count, distinct = len(numbers), len(np.unique(numbers))
    low, high = np.quantile(numbers, [0.05, 0.95])
    if high < 1.03 * low and any(first < low < last for first, last in _CLOCK_RANGES):
        return CLOCK
    whole = bool((numbers == numbers.round()).all())
    # Measurements drawn from this range would repeat many times over.
    if whole and distinct == count and count**2 > 25 * np.ptp(numbers):
        return ID
    if distinct > 0.9 * count and (np.diff(numbers) >= 0).mean() > 0.99:
        return "rising with the row order"
    if whole and 32_768 <= low < 0.9 * high and numbers.max() <= 0xFFFF and distinct > 0.3 * count:
        return SOURCE_PORT
    return None


def _in_words(words: np.ndarray) -> str | None:
    words = words[words != b""]
    if not len(words):
        return None
    distinct = np.unique(words).tolist()
    most = 0.9 * len(distinct)
    if addresses.from_cells(Column.of_texts(distinct))[2].sum() >= most:
        return ADDRESS
    for reason, pattern in ((ADDRESS, _MAC), (CLOCK, _DATE)):
        if sum(bool(pattern.match(word)) for word in distinct) >= most:
            return reason
    return "an id or free text" if len(distinct) > max(0.5 * len(words), MIN_ROWS / 2) else None


def _restates(values: Values, classes: np.ndarray, kind: str) -> bool:
    """Whether normal rows share one value that no attack has, and the rest follows the class."""
    is_normal = classes == 0
    if is_normal.all() or not is_normal.any() or not never_varies(values[is_normal]):
        return False
    names, codes = np.unique(values.categories(), return_inverse=True)
    if (codes[~is_normal] == codes[is_normal][0]).any():
        return False
    pairs = len(np.unique(classes * len(names) + codes))
    one_value_a_class, one_class_a_value = pairs == len(np.unique(classes)), pairs == len(names)
    return one_value_a_class or (one_class_a_value and kind == CATEGORY)
