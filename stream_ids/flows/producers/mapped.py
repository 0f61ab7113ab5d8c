"""Any other layout, described by the `field_map` setting."""

import re
from collections.abc import Mapping, Sequence

from stream_ids.errors import SettingsError
from stream_ids.flows.conversion import COUNTS, FIELD_NAMES, fill, mark_exported
from stream_ids.flows.producer import NESTED, Draft, Producer

MAPPED = "field_map"


def check_key(key: str) -> str:
    if not key or re.search(r'["\\\x00-\x1f]', key):
        raise SettingsError(
            f"{key!r} cannot name a column: it is empty or has a quote or backslash"
        )
    return key


def convert(draft: Draft) -> None:
    fill(draft)
    fields = draft.producer.fields
    two_way = fields.keys() & {"resp_packets", "resp_ip_bytes", "conn_state", "history"}
    if "src_ip" in fields and not two_way:
        mark_exported(draft)


def mapped_producer(field_map: Mapping[str, str], built_in: Sequence[Producer]) -> Producer:
    """`field_map` is our field name -> their key or column. `a.b` is also `b` inside `a`."""
    if unknown := sorted(set(field_map) - set(FIELD_NAMES)):
        raise SettingsError(
            f"field_map has no field {unknown[0]!r}; its keys are our names, and its values "
            f"your columns. Our names are: {', '.join(FIELD_NAMES)}"
        )
    if ("src_ip" in field_map) != ("dst_ip" in field_map):
        raise SettingsError("field_map needs both src_ip and dst_ip, or neither")
    fields = {
        name: tuple(dict.fromkeys([check_key(key), key.replace(".", NESTED)]))
        for name, key in field_map.items()
    }
    # Know the records by a key that they always have and, if possible, that no other producer has.
    taken = {k.split(NESTED)[0] for p in built_in for name in p.fields for k in p.keys(name)}
    first = [n for n in ("src_ip", "dst_ip", *COUNTS, "start") if n in fields] or [*fields]
    choices = [tuple(key.split(NESTED)[0] for key in fields[name]) for name in first]
    markers = next((keys for keys in choices if taken.isdisjoint(keys)), choices[0])
    return Producer(MAPPED, markers, fields, convert)
