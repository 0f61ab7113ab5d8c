"""The pairing stage: batches in and out of the compiled queue, and its saved state."""

from collections.abc import Mapping

import numpy as np

from stream_ids.features.pairing.conversations import MAX_STRAYS, RECENT, STRAY
from stream_ids.features.pairing.exporters import EXPORTER, MAX_EXPORTERS, survey
from stream_ids.features.pairing.queue import HEAD, TAIL, TICKET, WAITING, Queue, advance, relink
from stream_ids.flows.record import FLOW, NO_REVERSE, Flows

STATE_VERSION = 1
_RAW_FLOW = np.dtype(f"V{FLOW.itemsize}")  # NumPy copies these far faster than fields
_IDS, _COLUMN = "ids", "column."


class Pairing:
    """Takes records in order of arrival and gives each back once, as part of a conversation.

    The result depends only on the sequence of rows and ticks, never on where a batch ends.
    Memory grows with use to 270 bytes for each of `max_waiting` rows, plus their ids and columns.
    """

    def __init__(self, max_waiting: int) -> None:
        self._max_waiting = max_waiting
        self._sensors = np.zeros(MAX_EXPORTERS, EXPORTER)  # those that pair for themselves
        self._queue: Queue | None = None  # made for the first row that needs it
        self._extras: dict[str, np.ndarray] = {}  # the queued rows' ids and columns, by slot

    @property
    def waiting(self) -> int:
        """How many rows have gone in and not come out."""
        return 0 if self._queue is None else int(self._queue.cursors[WAITING])

    @property
    def oldest_received_s(self) -> float | None:
        """When the row at the head of the queue was received, if there is one and it was said."""
        if self._queue is None or not self.waiting:
            return None
        tickets = self._queue.tickets
        received_s = float(tickets["received_s"][self._queue.cursors[HEAD] % len(tickets)])
        return None if received_s == np.inf else received_s

    def push(self, flows: Flows, received_s: float | None = None) -> Flows:
        """Add rows and return those that are ready. Without `received_s` no tick expires them."""
        unseen = np.zeros(len(flows), np.bool_)
        flagged, unpaired = survey(self._sensors, _read_only(flows.rows), unseen)
        if flagged:
            flows = Flows(flows.rows.view(_RAW_FLOW).copy().view(FLOW), flows.ids, flows.columns)
            flows.rows["traits"][unseen] |= NO_REVERSE
        if not unpaired:
            return flows
        return self._advance(flows, np.inf if received_s is None else received_s, -np.inf)

    def tick(self, received_by_s: float) -> Flows:
        """Release the halves received by this time, and the conversations queued behind them."""
        oldest_s = self.oldest_received_s
        if oldest_s is None or oldest_s > received_by_s:
            return Flows.empty()
        return self._advance(Flows.empty(), np.inf, received_by_s)

    def finish(self) -> Flows:
        """Release everything, at the end of the input."""
        return self._advance(Flows.empty(), np.inf, np.inf) if self.waiting else Flows.empty()

    def state(self) -> dict[str, np.ndarray]:
        """A copy of all that `restore` needs, as flat arrays of numbers or of dtype `S`."""
        state = {"version": np.array([STATE_VERSION]), **_pack("sensors", self._sensors)}
        if (queue := self._queue) is None:
            return state
        slots = np.arange(queue.cursors[HEAD], queue.cursors[TAIL]) % len(queue.rows)
        state["sizes"] = np.array([self.waiting, len(queue.recent)])
        state["rows"] = queue.rows.view(_RAW_FLOW)[slots].view(np.uint8)
        state["tickets"] = queue.tickets[slots].view(np.uint8)
        for name in ("recent", "strays", "exporters"):
            state |= _pack(name, getattr(queue, name))
        return state | {name: values[slots] for name, values in self._extras.items()}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from a `state`, even one taken under another `max_waiting`."""
        if state["version"][0] != STATE_VERSION:
            raise ValueError(f"pairing state has version {state['version'][0]}: upgrade stream-ids")
        _unpack(state, "sensors", self._sensors)
        self._queue, self._extras = None, {}
        if "rows" not in state:
            return
        rows = state["rows"].view(_RAW_FLOW)
        waiting, remembered = state["sizes"]
        queue = self._queue = _new_queue(max(self._max_waiting, len(rows)), remembered)
        held = slice(1, len(rows) + 1)
        queue.cursors[:] = held.start, held.stop, waiting
        queue.rows.view(_RAW_FLOW)[held] = rows
        queue.tickets[held] = state["tickets"].view(TICKET)
        relink(queue.tickets, queue.buckets, len(rows))
        for name in ("recent", "strays", "exporters"):
            _unpack(state, name, getattr(queue, name))
        for name, values in state.items():
            if name == _IDS or name.startswith(_COLUMN):
                self._extras[name] = _missing(len(queue.rows), values.dtype)
                self._extras[name][held] = values

    def _advance(self, flows: Flows, received_s: float, received_by_s: float) -> Flows:
        if self._queue is None:
            self._queue = _new_queue(self._max_waiting, 2 * self._max_waiting)
        queue = self._queue
        first_new = queue.cursors[TAIL]
        # Room for the most that can leave. Pages that stay untouched cost nothing.
        out = np.empty(len(flows) + self.waiting, _RAW_FLOW)
        origins = np.empty(len(out), np.intp)
        batch, times = _read_only(flows.rows), (float(received_s), float(received_by_s))
        count = advance(queue, batch, *times, self._max_waiting, out.view(FLOW), origins)
        rows = out[:count] if 2 * count > len(out) else out[:count].copy()

        slots = np.arange(max(first_new, queue.cursors[HEAD]), queue.cursors[TAIL]) % len(
            queue.rows
        )
        extras = self._exchange_extras(flows, origins[:count], slots, queue.tickets)
        ids = extras.pop(_IDS)
        return Flows(rows.view(FLOW), ids, {k.removeprefix(_COLUMN): v for k, v in extras.items()})

    def _exchange_extras(
        self, flows: Flows, origins: np.ndarray, slots: np.ndarray, tickets: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Fetch the ids and columns of rows that leave; store those of new rows in `slots`."""
        arriving = {_IDS: flows.ids} | {_COLUMN + k: v for k, v in flows.columns.items()}
        for name, values in arriving.items():
            if name not in self._extras:
                self._extras[name] = _missing(len(tickets), values.dtype)
            elif values.itemsize > self._extras[name].itemsize:
                self._extras[name] = self._extras[name].astype(values.dtype)

        waited = origins < 0
        old_slots = ~origins[waited]
        picks = np.where(waited, len(flows) + np.cumsum(waited) - 1, origins)
        staying = tickets["batch_index"][slots]
        leaving = {}
        for name, stored in self._extras.items():
            values = arriving[name] if name in arriving else _missing(len(flows), stored.dtype)
            leaving[name] = np.concatenate([values, stored[old_slots]])[picks]
            stored[slots] = values[staying]
        return leaving


