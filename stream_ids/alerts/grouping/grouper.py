"""The state of grouping: a deterministic function of the evidence, in bounded memory."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2b

import msgspec
import numpy as np

from stream_ids.alerts.evidence import SIGHTING, Evidence, Kept
from stream_ids.alerts.families import family_of
from stream_ids.alerts.grouping import assign, tables
from stream_ids.alerts.grouping.assign import LINKS, UNSETTLED
from stream_ids.alerts.grouping.digest import DIGEST, MAX_LABELS, absorb, sample_numbers
from stream_ids.alerts.grouping.tables import CASE, KINDS, LAST_RESORT, MAX_CASES, WATCH
from stream_ids.alerts.messages import Kind
from stream_ids.errors import StreamIdsError

STATE_VERSION = 1
STEP = 8192
# From this many cases on, the quiet ones are retired, some hundreds at a time.
CROWDED, RETIRE_LEAST, RETIRE_MOST = 2560, 256, 512
QUIET_S = 3600
SPARE_SAMPLES = 4096
RECENT = 255


@dataclass(frozen=True, slots=True)
class Group:
    """All that is known of one incident."""

    place: int
    incident_id: str
    kind: Kind
    digest: np.void  # DIGEST
    labels: dict[str, int]  # commonest first
    samples: list[tuple[Kept, tuple[str, ...]]]  # each with the names of its inputs


class _Objects(msgspec.Struct):
    version: int = STATE_VERSION
    labels: list[str] = []
    inputs: dict[str, tuple[str, ...]] = {}  # by model
    samples: dict[int, Kept] = {}
    next_sample: int = 0


def _raw(records: np.ndarray) -> np.ndarray:
    """NumPy copies these far faster than records."""
    return records.view(f"V{records.itemsize}")


class Grouper:
    def __init__(self) -> None:
        self.cases = np.zeros(MAX_CASES, CASE)
        self.cases[["key", "kind", "day"]][LAST_RESORT] = 1, tables.OVERFLOW, -2
        self._digests = np.zeros(MAX_CASES, DIGEST)
        self._settled_flows = np.zeros(MAX_CASES, np.int64)
        self._index = np.zeros((tables.BUCKETS, 2, tables.WAYS), np.int64)
        self._watches = np.zeros(tables.BUCKETS * tables.WAYS, WATCH)
        self._generations = np.zeros(tables.GENERATIONS, np.int32)
        self._counts = np.zeros(1, tables.COUNTS)
        self._recent_s = np.full(RECENT, np.nan)
        self._families = np.zeros(MAX_LABELS, np.int64)
        # Unsettled sightings are the first `_waiting` of these.
        self._sightings = np.zeros(2 * UNSETTLED + STEP, SIGHTING)
        self._links = np.zeros(len(self._sightings), LINKS)
        self._objects, self._samples_in_use = _Objects(), 0

    @property
    def seen(self) -> int:
        return int(self._counts["seen"][0])

    @property
    def _waiting(self) -> int:
        return self.seen - int(self._counts["settled"][0])

    def add(
        self, evidence: Evidence, now_s: float = 0, fresh: np.ndarray | None = None
    ) -> list[Group]:
        """Take in the sightings, or the `fresh` ones. Returns the groups retired to make room."""
        sightings = evidence.sightings
        if fresh is not None:
            sightings = _raw(sightings)[fresh].view(SIGHTING)
        objects, retired = self._objects, []
        labels = np.array([self._label(name) for name in evidence.labels], np.uint16)
        first_sample = objects.next_sample
        objects.inputs[evidence.model] = evidence.inputs
        objects.samples.update(enumerate(evidence.samples, first_sample))
        objects.next_sample += len(evidence.samples)
        for start in range(0, len(sightings), STEP):
            part = sightings[start : start + STEP]
            self._recent_s[:] = np.append(self._recent_s, part["start_s"][:RECENT])[-RECENT:]
            if self._counts["cases"][0] >= CROWDED:
                retired += self._retire(now_s)
            room = slice(self._waiting, self._waiting + len(part))
            taken = self._sightings[room]
            _raw(taken)[:] = _raw(part)
            taken["label"] = labels[part["label"]]
            taken["sample"][part["sample"] >= 0] += first_sample
            state = (self._index, self._watches, self.cases, self._generations, self._counts)
            assign.observe(taken, self._links[room], self._families, *state, float(now_s))
            if self._waiting > 2 * UNSETTLED:
                self._settle(self._waiting - UNSETTLED)
        if len(objects.samples) > self._samples_in_use + SPARE_SAMPLES:
            self._drop_unused_samples()
        return retired

    def _label(self, name: str) -> int:
        known = self._objects.labels
        if name not in known:
            name = name if len(known) < MAX_LABELS - 1 else "other"
            if name not in known:
                self._families[len(known)] = family_of(name)
                known.append(name)
        return known.index(name)

    def _cases_of(self, count: int) -> np.ndarray:
        return assign.cases_of(self._links[:count], self._families, self._index, self._watches)

    def _settle(self, count: int) -> None:
        places, waiting = self._cases_of(count), self._waiting
        absorb(self._digests, places, self._sightings[:count])
        self._settled_flows += np.bincount(places, minlength=MAX_CASES)
        for records in map(_raw, (self._sightings, self._links)):
            records[: waiting - count] = records[count:waiting]
        self._counts["settled"] += count

    def _retire(self, now_s: float) -> list[Group]:
        # The median, so that a few flows with a wrong date make nothing look quiet.
        cases, flow_time_s = self.cases, np.sort(self._recent_s)[RECENT // 2]
        quiet_s = np.fmax(abs(cases["last_s"] - flow_time_s), now_s - cases["touched_s"])
        quiet = np.flatnonzero((quiet_s > QUIET_S) & (cases["key"] != 0))
        quiet = quiet[quiet != LAST_RESORT]
        if len(quiet) < RETIRE_LEAST:
            return []
        places = quiet[np.argsort(-quiet_s[quiet], kind="stable")[:RETIRE_MOST]]
        self._settle(self._waiting)
        groups = list(self.groups(places))
        for key, day in cases[["key", "day"]][places].tolist():
            self._generations[tables.generation_place(key, day)] += 1
        self._watches["case"][np.isin(self._watches["case"], places)] = 0
        self._watches["hot"] &= self._watches["case"] != 0
        for records in (cases, self._digests):
            records.view(np.uint8).reshape(MAX_CASES, -1)[places] = 0
        self._settled_flows[places] = 0
        self._counts["cases"] -= len(places)
        return groups

    def _drop_unused_samples(self) -> None:
        waiting = self._sightings["sample"][: self._waiting]
        numbers = np.append(sample_numbers(self._digests), waiting)
        numbers = numbers[numbers >= 0]
        objects = self._objects
        objects.samples = {number: objects.samples[number] for number in numbers.tolist()}
        models = {kept.model for kept in objects.samples.values()}
        objects.inputs = {name: names for name, names in objects.inputs.items() if name in models}
        self._samples_in_use = len(numbers) * 5 // 4

    def flows(self) -> np.ndarray:
        """The flows of each place in `cases`."""
        return self._settled_flows + np.bincount(self._cases_of(self._waiting), minlength=MAX_CASES)

    def groups(self, places: np.ndarray) -> Iterator[Group]:
        """These cases as things stand."""
        digests = _raw(self._digests)[places].view(DIGEST)
        order = np.full(MAX_CASES, -1)
        order[places] = range(len(places))
        absorb(digests, order[self._cases_of(self._waiting)], self._sightings[: self._waiting])
        # As lists, since NumPy is slow at single values and a busy scan has very many groups.
        objects = self._objects
        for place, digest, (kind, label, *identity), counts, numbers in zip(
            places.tolist(),
            digests,
            self.cases[["kind", "label", "hi", "lo", "day", "generation"]][places].tolist(),
            digests["labels"][:, : len(objects.labels)].tolist(),
            sample_numbers(digests).tolist(),
            strict=True,
        ):
            own_label = objects.labels[label] if kind in (tables.HOST, tables.UNADDRESSED) else ""
            name = "/".join(map(str, (kind, *identity, own_label)))
            ordered = sorted(
                (-n, each) for each, n in zip(objects.labels, counts, strict=True) if n
            )
            samples = [objects.samples[number] for number in numbers if number >= 0]
            yield Group(
                place,
                blake2b(name.encode(), digest_size=10).hexdigest(),
                KINDS[kind],
                digest,
                {each: -n for n, each in ordered},
                [(kept, objects.inputs[kept.model]) for kept in samples],
            )

    def state(self) -> dict[str, np.ndarray]:
        """Plain arrays, without the places that are not in use."""
        self._drop_unused_samples()
        state = {"objects": np.frombuffer(msgspec.msgpack.encode(self._objects), np.uint8)}
        for name, (array, used) in self._arrays().items():
            state[f"{name}/places"] = used.astype(np.int32)
            state[name] = array.view(np.uint8).reshape(len(array), -1)[used]
        return state

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Into a new grouper."""
        self._objects = msgspec.msgpack.decode(state["objects"].data, type=_Objects)
        if self._objects.version != STATE_VERSION:
            raise StreamIdsError("the state of incidents was written by a newer release")
        for name, (array, _) in self._arrays().items():
            array.view(np.uint8).reshape(len(array), -1)[state[f"{name}/places"]] = state[name]

    def _arrays(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        keys, waiting = self._index[:, tables.KEY], np.arange(self._waiting)
        return {
            "cases": (self.cases, np.flatnonzero(self.cases["key"])),
            "digests": (self._digests, np.flatnonzero(self._settled_flows)),
            "flows": (self._settled_flows, np.flatnonzero(self._settled_flows)),
            "index": (self._index, np.flatnonzero(keys.any(axis=1))),
            "watches": (self._watches, np.flatnonzero(keys)),
            "generations": (self._generations, np.flatnonzero(self._generations)),
            "counts": (self._counts, np.arange(1)),
            "recent": (self._recent_s, np.arange(RECENT)),
            "families": (self._families, np.arange(MAX_LABELS)),
            "sightings": (self._sightings, waiting),
            "links": (self._links, waiting),
        }
