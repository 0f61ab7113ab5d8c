"""Small labelled tables, made up for the tests."""

import csv
import json
import random

from stream_ids.flows.record import Flows
from stream_ids.flows.tables.layouts import KDD, UNSW_RAW


def traffic(count=240, seed=0, classes=("normal", "normal", "Port Scan", "dos")):
    """Rows whose `bytes` gives the class away, as a real feature might."""
    rng = random.Random(seed)
    rows = []
    for _ in range(count):
        label = rng.choice(classes)
        scale = {"normal": 400, "dos": 1}.get(label, 20)
        rows.append(
            {
                "service": rng.choice(["http", "dns", "ssh"]),
                "bytes": rng.randint(40, 90) * scale,
                "rate": round(rng.random() * 5, 2),
                "label": label,
            }
        )
    return rows


def write_csv(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0], **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_jsonl(path, rows):
    return write_lines(path, map(json.dumps, rows))


def write_lines(path, lines):
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def _line(layout, cells, tail):
    return ",".join([*(str(cells.get(name, 0)) for name in layout.columns), *tail])


def kdd_line(*tail, **cells):
    return _line(KDD, {"protocol_type": "tcp", "service": "http", "flag": "SF"} | cells, tail)


def unsw_raw_line(*tail, **cells):
    usual = {
        "srcip": "10.0.0.1",
        "dstip": "10.0.0.2",
        "proto": "udp",
        "state": "CON",
        "service": "-",
    }
    return _line(UNSW_RAW, usual | cells, tail)


def read_all(decoder, path):
    """All of a file's flows and rejects."""
    batches = list(decoder.read(path))
    rejects = [reject for batch in batches for reject in batch.rejects]
    return Flows.concat([batch.flows for batch in batches]), rejects
