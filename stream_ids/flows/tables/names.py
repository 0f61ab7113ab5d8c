"""One spelling for each column and class, however a file writes it."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import lru_cache

MISSING = ("", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none", "(empty)")

_GAPS = re.compile(r"[\s._-]+")
_SAME_CLASS = {
    **dict.fromkeys(("benign", "0", "false"), "normal"),
    "true": "attack",
    "backdoors": "backdoor",
}


@lru_cache(maxsize=4096)
def column_name(written: str) -> str:
    """Lower case with underscores. No dot is left, so none can pass for a flow feature."""
    return _GAPS.sub("_", written.lower()).strip("_")


def column_names(header: Iterable[str]) -> list[str]:
    """Distinct names for a header in which some may be blank or repeated."""
    seen: Counter[str] = Counter()
    names = []
    for written in header:
        name = base = column_name(written) or "unnamed"
        while name in seen:
            seen[base] += 1
            name = f"{base}_{seen[base]}"
        seen[name] = 1
        names.append(name)
    return names


def class_name(written: str, groups: Mapping[str, str] | None = None) -> str:
    """The class that a label stands for, after `groups`; "" for a row without one."""
    name = "_".join(written.lower().strip().rstrip(".").split())
    name = "" if name in MISSING else name
    if groups and name in groups:
        return groups[name]
    return _SAME_CLASS.get(name, name)
