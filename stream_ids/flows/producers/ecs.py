"""Zeek's conn log after Filebeat or Elastic Agent has put it into the Elastic Common Schema."""

from stream_ids.flows.producer import Draft, Producer
from stream_ids.flows.producers import zeek


def convert(draft: Draft) -> None:
    draft.skip_by("dataset", _skip_name)
    zeek.convert(draft)


def _skip_name(dataset: str) -> str:
    log = dataset.removeprefix("zeek.")
    return "" if log in (dataset, "connection", "conn") else zeek.skip_name(log)


ECS = Producer(
    "Filebeat",
    ("zeek",),
    {
        # Filebeat alone leaves `ts` and `temp.duration`; Elasticsearch's pipeline moves them.
        "start": ("zeek > connection > ts", "@timestamp"),
        "duration_s": "temp > duration",
        "dst_ip": ("destination > address", "destination > ip"),
        "resp_ip_bytes": "destination > bytes",
        "resp_packets": "destination > packets",
        "dst_port": "destination > port",
        "dataset": "event > dataset",
        "duration_ns": "event > duration",
        "proto": "network > transport",
        "src_ip": ("source > address", "source > ip"),
        "orig_ip_bytes": "source > bytes",
        "orig_packets": "source > packets",
        "src_port": "source > port",
        "history": "zeek > connection > history",
        "icmp_code": "zeek > connection > icmp > code",
        "icmp_type": "zeek > connection > icmp > type",
        "src_local": "zeek > connection > local_orig",
        "dst_local": "zeek > connection > local_resp",
        "conn_state": "zeek > connection > state",
        "id": "zeek > session_id",
    },
    convert,
)
