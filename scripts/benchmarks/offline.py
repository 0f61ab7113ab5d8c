"""Scoring alone, and the commands that work on files."""

import contextlib
import io
import subprocess
import sys
import time
import warnings
from statistics import median

import numpy as np
import orjson
from support.service import BIN
from threadpoolctl import threadpool_limits

from benchmarks.inputs import real_flows, spread, ten_class_model, ten_class_rows

BLOCK_ROWS = 4096
COLUMNS = [
    "ts",
    "uid",
    "id.orig_h",
    "id.orig_p",
    "id.resp_h",
    "id.resp_p",
    "proto",
    "service",
    "duration",
    "orig_bytes",
    "resp_bytes",
    "conn_state",
    "missed_bytes",
    "history",
    "orig_pkts",
    "orig_ip_bytes",
    "resp_pkts",
    "resp_ip_bytes",
]
# A small parent, since a child's peak memory counts from that of the process that forked it.
MEASURE = """
import os, subprocess, sys, time
started = time.monotonic()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)
sys.exit(bool(status))
"""


def scoring(bench):
    """the model alone on one core, against default XGBoost and hpelm"""
    with warnings.catch_warnings(action="ignore"):
        import hpelm
    from xgboost import XGBClassifier

    (columns, labels), model = ten_class_rows(), ten_class_model()
    classes, y = np.unique(labels, return_inverse=True)
    rng = np.random.default_rng(0)
    picks = [rng.integers(len(y), size=BLOCK_ROWS) for _ in range(10)]
    raw, scaled = np.column_stack(list(columns.values())), model.encode(columns).T
    trees, elms = XGBClassifier(n_jobs=1).fit(raw, y), []
    for label in range(len(classes)):
        with contextlib.redirect_stdout(io.StringIO()):
            elms.append(hpelm.ELM(scaled.shape[1], 1, precision="single", norm=0.01))
            elms[-1].add_neurons(512, "tanh")
            elms[-1].train(scaled[picks[0]], (y[picks[0], None] == label).astype(np.float32))

    def rates(predict, blocks):
        predict(blocks[0])
        for _ in range(bench.runs):
            started = time.process_time()
            for block in blocks:
                predict(block)
            yield len(blocks) * BLOCK_ROWS / (time.process_time() - started)

    with threadpool_limits(1):
        ours = list(
            rates(model.predict, [{k: v[p] for k, v in columns.items()} for p in picks] * 5)
        )
        yield "Scaling, 11 ELMs and softmax, flows per CPU-second", spread(ours)
        peers = {
            "Default XGBoost": (trees.predict_proba, raw),
            "hpelm, ten 512-neuron ELMs": (lambda x: [elm.predict(x) for elm in elms], scaled),
        }
        for name, (predict, matrix) in peers.items():
            theirs = list(rates(predict, [matrix[pick] for pick in picks]))
            yield name, f"{spread(theirs)}: ours is {median(ours) / median(theirs):.1f}x"


def _write(path, count):
    """Real records as Zeek JSON or TSV. The TSV has a crude label, for timing `train`."""
    with path.open("wb") as file:
        if path.suffix == ".json":
            file.writelines(orjson.dumps(record) + b"\n" for record in real_flows(count))
            return path
        file.write("\t".join(["#fields", *COLUMNS, "label\n"]).encode())
        for record in real_flows(count):
            cells = (record.get(name, "-") for name in COLUMNS)
            texts = [f"{cell:.6f}" if type(cell) is float else str(cell) for cell in cells]
            label = "scan\n" if record["conn_state"] == "S0" else "normal\n"
            file.write("\t".join([*texts, label]).encode())
    return path


def _run(runs, *arguments, env=None):
    """Wall seconds, CPU seconds and peak MB, each for every run."""
    command = [sys.executable, "-c", MEASURE, BIN / "stream-ids", *arguments]
    done = [subprocess.run(command, env=env, capture_output=True, text=True) for _ in range(runs)]
    assert not any(run.returncode for run in done), done[0].stderr
    return np.array([run.stdout.split() for run in done], float).T


def scan(bench):
    """`scan` with the starter model, start-up included, and `--help`"""
    small = _write(bench.folder / "small.json", 100)
    _run(1, "scan", small)
    yield "`--help`, s", spread(_run(bench.runs, "--help")[0], ".2f")
    yield "`scan` of 100 flows, s", spread(_run(bench.runs, "scan", small)[0], ".2f")
    for kind in ("tsv", "json"):
        for count in (bench.flows, 10 * bench.flows):
            path = _write(bench.folder / f"flows.{kind}", count)
            _, cpu_s, peak_mb = _run(bench.runs, "scan", path)
            what = f"`scan` of {count:,} flows, {kind.upper()}, flows per CPU-second"
            yield what, f"{spread(count / cpu_s)}; {max(peak_mb):.0f} MB"
            path.unlink()


def commands(bench):
    """`train`, `evaluate`, `calibrate`, `update` and `publish`, at two sizes"""
    model, out = bench.folder / "trained", bench.folder / "out"
    for count in (bench.flows // 5, 2 * bench.flows):
        log = _write(bench.folder / "flows.tsv", count)
        with bench.service(model="") as service:
            for name, *options in (
                ("train", "--out", model),
                ("evaluate", "--model", model),
                ("update", "--model", model, "--out", out),
                ("calibrate", "--out", out),
                ("publish",),
            ):
                _, cpu_s, peak_mb = _run(bench.runs, name, log, *options, env=service.environment())
                yield (
                    f"`{name}` of {count:,} flows, CPU s",
                    f"{spread(cpu_s, '.1f')}; {max(peak_mb):.0f} MB",
                )
