"""What refuses a whole file, where reading on would give wrong flows without a word."""

from collections.abc import Sequence

import numpy as np

from stream_ids.errors import InputError
from stream_ids.flows.cells import UNSET
from stream_ids.flows.files import Source
from stream_ids.flows.producer import Draft

# Spreadsheets count days from 1900. These are the years 2000 to 2050.
_SERIAL_DAYS = 36_526, 54_789


class NotAFlowLog(InputError):
    """A file that can be read, but is no known producer's. It may be some other table."""


def listed(names: Sequence[str]) -> str:
    """Column names for a message."""
    return ", ".join(ascii(name[:40])[1:-1] for name in names[:60]) + ", ..." * (len(names) > 60)


def check_times(source: Source, draft: Draft) -> None:
    """Refuse converted records whose times are mostly in a spelling that cannot be trusted."""
    cells, starts = draft.get("start"), draft.rows["start_s"]
    if cells is None or not len(cells):
        return
    timed = cells.present() & draft.kept
    # A start that was not read is missing, or else was taken from the end with no duration.
    unread = timed & np.isnan(starts + draft.rows["duration_s"])
    unread[unread] = np.isnan(cells[unread].times_s())
    unread[unread] = cells[unread].lookup(_is_spelled_time, bool)
    # Zeek captures do start near 0; elsewhere, hours of flows within one second are day numbers.
    if draft.producer.name != "Zeek" and _SERIAL_DAYS[0] < starts[0] < _SERIAL_DAYS[1]:
        unread |= timed & (np.abs(starts - starts[0]) < 1) & (starts % 1 > 0)
    if unread.sum() > max(1, timed.sum() // 2):
        row = int(unread.argmax())
        raise InputError(
            f"{source.name}, line {draft.rows['offset'][row]}: {draft.quote('start', row)}, which "
            "could be misread; write times as 2024-01-31 14:05:00 or as epoch seconds"
        )


def _is_spelled_time(text: str) -> bool:
    """Not a placeholder, nor a way of writing that there is no time."""
    return text.lower() not in UNSET and bool(text.strip("0-:. TZ"))
