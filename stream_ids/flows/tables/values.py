"""A column's cells as numbers or as categories. Each cell is read alone, never by its batch."""

import re
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from stream_ids.flows.cells import Column
from stream_ids.flows.tables.names import MISSING

NUMBER, CATEGORY = "number", "category"
MAX_WORD_CHARACTERS = 80

_HEX = re.compile(r"0x[0-9a-f]{1,12}")
_DECIMAL = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_TRUTH = {"true": 1.0, "false": 0.0}


def _word(cell: str) -> str:
    word = normalize("NFKC", cell.strip()[:MAX_WORD_CHARACTERS]).lower().rstrip(".")
    return "" if word in MISSING else word


def _number_in_words(cell: str) -> float:
    """UNSW-NB15 has ports in hexadecimal; JSON and Parquet have booleans where CSV has 0 and 1."""
    word = _word(cell).replace("\N{MINUS SIGN}", "-")
    if _HEX.fullmatch(word):
        return int(word, 16)
    return float(word) if _DECIMAL.fullmatch(word) else _TRUTH.get(word, np.nan)


@dataclass(frozen=True, slots=True)
class Values:
    """Each cell is a finite number, a word in lower case, or missing.

    numbers: float64, NaN where there is none. words: dtype `S`, b"" where there is none.
    """

    numbers: np.ndarray
    words: np.ndarray

    @staticmethod
    def of(cells: Column) -> "Values":
        numbers, words = cells.numbers(), np.zeros(len(cells), "S1")
        if not np.isfinite(numbers).all():
            rest = np.isnan(numbers) & cells.present()
            numbers[np.isinf(numbers)] = np.nan
            if rest.any():
                numbers[rest] = cells[rest].lookup(_number_in_words, float)
                rest &= np.isnan(numbers)
                found = cells[rest].lookup(lambda cell: _word(cell).encode(), "S")
                words = np.zeros(len(cells), found.dtype)
                words[rest] = found
        return Values(numbers, words)

    def __getitem__(self, which: slice | np.ndarray) -> "Values":
        return Values(self.numbers[which], self.words[which])

    def categories(self) -> np.ndarray:
        """Dtype `S`. A number has one spelling, so that 6, 6.0 and "6" are the same category."""
        is_number = ~np.isnan(self.numbers)
        if not is_number.any():
            return self.words
        return np.where(is_number, Column.of_numbers(self.numbers + 0.0).text(), self.words)
