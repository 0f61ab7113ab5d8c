"""Every flow feature, with the words to explain it."""

from typing import Literal, NamedTuple


class Feature(NamedTuple):
    """A "flag" is 0 or 1, and its description holds when it is 1. A "share" runs from 0 to 1."""

    unit: Literal["flag", "share", "count", "seconds", "bytes", "per second"]
    description: str


# In the order of the rows of the feature matrix.
FEATURES = {
    "flow.duration_s": Feature("seconds", "duration (0 up to one second)"),
    "flow.orig_packets": Feature("count", "packets sent"),
    "flow.resp_packets": Feature("count", "packets received"),
    "flow.orig_packet_bytes": Feature("bytes", "mean size of the packets sent"),
    "flow.resp_packet_bytes": Feature("bytes", "mean size of the packets received"),
    "flow.orig_packets_per_s": Feature("per second", "packets sent"),
    "flow.tcp": Feature("flag", "TCP"),
    "flow.icmp": Feature("flag", "ICMP"),
    "flow.notice": Feature("flag", "multicast, broadcast or an ICMP notice: no answer is due"),
    "flow.unanswered": Feature("flag", "nothing came back"),
    "flow.failed": Feature("flag", "unanswered, refused or left half open"),
    "flow.syn_only": Feature("flag", "the sender never completed the TCP handshake"),
    "flow.no_syn": Feature("flag", "TCP with no handshake"),
    "flow.blind": Feature("flag", "the exporter could have missed an answer"),
    "flow.sampled": Feature("flag", "the exporter samples packets"),
    "flow.untimed": Feature("flag", "the record has no time"),
    "flow.web_port": Feature("flag", "to a web port"),
    "flow.login_port": Feature("flag", "to a remote login or file sharing port"),
    "flow.mail_port": Feature("flag", "to a mail port"),
    "flow.backend_port": Feature("flag", "to a database, directory, queue or monitoring port"),
    "flow.housekeeping_port": Feature("flag", "to a name, time, discovery or logging port"),
    "flow.uncommon_port": Feature("flag", "to a port of no common service"),
    "flow.ephemeral_port": Feature("flag", "to a port in the range that clients use"),
    "host.flows_5m": Feature("count", "flows within 5 minutes"),
    "host.peers_5m": Feature("count", "hosts contacted within 5 minutes"),
    "host.ports_5m": Feature("count", "ports contacted within 5 minutes"),
    "host.failed_share_5m": Feature("share", "of flows failed within 5 minutes"),
    "host.syn_only_share_5m": Feature("share", "of flows were a bare SYN within 5 minutes"),
    "host.failed_peers_5m": Feature("count", "hosts tried in vain within 5 minutes"),
    "host.failed_ports_5m": Feature("count", "ports tried in vain within 5 minutes"),
    "host.worked_1d": Feature("count", "working connections within a day"),
    "host.worked_peers_1d": Feature("count", "hosts reached within a day"),
    "host.failed_share_1d": Feature("share", "of attempts failed within a day"),
    "host.failed_services_1d": Feature("count", "services tried in vain within a day"),
    "host.failed_ports_1d": Feature("count", "ports tried in vain within a day"),
    "host.retries_1d": Feature("count", "failures for each service tried in vain within a day"),
    "host.service_flows_5m": Feature("count", "flows to this service within 5 minutes"),
    "host.service_share_5m": Feature("share", "of flows went to this service within 5 minutes"),
    "host.service_flows_per_s": Feature("per second", "flows to this service"),
    "host.service_visits": Feature("count", "visits to this service"),
    "host.service_worked_share": Feature("share", "of flows to this service worked"),
    "host.service_interval_s": Feature("seconds", "between visits to this service"),
    "host.service_regularity": Feature("share", "regularity of the visits to this service"),
    "host.service_similarity": Feature("share", "likeness in size of the flows to this service"),
}
