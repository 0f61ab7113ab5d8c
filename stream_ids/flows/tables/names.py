"""One spelling for each column, however a file writes it."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from stream_ids.flows.cells import UNSET

MISSING = UNSET | {"?"}
MAX_NAME_CHARACTERS = 200

_GAPS = re.compile(r"[\s._-]+")


@lru_cache(maxsize=4096)
def column_name(written: str) -> str:
    """Lower case with underscores. No dot is left, so none can pass for a flow feature."""
    return _GAPS.sub("_", written.lower()[:MAX_NAME_CHARACTERS]).strip("_")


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
