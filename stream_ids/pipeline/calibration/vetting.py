"""Decide which groups of flows may be learnt as normal.

The model's opinion alone settles nothing. Behaviour that attacks need sets a group aside even if
the model passes it, and a flagged group is learnt only if something else vouches for it.
"""

import polars as pl
from polars import col

from stream_ids.pipeline.calibration.facts import PERIODS, SERVICE

SWEPT_PEERS = 20
SWEPT_PORTS = 15
SWEPT_SERVICES = 30
REPEATED = 8  # flows; fewer are no pattern
HABIT_FLOWS = 500
FEW_HOSTS = 3
MAJORITY_HOSTS = 5
FLAGGED_SHARE = 0.2
CREDIBLE_SHARE = 0.05

# Why a group is set aside.
PROBING = "probing from outside"
STRANGER = "outside host that nothing vouches for"
SWEEP = "tries many hosts or ports that never answer"
FLOOD = "floods one service"
GUESSING = "opens many logins in minutes"
DEAD_END = "keeps calling an outside service that seldom answers"
LONE_CALLS = "keeps calling an uncommon outside port"
UNVOUCHED = "flagged, and nothing vouches for it"
FAILING = "from a host that seldom gets an answer"
CLOCKWORK = "calls an outside service like clockwork"
SUSPECT = "other traffic of a suspect host"
# Why a group is learnt.
CONFIRMED = "confirmed by you"
COMMON = "many hosts do the same"
STEADY = "steady and internal"
INCIDENTAL = "a small part of working traffic"
VISITOR = "an ordinary visit to a public service"
ROUTINE = "unanswered names, time or logging"
UNFAMILIAR = "answered, on a common port, merely unfamiliar"
UNREMARKABLE = "unremarkable"

Cases = list[tuple[pl.Expr, pl.Expr | str | None]]

_STEADY = col("internal") & (col("periods") > PERIODS // 2) & ~col("login")
_ANSWERED = col("answered") + col("notices") >= 0.8 * col("flows")
_REPEATED = col("flows") >= REPEATED
_ON_A_TIMER = col("clockwork") >= 0.5 * col("flows")


def vet(groups: pl.DataFrame) -> pl.DataFrame:
    """Adds `against`, `suspect`, `aside` (null if the group may be learnt) and `vouched`."""
    groups = groups.with_columns(against=_first(_against()))
    # It takes two witnesses to accuse a host: its behaviour and the model, or two behaviours.
    seen = col("against").is_not_null() & col("ours")
    groups = groups.with_columns(like=col("flows").sum().over("src", "against"))
    habit = seen & (col("like") >= HABIT_FLOWS)
    habits = col("against").filter(habit).n_unique().over("src")
    # On a network where much is unfamiliar, the novelty detector is no witness.
    calm = col("against").is_null()
    credible = (col("flagged") * calm).sum() <= CREDIBLE_SHARE * (col("flows") * calm).sum()
    alarms = pl.when(credible).then("flagged").otherwise("named")
    suspect = ((alarms * seen).sum().over("src") >= REPEATED) | (habits >= 2)
    groups = groups.with_columns(suspect=suspect).with_columns(vouched=_first(_vouching()))
    aside = _first(
        [
            (col("confirmed"), None),
            (col("against").is_not_null(), col("against")),
            (col("suspect"), SUSPECT),
            (~col("ours") & col("vouched").is_null(), STRANGER),
            (col("host_fails") & ~col("internal") & ~col("housekeeping"), FAILING),
            (col("vouched").is_null(), UNVOUCHED),
            # A beacon on a web port, or an update check: too common to accuse the host with.
            (_lone_calls() & _ON_A_TIMER & ~col("housekeeping"), CLOCKWORK),
        ]
    )
    return groups.with_columns(aside=aside)


def _first(cases: Cases) -> pl.Expr:
    result = pl.lit(None, pl.String)
    for condition, value in reversed(cases):
        outcome = value if isinstance(value, pl.Expr) else pl.lit(value, pl.String)
        result = pl.when(condition).then(outcome).otherwise(result)
    return result


def _most_hosts(members: pl.Expr, *over: str) -> pl.Expr:
    """Whether most of our working hosts do it. A few infected ones cannot vouch for each other."""
    ours = col("ours") & col("working")
    hosts = col("src").filter(ours & members).n_unique().over(*over)
    return (hosts >= MAJORITY_HOSTS) & (2 * hosts > col("src").filter(ours).n_unique())


def _lone_calls() -> pl.Expr:
    """Whether one of our hosts keeps calling an outside service that most do not."""
    calls = col("ours") & _REPEATED & ~col("internal") & (col("notices") == 0)
    return calls & ~_most_hosts(pl.lit(True), *SERVICE)


def _against() -> Cases:
    failing = col("silent") >= 0.5 * col("flows")
    sweep = (
        ((col("dead_peers") >= SWEPT_PEERS) & (col("dead_peer_share") >= 0.5))
        | (col("dead_ports") >= SWEPT_PORTS)
        | ((col("dead_odd_services") >= SWEPT_SERVICES) & ~_STEADY & col("odd"))
    )
    calls = _lone_calls()
    busy = _ANSWERED & (_STEADY | _most_hosts(col("torrent") > 0, *SERVICE))
    return [
        (col("confirmed"), None),
        (~col("ours") & (col("host_fails") | col("dead")), PROBING),
        ((col("torrent") > 0) & ~busy, FLOOD),
        (~col("ours"), None),
        (col("dead") & sweep, SWEEP),
        ((col("hurried") > 0) & ~_most_hosts(col("hurried") > 0, *SERVICE), GUESSING),
        (calls & failing & ~col("housekeeping"), DEAD_END),
        (calls & col("uncommon"), LONE_CALLS),
    ]


def _vouching() -> Cases:
    flagged = col("flagged") > 0
    witness = col("ours") & col("working") & ~col("suspect") & col("against").is_null()
    alike = (witness & flagged).sum().over(SERVICE)
    common = (col("internal") & ~col("login") & (alike >= FEW_HOSTS)) | (
        _ANSWERED & _most_hosts(witness & flagged, "proto", "port")
    )
    unfamiliar = (col("named") == 0) & _ANSWERED & ~col("odd") & (col("clockwork") == 0)
    slight = (col("flagged") < FLAGGED_SHARE * col("flows")) & (col("flagged") < REPEATED)
    incidental = (slight & _ANSWERED) | (~_REPEATED & ~(col("odd") & col("dead")))
    visit = col("public") & ~col("knocks") & _ANSWERED & (col("named") < REPEATED)
    return [
        (col("confirmed"), CONFIRMED),
        (~col("ours") & visit & (col("clockwork") * flagged == 0), VISITOR),
        (~col("ours"), None),
        (~flagged, UNREMARKABLE),
        (col("working") & common, COMMON),
        (_STEADY, STEADY),
        (col("working") & incidental, INCIDENTAL),
        (col("housekeeping") & (col("answered") == 0), ROUTINE),
        (unfamiliar, UNFAMILIAR),
    ]
