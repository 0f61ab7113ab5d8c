"""A column of cells: the one form that JSON values, CSV cells and Parquet values are read from."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unicodedata import normalize

import numpy as np

from stream_ids.flows import cell_kernels

# What tools write where there is no value, in lower case.
UNSET = frozenset({"", "-", "(empty)", "nan", "null", "none", "<none>", "n/a", "na", "#n/a"})

_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,.' \u2019])\d{3}(?:\1\d{3})*([.,]\d+)?")
_IPV4 = re.compile(r"(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.|$)){4}")
_POINTED = re.compile(r"[+-]?\d+\.\d+")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+(?:[eE][+-]?\d{1,2})?")


def spelled_number(text: str, decimal_comma: bool) -> float:
    """A number as spreadsheets write it, such as `1,234.5` or `0,25`; else NaN."""
    text = normalize("NFKC", text).strip()
    if _IPV4.fullmatch(text):
        return np.nan
    if _DECIMAL_COMMA.fullmatch(text) and (decimal_comma or not _GROUPED.fullmatch(text)):
        text = text.replace(",", ".")
    elif (grouped := _GROUPED.fullmatch(text)) and (decimal_comma or not _POINTED.fullmatch(text)):
        text = text.replace(grouped[1], "").replace(",", ".")
    try:
        return float(text)
    except ValueError:
        return np.nan


@dataclass(frozen=True, slots=True)
class Column:
    """Cell `i` is the text `data[starts[i]:ends[i]]`, or where that is empty, `values[i]`.

    data: writable uint8. starts, ends: contiguous int32.
    values: float64 with NaN for none, where the format has numbers of its own.
    decimal_comma: whether `1,234` is less than two, and `1.234` over a thousand.
    """

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    values: np.ndarray | None = None
    decimal_comma: bool = False

    @staticmethod
    def of_texts(texts: Sequence[str] | Sequence[bytes] | np.ndarray) -> "Column":
        encoded = [text.encode() if isinstance(text, str) else text for text in texts]
        edges = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
        return Column(np.frombuffer(bytearray().join(encoded), np.uint8), edges[:-1], edges[1:])

    @staticmethod
    def of_array(texts: np.ndarray) -> "Column":
        """From dtype `S`, without a copy."""
        starts = np.arange(len(texts), dtype=np.int32) * texts.itemsize
        sizes = np.strings.str_len(texts).astype(np.int32)
        return Column(np.ascontiguousarray(texts).view(np.uint8), starts, starts + sizes)

    @staticmethod
    def of_numbers(values: np.ndarray) -> "Column":
        nowhere = np.zeros(len(values), np.int32)
        return Column(np.empty(0, np.uint8), nowhere, nowhere, values)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, which: np.ndarray) -> "Column":
        """Select by mask or indices."""
        values = None if self.values is None else self.values[which]
        return replace(self, starts=self.starts[which], ends=self.ends[which], values=values)

    def present(self) -> np.ndarray:
        """Which cells hold anything at all."""
        has_text = self.ends > self.starts
        return has_text if self.values is None else has_text | ~np.isnan(self.values)

    def without(self, which: np.ndarray) -> "Column":
        """These cells, with the chosen ones emptied."""
        if not which.any():
            return self
        values = None if self.values is None else np.where(which, np.nan, self.values)
        return replace(self, ends=np.where(which, self.starts, self.ends), values=values)

    def without_dashes(self) -> "Column":
        """These cells, with `-` emptied."""
        single = self.ends - self.starts == 1
        if not single.any():
            return self
        return self.without(single & (self.data.take(self.starts, mode="clip") == ord("-")))

    def otherwise(self, other: "Column") -> "Column":
        """These cells, with the empty ones taken from `other`."""
        keep = self.present()
        if keep.all() or not other.present().any():
            return self
        if not keep.any():
            return other
        shift = 0 if other.data is self.data else len(self.data)
        return replace(
            self,
            data=np.concatenate([self.data, other.data]) if shift else other.data,
            starts=np.where(keep, self.starts, other.starts + shift),
            ends=np.where(keep, self.ends, other.ends + shift),
            values=np.where(keep, self._own_numbers(), other._own_numbers()),
        )

    def cell(self, row: int) -> str:
        """One cell as text."""
        if self.values is not None and not np.isnan(self.values[row]):
            return _number_text(float(self.values[row]))
        return self.data[self.starts[row] : self.ends[row]].tobytes().decode(errors="replace")

    def numbers(self) -> np.ndarray:
        """Float64, with NaN where a cell is not a number."""
        numbers = self._own_numbers()
        others = cell_kernels.parse_numbers(self.data, self.starts, self.ends, numbers)
        if others or self.decimal_comma:
            sizes = self.ends - self.starts
            spelled = np.isnan(numbers) & (sizes > 2)
            if self.decimal_comma and len(self.data):
                spelled |= (sizes > 4) & (self.data.take(self.ends - 4, mode="clip") == ord("."))
            if spelled.any():
                meaning = partial(spelled_number, decimal_comma=self.decimal_comma)
                numbers[spelled] = self[spelled].lookup(meaning, np.float64)
        return numbers

    def times_s(self) -> np.ndarray:
        """Epoch seconds, from ISO 8601 (UTC unless it has a zone) or from an epoch number.

        The size of a number gives its unit: 1e11 seconds is the year 5138, and 1e11 ms is 1973.
        """
        times = np.full(len(self), np.nan)
        cell_kernels.parse_times(self.data, self.starts, self.ends, times)
        rest = np.isnan(times)
        if rest.any():
            epoch = (self if rest.all() else self[rest]).numbers()
            while (fine := (epoch >= 1e11) & (epoch < 1e20)).any():
                epoch[fine] /= 1000
            times[rest] = epoch
        return times

    def lookup(self, meaning: Callable[[str], Any], dtype: Any) -> np.ndarray:
        """`meaning(cell)` for each cell, worked out about once for each distinct one."""
        codes, firsts = np.empty((2, len(self)), np.int64)
        count = cell_kernels.find_distinct(self.data, self.starts, self.ends, codes, firsts)
        firsts, data = firsts[:count], self.data.data
        spans = zip(self.starts[firsts].tolist(), self.ends[firsts].tolist(), strict=True)
        texts = [str(data[start:end], "utf-8", "replace") for start, end in spans]
        if self.values is not None and (numeric := ~np.isnan(self.values)).any():
            distinct, places = np.unique(self.values[numeric], return_inverse=True)
            codes[numeric] = count + places
            texts += map(_number_text, distinct.tolist())
        return np.array([meaning(text) for text in texts], dtype)[codes]

    def text(self, max_bytes: int = 256) -> np.ndarray:
        """Valid UTF-8 (dtype `S`), cut to `max_bytes`."""
        if self.values is None or np.isnan(self.values).all():
            width = min(int((self.ends - self.starts).max(initial=1)), max_bytes)
            texts = np.zeros((len(self), width), np.uint8)
            if cell_kernels.copy_spans(self.data, self.starts, self.ends, texts) < 128:
                return texts.view(f"S{width}")[:, 0]
        return self.lookup(
            lambda text: text.encode()[:max_bytes].decode(errors="ignore").encode(), "S"
        )

    def _own_numbers(self) -> np.ndarray:
        return np.full(len(self), np.nan) if self.values is None else self.values.copy()


def _number_text(number: float) -> str:
    return repr(number).removesuffix(".0")
