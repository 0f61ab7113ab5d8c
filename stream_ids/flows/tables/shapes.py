"""The inputs of a model that reads several kinds of record, such as fused table models."""

import hashlib
from collections.abc import Iterable, Mapping


class Shapes(dict[str, str]):
    """Column name to kind, as for any model, but a record needs only one shape's columns.

    A gap and an absent column both read as missing, so each shape also has a column, named by
    `flag`, that is 1 where the record lacks some of that shape.
    """

    def __init__(self, kinds: Mapping[str, str], shapes: Iterable[Iterable[str]]) -> None:
        self.shapes = {flag(shape): shape for shape in map(tuple, shapes)}
        super().__init__(dict.fromkeys(self.shapes, "number") | dict(kinds))

    def __or__(self, other: Mapping[str, str]) -> "Shapes":  # type: ignore[override]
        """Two models' inputs together. A plain dict would lose the shapes."""
        theirs = other.shapes if isinstance(other, Shapes) else {}
        return Shapes({**self, **other}, (self.shapes | theirs).values())


def flag(shape: Iterable[str]) -> str:
    """The same in every model, so that a record read for one can be scored by the next."""
    return "lacks." + hashlib.sha256("\0".join(sorted(shape)).encode()).hexdigest()[:8]
