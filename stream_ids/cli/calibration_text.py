"""A calibration's report, for a person."""

import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from stream_ids.alerts.reports.pages import percent
from stream_ids.alerts.reports.words import counted
from stream_ids.cli.labelled import aligned

SHOWN_HOSTS = 15
SHOWN_GROUPS = 3
SHOWN_UNLEARNT = 8
WORRYING_RETENTION = 0.95
FEW_NORMAL_FLOWS = 100

Report = Mapping[str, Any]


def readable(report: Report, out: Path) -> str:
    parts = (_overview, _set_aside, _unlearnt, _thresholds, _check)
    sections = ["\n".join(part(report)) for part in parts]
    sections += [retention_text(report["retention"]), saved_text(report["model"], out)]
    return "\n\n".join(filter(None, sections))


def retention_text(shares: Mapping[str, float]) -> str:
    listed = ", ".join(f"{name} {share:.1%}" for name, share in shares.items())
    text = f"Attacks from training that are still flagged (an estimate): {listed}." * bool(shares)
    if worn := [name for name, share in shares.items() if share < WORRYING_RETENTION]:
        text += (
            f"\nWARNING: what was learnt as normal resembles {' and '.join(worn)}. The model does "
            "not see addresses,\nso to accept one host's behaviour, use a suppression rule instead."
        )
    return text


def saved_text(version: str, out: Path) -> str:
    folder = shlex.quote(str(out))
    return f"Saved model {version} to {out}\nTry it: stream-ids scan FILE --model {folder}"


def _overview(report: Report) -> Iterator[str]:
    sampled = " The counts below are estimates from a sample." * report["sampled"]
    yield f"Read {report['flows']:,} flows.{sampled}"
    table = [("", "flows", "flagged before", "flagged now")]
    for title, key in (("taken as normal", "vetted"), ("set aside", "set_aside")):
        counts = (report[key][name] for name in ("flows", "flagged_before", "flagged_after"))
        table.append((title, *(f"{count:,}" for count in counts)))  # type: ignore[arg-type]
    yield aligned(table, right=(1, 2, 3))
    before, after = (report["set_aside"][f"flagged_{when}"] for when in ("before", "after"))
    if after < WORRYING_RETENTION * before:
        yield (
            f"WARNING: {before - after:,} fewer of the flows that were set aside are flagged now,\n"
            "because they resemble traffic that was learnt. Look through them below."
        )
    if (vetted := report["vetted"]["flows"]) < FEW_NORMAL_FLOWS:
        yield (
            f"WARNING: {counted(vetted, 'flow')} could be taken as normal, too few to learn this "
            "network from.\nCalibrate on a longer stretch of traffic, or confirm groups below."
        )
    if not report["home_known"]:
        yield (
            "No address is in the home networks, so your hosts were guessed from their traffic.\n"
            "Set STREAM_IDS_HOME_NETS and calibrate again."
        )


def _set_aside(report: Report) -> Iterator[str]:
    aside = report["set_aside"]
    if not aside["flows"]:
        return
    yield "Set aside, and not learnt as normal:"
    for host in aside["hosts"][:SHOWN_HOSTS]:
        role = "" if host["inside"] else " (outside)"
        role += " SUSPECT, possibly infected" * host["suspect"]
        yield f"  {host['host']}{role}: {_flows(host)}, {host['flagged']:,} flagged"
        shown = host["groups"][: SHOWN_GROUPS if host["inside"] else 1]
        rows = [("  to", _service(group), *_cells(group)) for group in shown]
        yield aligned(rows, right=(2,))
        if host["services"] > len(rows):
            yield f"    and {host['services'] - len(rows):,} more services"
    if aside["host_count"] > SHOWN_HOSTS:
        yield f"  and {aside['host_count'] - SHOWN_HOSTS:,} more hosts, which --json lists"
    if (crowd := aside["outsiders"])["hosts"]:
        yield (
            f"  {counted(crowd['hosts'], 'outside host')}: {_flows(crowd)}, of which "
            f"{crowd['probes']:,} probing and {crowd['flagged']:,} flagged"
        )
    if own := [host for host in aside["hosts"] if host["inside"]]:
        group = min(own, key=lambda host: host["suspect"])["groups"][0]
        port = "" if group["port"] is None else f",port={group['port']}"
        yield (
            "If you have checked a group and it is benign, run again with it confirmed, as in\n"
            f"  --benign src={group['src']},dst={group['dst']}{port}"
        )


def _unlearnt(report: Report) -> Iterator[str]:
    if groups := report["unlearnt"][:SHOWN_UNLEARNT]:
        yield "The largest groups that were flagged, and are now taken as normal:"
        yield aligned([(g["src"], "to", _service(g), *_cells(g)) for g in groups], right=(3,))


def _flows(part: Report) -> str:
    return counted(part["flows"], "flow")


def _service(group: Report) -> str:
    port = "" if group["port"] is None else f"/{group['port']}"
    return f"{group['dst']} {group['proto'] or 'ip'}{port}"


def _cells(group: Report) -> tuple[str, str, str]:
    flagged = f"{group['flagged']:,} as {group['label']}" if group["label"] else "none flagged"
    return _flows(group), flagged, group["why"]


def _thresholds(report: Report) -> Iterator[str]:
    now, before = report["thresholds"], report["thresholds"]["before"]
    yield "Thresholds: " + ", ".join(
        f"{name} {now[name]:.3f} ({'unchanged' if now[name] == old else f'was {old:.3f}'})"
        for name, old in before.items()
        if old is not None
    )


def _check(report: Report) -> Iterator[str]:
    check = report["check"]
    budget = f"{100 * check['budget']:g}%"
    if check["budget_met"] is None:
        yield f"The budget of {budget} was NOT CHECKED: no traffic could be taken as normal."
        return
    yield (
        f"Check on the latest {_flows(check)} taken as normal, and not learnt: "
        f"{check['flagged_after']:,} flagged ({percent(check['false_alarm_rate'])}), "
        f"{check['flagged_before']:,} before."
    )
    if not check["budget_met"]:
        yield (
            f"The budget of {budget} was MISSED. The later traffic differs from the earlier, or "
            "looks too much\nlike an attack. Calibrate on a longer stretch of traffic."
        )
    elif check["enough_flows"]:
        yield f"The budget of {budget} was met on these flows."
    else:
        yield f"That is within the budget of {budget}, but too few flows to be sure of it."
    alarms, vetted = check["own_alarms_set_aside"], report["vetted"]["flows"]
    if alarms > check["budget"] * vetted:
        yield (
            f"This leaves out {alarms:,} alarms on your own hosts that were set aside. If those "
            "are benign,\nthe budget is missed until you confirm them."
        )
