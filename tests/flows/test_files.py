"""Files as tools and people write them."""

import gzip
import io
import json
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st
from support.records import (
    ALL,
    CLIENT,
    GOFLOW2,
    NFDUMP,
    SERVER,
    START,
    SURICATA,
    ZEEK,
    decode,
    dumps,
    one,
    read,
    table,
    values,
    without,
)

from stream_ids.errors import InputError
from stream_ids.flows import files, json_text
from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.limits import MAX_RECORD_BYTES

RECORDS = [ZEEK | {"id.orig_p": 50_000 + n, "uid": f"C{n}"} for n in range(40)]
CSV = table(RECORDS)
TSV = table(RECORDS, "\t", "#separator \\x09\n#path\tconn\n#fields\t") + "#close\ttoday\n"
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
FORMS = {
    "zeek tsv": TSV,
    "csv": CSV,
    "reordered columns": table([dict(reversed(record.items())) for record in RECORDS]),
    "windows": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "no last newline": CSV.rstrip(),
    "title and blank rows": "Monday, all sensors\n\n" + CSV.replace("\n", "\n\n,,,\n"),
    "other case": CSV.replace("id.orig_h", "ID Orig H").replace("tcp", "TCP"),
    "quoted": table([{f'"{k}"': f'"{v}"' for k, v in r.items()} for r in RECORDS]).replace(
        "ssl", 'a,""b""'
    ),
    "padded": table(RECORDS, " , "),
    "decimal commas": table(
        [r | {"duration": "1,5", "resp_ip_bytes": "4.420"} for r in RECORDS],
        ";",
    ),
    "repeated header": table(RECORDS[:9]) + table(RECORDS[9:]),
    "joined zeek logs": table(RECORDS[:9], "\t", "#fields\t")
    + table([{"peer": "a"} | record for record in RECORDS[9:]], "\t", "#close\n#fields\t"),
    "json lines": LINES,
    "json lines with gaps": LINES.replace("\n", "\r\n \r\n"),
    "json list": json.dumps(RECORDS),
    "pretty list": json.dumps(RECORDS, indent="\t"),
    "pretty objects": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "flows"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(files, "CHUNK_BYTES", 1)
    monkeypatch.setattr(files, "_READ_BYTES", 777)
    monkeypatch.setattr(json_text, "BATCH_ROWS", 3)


def assert_whole(path):
    decoded, expected = read(path), values(decode(*RECORDS).flows)
    assert not decoded.rejects
    assert values(decoded.flows) == expected
    places = decoded.flows.rows[["offset", "index"]].tolist()
    assert places == sorted(set(places))
    assert FlowDecoder().recognises(path)
    published = [message for batch in FlowDecoder().messages(path) for message in batch]
    assert {key for key, _ in published} == {CLIENT.encode()}
    assert values(decode(*(value for _, value in published)).flows) == expected


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_and_publishes_the_same(form, saved):
    assert_whole(saved(FORMS[form]))


@pytest.mark.parametrize("form", FORMS)
def test_chunk_ends_change_nothing(form, saved, small_chunks):
    assert_whole(saved(FORMS[form]))


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
def test_compressed_in_several_parts(compress, saved):
    path = saved(compress(TSV[:999].encode()) + compress(TSV[999:].encode()))
    assert_whole(path)
    progress = []
    list(FlowDecoder().read(path, progress.append))
    assert sum(progress) == path.stat().st_size


@pytest.mark.parametrize("compress", [gzip.compress, zstandard.compress])
@pytest.mark.parametrize("text", [TSV, LINES], ids=["tsv", "json"])
def test_a_cut_file_gives_what_it_has_and_then_an_error(compress, text, saved):
    batches = []
    with pytest.raises(InputError, match="cut short"):
        batches.extend(FlowDecoder().read(saved(compress(text.encode() * 100)[:-12])))
    assert sum(len(batch.flows) for batch in batches) > 2000
    assert not any(batch.rejects for batch in batches)


def test_parquet(tmp_path, saved):
    frame = pl.DataFrame(RECORDS).with_columns(ts=datetime.fromtimestamp(START, UTC))
    frame.write_parquet(path := tmp_path / "a [1].parquet")
    assert_whole(path)
    assert_whole(saved(gzip.compress(path.read_bytes())))
    with pytest.raises(InputError, match="as Parquet"):
        read(saved(path.read_bytes()[:-20]))
    pl.DataFrame([SURICATA]).write_parquet(path)
    assert values(read(path).flows) == [one(SURICATA)]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(TSV.encode()))))
    assert FlowDecoder().recognises(Path("-"))
    assert len(read(Path("-")).flows) == len(RECORDS)


