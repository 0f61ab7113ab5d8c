"""The built-in producers. A JSON record belongs to the first whose marker it has."""

from stream_ids.flows.producers import ecs, goflow2, nfdump, nprobe, pmacct, suricata, zeek

PRODUCERS = (
    zeek.DOTTED,
    zeek.UNDERSCORED,
    goflow2.V2,
    goflow2.V1,
    pmacct.PMACCT,
    nprobe.LABELS,
    nprobe.NUMBERS,
    nfdump.JSON,
    nfdump.LONG_CSV,
    nfdump.SHORT_CSV,
    # After pmacct, which has an `event_type` too.
    suricata.EVE,
    ecs.ECS,
    zeek.TAGGED,
    zeek.RENAMED,
    *zeek.OTHER_LOGS,
)
