"""What a calibration did, as plain data: the content of `calibrate --json`."""

from typing import Any

import numpy as np
import polars as pl
from polars import col

from stream_ids.flows import addresses, protocols
from stream_ids.models.update import retention
from stream_ids.pipeline.calibration.adapt import Calibration
from stream_ids.pipeline.calibration.facts import by_row
from stream_ids.pipeline.calibration.sample import VERDICT, WEIGHT
from stream_ids.pipeline.calibration.vetting import PROBING, SUSPECT

MAX_HOSTS = 1000
GROUPS_PER_HOST = 5
MAX_UNLEARNT = 100
# An outside host with fewer flows than this is only counted among the others,
NOTABLE_FLOWS = 200
# unless this many of them were flagged and are more than probes, as when it guesses passwords.
NOTABLE_ALARMS = 20


def describe(result: Calibration) -> dict[str, Any]:
    groups, sample = result.groups, result.sample
    aside = groups.filter(col("aside").is_not_null())
    notable = col("ours").any().over("src") | (col("flows").sum().over("src") >= NOTABLE_FLOWS)
    alarms = col("flagged").filter(col("aside") != PROBING).sum().over("src")
    notable |= alarms >= NOTABLE_ALARMS
    named, crowd = aside.filter(notable), aside.filter(~notable)
    unlearnt = groups.filter(col("aside").is_null() & (col("flagged") > 0))
    unlearnt = unlearnt.sort("flagged", descending=True, maintain_order=True)
    return {
        "model": result.model.version,
        "parent": result.parent.version,
        "flows": sample.total,
        "sampled": len(sample.flows) < sample.total,
        "home_known": bool((groups["from_inside"] | groups["inbound"]).any()),
        "vetted": _counts(result, ~result.aside),
        "set_aside": _counts(result, result.aside)
        | {
            "host_count": named["src"].n_unique(),
            "hosts": _hosts(result, named),
            "outsiders": {
                "hosts": crowd["src"].n_unique(),
                "flows": round(crowd["flows"].sum()),
                "probes": round(crowd.filter(col("aside") == PROBING)["flows"].sum()),
                "flagged": round(crowd["flagged"].sum()),
            },
        },
        "unlearnt": [_group(result, g) for g in unlearnt.head(MAX_UNLEARNT).to_dicts()],
        "thresholds": {"before": vars(result.parent.thresholds), **vars(result.model.thresholds)},
        "check": _check(result),
        "retention": retention(result.parent, result.model),
    }


def _counts(result: Calibration, rows: np.ndarray) -> dict[str, Any]:
    columns = result.sample.flows.columns
    weights = columns[WEIGHT][rows]
    return {
        "flows": round(weights.sum()),
        "flagged_before": round(weights @ (columns[VERDICT][rows] > 0)),
        "flagged_after": round(weights @ (result.verdicts[rows] > 0)),
    }


def _check(result: Calibration) -> dict[str, Any]:
    counts = _counts(result, result.checked)
    rate = counts["flagged_after"] / counts["flows"] if counts["flows"] else None
    # Alarms that would be false too, should the hosts that were set aside be innocent.
    ours = _counts(result, result.aside & by_row(result.groups, col("ours")))
    return counts | {
        "budget": result.budget,
        "false_alarm_rate": rate,
        "budget_met": None if rate is None else rate <= result.budget,
        # With no alarm in n flows, the true rate is under 3/n at 95% confidence.
        "enough_flows": len(result.checked) * result.budget >= 3,
        "own_alarms_set_aside": ours["flagged_after"],
    }


def _hosts(result: Calibration, aside: pl.DataFrame) -> list[dict[str, Any]]:
    """Suspects first, then by how much the model flagged. Each host's gravest groups lead."""
    keys = [col("aside") != SUSPECT, "flagged", "flows"]
    ranked = aside.sort(keys, descending=True, maintain_order=True)
    hosts = ranked.group_by("src", maintain_order=True).agg(
        col("flows", "flagged").sum(),
        col("suspect", "ours").any(),
        services=pl.len(),
        groups=pl.struct("row", "flows", "flagged", "aside", "vouched").head(GROUPS_PER_HOST),
    )
    order = ["suspect", "flagged", "flows"]
    hosts = hosts.sort(order, descending=True, maintain_order=True).head(MAX_HOSTS)
    described = []
    for host in hosts.to_dicts():
        groups = [_group(result, group) for group in host["groups"]]
        described.append(
            {"host": groups[0]["src"], "suspect": host["suspect"], "inside": host["ours"]}
            | {name: round(host[name]) for name in ("flows", "flagged", "services")}
            | {"groups": groups}
        )
    return described


def _group(result: Calibration, group: dict[str, Any]) -> dict[str, Any]:
    flows = result.sample.flows
    first = flows.rows[group["row"][:1]]
    src, dst = (addresses.to_text(first[f"{end}_hi"], first[f"{end}_lo"]) for end in ("src", "dst"))
    port, has_port = int(first["dst_port"][0]), not protocols.is_icmp(first["proto"])[0]
    verdicts = np.bincount(flows.columns[VERDICT][group["row"]], minlength=2)[1:]
    return {
        "src": src[0].decode(),
        "dst": dst[0].decode(),
        "proto": protocols.name(int(first["proto"][0])),
        "port": port if has_port and port >= 0 else None,
        "flows": round(group["flows"]),
        "flagged": round(group["flagged"]),
        "label": result.parent.labels[1 + verdicts.argmax()] if verdicts.any() else None,
        "why": group["aside"] or group["vouched"],
    }