@pytest.mark.timeout(20)
def test_a_live_pipe_is_read_as_it_comes(monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "wb", buffering=0) as writer:
        monkeypatch.setattr(sys, "stdin", stdin)
        writer.write(dumps(ZEEK) + b"\n")
        assert len(next(FlowDecoder().read(Path("-"))).flows) == 1


def test_folders(tmp_path):
    for name in ("b/2.log", "a.log", "b/.swap", ".git/index"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "empty").mkdir()
    found = files.expand([tmp_path, tmp_path / "a.log", Path("-")])
    assert found == [tmp_path / "a.log", tmp_path / "b/2.log", Path("-")]
    for name, words in (("empty", "no files"), ("absent", "no such file")):
        with pytest.raises(InputError, match=words):
            files.expand([tmp_path / name])


def test_bad_lines_are_rejects_with_their_numbers_here_and_in_the_worker(saved):
    lines = CSV.splitlines()
    lines[2] = lines[2][:30]
    lines[4] = lines[4].replace(SERVER, "nowhere")
    lines[6] = lines[6].replace("ssl", "x" * MAX_RECORD_BYTES)
    lines[8] = lines[8].replace("ssl", '"unclosed')
    lines[9] = lines[9].replace(str(START), "#N/A")
    decoded = read(path := saved("\n".join(lines)))
    found = [(reject.offset, reject.reason) for reject in decoded.rejects]
    assert found == [(3, "malformed"), (5, "bad_address"), (7, "oversized")]
    assert decoded.flows.rows["offset"].tolist() == [2, 4, 6, *range(8, 42)]
    worker = decode(*(value for batch in FlowDecoder().messages(path) for _, value in batch))
    assert (len(worker.flows), len(worker.rejects)) == (37, 3)


def test_a_reply_is_keyed_by_its_client(saved):
    reply = GOFLOW2 | {"src_addr": SERVER, "dst_addr": CLIENT, "src_port": 443, "dst_port": 50123}
    (batch,) = FlowDecoder().messages(saved(dumps(reply) + b"\n{oops\n"))
    assert batch == [(CLIENT.encode(), dumps(reply)), (None, b"{oops")]


def test_another_zeek_log_is_skipped(saved):
    dns = [dict(list(record.items())[:7]) for record in RECORDS]
    decoded = read(saved(table(dns, "\t", "#path\tdns\n#fields\t")))
    assert (len(decoded.flows), decoded.skips) == (0, {"zeek dns": 40})


@pytest.mark.parametrize(
    ("name", "line", "skip"),
    [
        ("known_hosts.log", '{"ts":1.5,"host":"10.0.0.1"}', "zeek known_hosts"),
        ("reporter.00:00:00-01:00:00.log", '{"ts":1.5,"message":"x"}', "zeek reporter"),
        ("stderr.log", "listening on eth0", "zeek other"),
    ],
)
def test_a_zeek_log_that_only_its_name_tells_is_skipped(name, line, skip, tmp_path):
    for file in (name, "conn.log", "known_hosts.json"):
        (tmp_path / file).write_text(f"{line}\n" * 3)
    assert read(tmp_path / name).skips == {skip: 3}
    assert not list(FlowDecoder().messages(tmp_path / name))
    for file in ("conn.log", "known_hosts.json"):
        with pytest.raises(InputError, match=file):
            read(tmp_path / file)


