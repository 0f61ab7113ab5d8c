"""What the traffic says about each group of flows, whatever the model thinks of it.

A service is an address, protocol and port. A group is the flows from one host to one service.
"""

import numpy as np
import polars as pl

from stream_ids.alerts.direction import INBOUND, INTERNAL, OUTBOUND, Home
from stream_ids.flows.addresses import address_hash
from stream_ids.flows.protocols import is_icmp
from stream_ids.flows.record import Flows
from stream_ids.pipeline.calibration.sample import VERDICT, WEIGHT

SERVICE = ("dst", "proto", "port")
GROUP = ("src", *SERVICE, "confirmed")
PERIODS = 10
MIN_STEADY_S = 3600
MIN_ANSWERS = 5
RETURNS, REGULARS = 3, 10
_COUNTED = ("notices", "failed", "silent", "answered", "torrent", "hurried", "clockwork",
            "flagged", "named")  # fmt: skip


def flow_table(flows: Flows, home: Home, unknown_label: int, confirmed: np.ndarray) -> pl.DataFrame:
    rows, c = flows.rows, flows.columns
    directions, failed, notice = home.directions(rows), c["flow.failed"] == 1, c["flow.notice"] == 1
    heard = (c["flow.resp_packets"] > 0) | (c["flow.blind"] == 1)
    empty = (c["flow.orig_packets"] == 0) & (c["flow.resp_packets"] == 0)
    many = (c["host.service_flows_5m"] >= 150) & (c["host.service_flows_per_s"] >= 25)
    heavy = (c["flow.orig_packets_per_s"] >= 3000) & (c["flow.resp_packets"] == 0)
    regular = (c["host.service_regularity"] >= 0.8) & (c["host.service_similarity"] >= 0.8)
    table = {
        "src": address_hash(rows["src_hi"], rows["src_lo"]),
        "dst": address_hash(rows["dst_hi"], rows["dst_lo"]),
        "proto": rows["proto"].copy(),
        "port": np.where(is_icmp(rows["proto"]), -1, rows["dst_port"]),
        "confirmed": confirmed,
        "flows": c[WEIGHT],
        "period": _periods(rows["start_s"]),
        "from_inside": np.isin(directions, (OUTBOUND, INTERNAL)),
        "inbound": directions == INBOUND,
        "internal": directions == INTERNAL,
        "login": c["flow.login_port"] == 1,
        "uncommon": c["flow.uncommon_port"] == 1,
        "backend": c["flow.backend_port"] == 1,
        "housekeeping": (c["flow.housekeeping_port"] == 1) & (c["flow.tcp"] == 0),
        "notices": notice,
        "failed": failed,
        "silent": failed | (empty & ~notice),
        "answered": heard & ~failed & ~notice & (c["flow.orig_packets"] > 0),
        "torrent": many | (heavy & (c["flow.blind"] == 0)),
        "hurried": (c["flow.login_port"] == 1) & (c["host.service_flows_5m"] >= 12),
        "clockwork": regular & (c["host.service_visits"] >= 8),
        "flagged": c[VERDICT] > 0,
        "named": (c[VERDICT] > 0) & (c[VERDICT] != unknown_label),
    }
    return pl.DataFrame(table).with_row_index("row")


def _periods(times: np.ndarray) -> np.ndarray:
    """Each flow's tenth of the time covered; all 0 if that is too short to call anything steady."""
    known = times[np.isfinite(times)]
    first, last = np.quantile(known, [0.01, 0.99]) if len(known) else (0, 0)
    if last - first < MIN_STEADY_S:
        return np.zeros(len(times), np.int8)
    tenths = np.nan_to_num((times - first) / (last - first) * PERIODS)
    return tenths.clip(0, PERIODS - 1).astype(np.int8)


def group_table(flows: pl.DataFrame) -> pl.DataFrame:
    """One row for each group, with facts about its host and its service. `row` lists its flows."""
    col = pl.col
    groups = flows.group_by(GROUP, maintain_order=True).agg(
        "row",
        col("flows").sum(),
        *((col(name) * col("flows")).sum() for name in _COUNTED),
        col("from_inside", "inbound", "internal").first(),
        col("login", "uncommon", "backend", "housekeeping").first(),
        periods=col("period").n_unique(),
    )
    answered, failed = col("answered").sum().over("src"), col("silent").sum().over("src")
    # The peers of a working host answer it. Where the home networks are not set, such hosts with
    # several peers are taken to be the user's own.
    working = (answered >= MIN_ANSWERS) & (answered >= failed)
    peers = (col("answered") > 0).sum().over("src")
    groups = groups.with_columns(
        working=working,
        odd=col("uncommon") | col("login") | col("backend"),  # no port of everyday client use
        host_fails=failed > answered,
        ours=col("from_inside") | (~col("inbound") & (peers >= MIN_ANSWERS)),
        dead=(col("failed") > 0) & (col("answered").sum().over(SERVICE) == 0),
        regular=(col("answered") >= RETURNS) & (failed == 0),
    )
    dead = col("dead") & ~col("confirmed")
    # A late or stray reply comes from a host that was called first.
    called = col("src").is_in(
        col("dst").filter(col("ours") & (col("answered") + col("failed") > 0)).implode()
    )
    return groups.with_columns(
        # Probers come once, and knock at closed doors too. A public service has regulars.
        public=(col("regular").sum().over(SERVICE) >= REGULARS) & ~col("login") & ~col("backend"),
        knocks=dead.any().over("src"),
        unsolicited=col("inbound") & col("dead") & col("host_fails") & ~called,
        dead_peers=dead.sum().over("src", "proto", "port"),
        dead_peer_share=dead.mean().over("src", "proto", "port"),
        dead_ports=dead.sum().over("src", "dst"),
        dead_odd_services=(dead & col("odd")).sum().over("src"),
    )


def by_row(groups: pl.DataFrame, fact: pl.Expr) -> np.ndarray:
    """A fact about groups, for each of their flows."""
    return groups.select("row", fact=fact).explode("row").sort("row")["fact"].to_numpy()