def _new_queue(max_waiting: int, remembered: int) -> Queue:
    return Queue(
        cursors=np.array([1, 1, 0]),
        rows=np.zeros(max_waiting + 1, FLOW),
        tickets=np.zeros(max_waiting + 1, TICKET),
        buckets=np.zeros(2 * max_waiting + 1, np.int64),
        recent=np.zeros(remembered + 1 - remembered % 2, RECENT),
        strays=np.zeros(MAX_STRAYS, STRAY),
        exporters=np.zeros(MAX_EXPORTERS, EXPORTER),
    )


def _read_only(rows: np.ndarray) -> np.ndarray:
    """One array type for numba, which would compile again for each other one."""
    view = np.require(rows, requirements=("C", "A")).view()
    view.flags.writeable = False
    return view


def _missing(count: int, dtype: np.dtype) -> np.ndarray:
    return np.zeros(count, dtype) if dtype.kind == "S" else np.full(count, np.nan, dtype)


def _pack(name: str, table: np.ndarray) -> dict[str, np.ndarray]:
    """The slots of a hash table that are in use."""
    slots = np.flatnonzero(table["key"]).astype(np.int32)
    return {name: table.view(f"V{table.itemsize}")[slots].view(np.uint8), f"{name}.slots": slots}


def _unpack(state: Mapping[str, np.ndarray], name: str, table: np.ndarray) -> None:
    table["key"][table["key"] != 0] = 0
    table[state[f"{name}.slots"]] = state[name].view(table.dtype)
