"""The public data sets, as they are published. Names are spelled as `column_name` gives them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Layout:
    """What is known of a table beyond what its names and content show.

    columns: a header with all of these is this layout.
    labels: the columns that may hold the class, the best first.
    tail: for a set published without a header, the columns that follow `columns`.
    categories: the text columns among `columns`, and numbers that are codes.
    left_out: patterns of names that must not be features, with the reason.
    groups: label to class; to "" for rows that count as unlabelled.
    """

    name: str
    columns: Sequence[str] = ()
    labels: Sequence[str] = ("label",)
    tail: Sequence[str] | None = None
    categories: Collection[str] = ()
    left_out: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, str] = field(default_factory=dict)


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_KDD_COLUMNS = _names("""
    duration protocol_type service flag src_bytes dst_bytes land wrong_fragment urgent hot
    num_failed_logins logged_in num_compromised root_shell su_attempted num_root num_file_creations
    num_shells num_access_files num_outbound_cmds is_host_login is_guest_login count srv_count
    serror_rate srv_serror_rate rerror_rate srv_rerror_rate same_srv_rate diff_srv_rate
    srv_diff_host_rate dst_host_count dst_host_srv_count dst_host_same_srv_rate
    dst_host_diff_srv_rate dst_host_same_src_port_rate dst_host_srv_diff_host_rate
    dst_host_serror_rate dst_host_srv_serror_rate dst_host_rerror_rate dst_host_srv_rerror_rate""")
_KDD_ATTACKS = {
    "dos": "back land neptune pod smurf teardrop apache2 mailbomb processtable udpstorm",
    "probe": "ipsweep nmap portsweep satan mscan saint",
    "u2r": "buffer_overflow loadmodule perl rootkit httptunnel ps sqlattack xterm",
    "r2l": """ftp_write guess_passwd imap multihop phf spy warezclient warezmaster named sendmail
        snmpgetattack snmpguess worm xlock xsnoop""",
}

# NSL-KDD is KDD99's layout with one more column.
KDD = Layout(
    "KDD99 or NSL-KDD",
    _KDD_COLUMNS,
    labels=("label", "class", "attack", "labels", "attack_type", "outcome", "target"),
    tail=("label", "difficulty"),
    categories=("protocol_type", "service", "flag"),
    left_out=dict.fromkeys(("difficulty*", "level", "score"), "made from the label"),
    groups={attack: group for group, names in _KDD_ATTACKS.items() for attack in names.split()},
)
UNSW_RAW = Layout(
    "UNSW-NB15 (49 columns)",
    _names("""
        srcip sport dstip dsport proto state dur sbytes dbytes sttl dttl sloss dloss service sload
        dload spkts dpkts swin dwin stcpb dtcpb smeansz dmeansz trans_depth res_bdy_len sjit djit
        stime ltime sintpkt dintpkt tcprtt synack ackdat is_sm_ips_ports ct_state_ttl
        ct_flw_http_mthd is_ftp_login ct_ftp_cmd ct_srv_src ct_srv_dst ct_dst_ltm ct_src_ltm
        ct_src_dport_ltm ct_dst_sport_ltm ct_dst_src_ltm"""),
    labels=("attack_cat", "label"),
    tail=("attack_cat", "label"),
    categories=("proto", "state", "service"),
    groups={"1": "malicious"},
)
UNSW = Layout(
    "UNSW-NB15",
    _names("dur proto service state spkts dpkts sttl dttl sinpkt smean stcpb dtcpb ct_state_ttl"),
    labels=("attack_cat", "label"),
    categories=("proto", "state", "service"),
    groups={"1": "malicious"},
)
TON_IOT = Layout(
    "ToN_IoT",
    _names("proto service duration src_bytes conn_state src_pkts src_ip_bytes dst_ip_bytes"),
    labels=("type", "label"),
    categories=("proto", "service", "conn_state", "dns_qclass", "dns_qtype", "dns_rcode"),
    left_out=dict.fromkeys(
        ("dns_query", "ssl_subject", "ssl_issuer", "http_uri", "http_referrer", "http_user_agent"),
        "the name of a host or a tool",
    ),
    groups={"1": "malicious"},
)
NETFLOW = Layout(
    "NF-* NetFlow",
    _names("""l4_dst_port protocol l7_proto in_bytes out_bytes in_pkts out_pkts tcp_flags
        flow_duration_milliseconds"""),
    labels=("attack", "label"),
    categories=("protocol", "l7_proto"),
    left_out={"dataset": "the name of the capture"},
    groups={"1": "malicious"},
)
LUFLOW = Layout(
    "LUFlow",
    _names("avg_ipt bytes_in bytes_out entropy num_pkts_out num_pkts_in proto total_entropy"),
    categories=("proto",),
    groups={"outlier": ""},
)
NETML = Layout(
    "NetML",
    _names("pr time_length bytes_in bytes_out num_pkts_in pld_mean hdr_mean rev_pld_mean"),
    labels=("label", "label_top", "label_mid", "label_fine"),
    categories=("pr",),
    left_out=dict.fromkeys(("dns_*", "tls_*", "http_*"), "only in some records"),
)
OTHER = Layout("table")

# NF-* v2 wrote most durations as negative 32-bit microseconds, which read as this less the truth.
WRAPS_AT = {"flow_duration_milliseconds": 2**32 // 1000}

KNOWN = (KDD, UNSW_RAW, UNSW, TON_IOT, NETFLOW, LUFLOW, NETML)


def layout_of(names: Collection[str]) -> Layout:
    return next((each for each in KNOWN if all(name in names for name in each.columns)), OTHER)


def published_header(first_row: Sequence[str]) -> list[str] | None:
    """The names for a file that starts with this row of data, if a known set looks like it."""
    for layout in KNOWN:
        names = [*layout.columns, *(layout.tail or ())]
        if layout.tail is None or not len(layout.columns) <= len(first_row) <= len(names):
            continue
        row = dict(zip(names, first_row, strict=False))
        has_words = all(not row[name].strip()[:1].isdigit() for name in layout.categories)
        if has_words and row[layout.columns[-1]].strip()[:1].isdigit():
            return list(row)
    return None
