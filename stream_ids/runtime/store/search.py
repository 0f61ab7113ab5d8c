"""Searching incidents. Redis has no index for it, so the reader keeps summaries in memory."""

import threading
from dataclasses import dataclass

import msgspec
import polars as pl

from stream_ids.alerts.blocklist import block_list
from stream_ids.alerts.messages import SEVERITIES, Incident, Severity
from stream_ids.runtime.store.incidents import IncidentStore
from stream_ids.runtime.store.terms import patterns

WALKED = 500
ORDERS = {
    "severity": pl.col("severity") * 2**48 + pl.col("conversations"),
    "updated": pl.col("saved_s"),
    "seen": pl.col("last_seen").fill_null(float("-inf")),
    "flows": pl.col("flows"),
}
_COLUMNS = {
    **dict.fromkeys(("id", "status", "label", "terms", "block", "mark"), pl.String),
    **dict.fromkeys(("severity", "conversations", "flows"), pl.Int64),
    **dict.fromkeys(("saved_s", "last_seen", "stamp"), pl.Float64),
}


class Query(msgspec.Struct, frozen=True):
    """An empty value does not filter."""

    search: str = ""
    label: str = ""
    severity: Severity | None = None  # at least this
    status: str = ""
    mark: str = ""  # a judgement, or "none" for those that need review
    since_s: float = 0  # by when it was last saved, so that a replayed old log shows
    order: str = "severity"


@dataclass(frozen=True)
class Found:
    total: int
    by_severity: dict[str, int]
    incidents: list[Incident]
    marks: dict[str, str]


class IncidentIndex:
    """Answers from the state at the last `refresh`. Safe to share between threads."""

    def __init__(self, store: IncidentStore) -> None:
        self._store, self._lock = store, threading.Lock()
        self._table = pl.DataFrame(schema=_COLUMNS)

    def refresh(self) -> None:
        with self._lock:
            table, complete = self._updated(self._table)
            if not complete:  # Redis was emptied, or restored from a backup
                table, _ = self._updated(table.clear())
            self._table = table

    def labels(self) -> list[str]:
        return self._table["label"].unique().sort().to_list()

    def find(self, query: Query, offset: int = 0, limit: int = 50) -> Found:
        """Raises `SearchError`."""
        matching = self._keyed(query)
        page = _page(matching, offset, limit)
        counts = dict(matching["severity"].value_counts().rows())
        return Found(
            len(matching),
            {name: counts.get(level, 0) for level, name in enumerate(SEVERITIES)},
            self._store.get(page["id"].to_list()),
            dict(page.select("id", "mark").rows()),
        )

    def following(self, query: Query, incident_id: str) -> str | None:
        """The id after this one among the first `WALKED`, else the first other one."""
        column = _page(self._keyed(query), 0, WALKED)["id"]
        place = column.index_of(incident_id)
        candidates = [*column.slice(0 if place is None else place + 1, 1), *column.head(1)]
        return next((each for each in candidates if each != incident_id), None)

    def block_list(self, since_s: float) -> str:
        """From the incidents that no analyst has marked false or suppressed."""
        wanted = pl.col("block") != ""
        blocks = self._matching(Query(since_s=since_s)).filter(wanted).select("block").collect()
        addresses = pl.Series(blocks["block"].str.join(" ").item().split(), dtype=pl.String)
        return (addresses.unique().sort() + "\n").str.join().item()

    def _keyed(self, query: Query) -> pl.DataFrame:
        columns = ("id", "severity", "mark", ORDERS[query.order].alias("key"))
        return self._matching(query).select(columns).collect()

    def _matching(self, query: Query) -> pl.LazyFrame:
        tests = [pl.col("status") != "merged", pl.col("saved_s") >= query.since_s]
        exact = {"label": query.label, "status": query.status, "mark": query.mark}
        tests += [pl.col(name) == pl.lit(value) for name, value in exact.items() if value]
        if query.severity:
            tests.append(pl.col("severity") >= SEVERITIES.index(query.severity))
        tests += [pl.col("terms").str.contains(pattern) for pattern in patterns(query.search)]
        return self._table.lazy().filter(tests)

    def _updated(self, table: pl.DataFrame) -> tuple[pl.DataFrame, bool]:
        """The table with Redis's changes, and whether it has as many incidents as Redis."""
        changed, oldest, count = self._store.changes(table["stamp"][-1] if len(table) else 0)
        if not changed and len(table) == count:
            return table, True
        columns = {
            name: [getattr(summary, name) for summary, _, _ in changed]
            for name in _COLUMNS.keys() - {"block", "mark", "stamp"}
        }
        columns["block"] = self._blockable(
            [s.block if not mark or mark.judgement == "true" else "" for s, mark, _ in changed]
        )
        columns["stamp"] = [stamp for _, _, stamp in changed]
        columns["mark"] = [
            mark.judgement if mark and mark.severity >= summary.severity else "none"
            for summary, mark, _ in changed
        ]
        fresh = pl.DataFrame(columns, schema=_COLUMNS)
        kept = table.filter(pl.col("stamp") >= oldest, ~pl.col("id").is_in(columns["id"]))
        table = pl.concat([kept, fresh], rechunk=True)
        return table, len(table) == count

    def _blockable(self, blocks: list[str]) -> list[str]:
        """Checked on arrival, as checking them all at each fetch would be slow."""
        settings, advised = self._store.settings, " ".join(blocks).split()
        allowed = set(block_list(advised, settings.home_nets, settings.never_block).split())
        return [" ".join(allowed.intersection(block.split())) for block in blocks]


def _page(rows: pl.DataFrame, offset: int, limit: int) -> pl.DataFrame:
    """By falling key, then id. Sorting the keys alone, to find the page, is far quicker."""
    keys = rows["key"].sort(descending=True).slice(offset, limit)
    if keys.is_empty():
        return rows.clear()
    near = rows.lazy().filter(pl.col("key").is_between(keys[-1], keys[0]))
    before = int((rows["key"] > keys[0]).sum())
    return near.sort("key", "id", descending=True).slice(offset - before, limit).collect()