@pytest.mark.parametrize("text", ["", "\n", "[]", "[\n]\n", CSV.splitlines()[0]])
def test_a_file_without_records_gives_nothing(text, saved):
    decoded = read(saved(text))
    assert not len(decoded.flows) + len(decoded.rejects)


REFUSED = {
    "prose": ("word\n" * 50_000, "neither JSON nor a table"),
    "other table": ("name,age\nx,3\n", "field_map.*name, age"),
    "other json": ('{"name": "x"}\n' * 30_000, "Line 1: no known producer has the keys 'name'"),
    "missing column": (table([without(ZEEK, "id.resp_h")]), "lacks the columns id.resp_h"),
    "utf-16": (CSV.encode("utf-16"), "save it as UTF-8"),
    "capture": (b"\xd4\xc3\xb2\xa1" + bytes(40), "packet capture"),
    "day or month": (CSV.replace(str(START), "01/02/2024 10:00:00"), "line 2: ts is '01/02/2024"),
    "day or month in json": (dumps([NFDUMP | {"first": "01/02/2024"}] * 3), "first is '01/02"),
    "spreadsheet days": (table([NFDUMP | {"first": 45244.926}] * 3), "first is '45244.926'"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_file_that_cannot_be_read_is_one_clear_error(case, saved):
    content, words = REFUSED[case]
    with pytest.raises(InputError, match=words):
        next(FlowDecoder().read(saved(content)))


def test_a_flow_log_with_a_fault_is_not_taken_for_another_table(saved):
    assert FlowDecoder().recognises(saved(REFUSED["day or month"][0]))
    assert not FlowDecoder().recognises(saved(REFUSED["other table"][0]))
    assert not FlowDecoder().recognises(saved(REFUSED["other json"][0]))


SEEDS = [text.encode()[:1500] for text in FORMS.values()]
SEEDS += [b"\n".join(map(dumps, ALL)), gzip.compress(SEEDS[0], mtime=0), b""]
EDITS = st.tuples(
    st.integers(0, 1500), st.binary(max_size=4) | st.sampled_from(list(b'"\n\r#{\\,'))
)


@pytest.mark.filterwarnings("error")
@given(st.sampled_from(SEEDS), st.lists(EDITS, max_size=8))
def test_no_bytes_crash_a_reader(tmp_path_factory, content, edits):
    for at, edit in edits:
        content = (
            content[:at] + (edit if isinstance(edit, bytes) else bytes([edit])) + content[at + 1 :]
        )
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(content)
    with suppress(InputError):
        flows = read(path).flows
        published = (value for batch in FlowDecoder().messages(path) for _, value in batch)
        assert values(decode(*published).flows) == values(flows)


def test_a_zeek_row_that_starts_with_a_spreadsheets_error_is_no_comment(tmp_path):
    names = "ts id.orig_h id.orig_p id.resp_h id.resp_p proto conn_state orig_pkts orig_ip_bytes"
    row = "10.0.0.1 5000 10.0.0.2 80 tcp S0 1 40"
    text = f"#fields {names}\n#N/A {row}\n#Checked by hand\n5.0 {row}\n#close 2025\n"
    (path := tmp_path / "conn.log").write_text(text.replace(" ", "\t"))
    batches = list(FlowDecoder().read(path))
    assert [line for each in batches for line in each.flows.rows["offset"]] == [2, 4]
    assert not any(each.rejects for each in batches)


def test_a_log_without_its_header_is_told_so(tmp_path):
    (path := tmp_path / "cut.log").write_text("5.0\t10.0.0.1\t5000\t10.0.0.2\t80\ttcp\n")
    with pytest.raises(InputError, match="has no header line"):
        list(FlowDecoder().read(path))
