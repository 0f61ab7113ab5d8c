"""CPU per flow of whole worker processes on a backlog, without the broker and start-up."""

import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from statistics import median

import orjson
import psutil
from support.parity import agreement, produce_paced, scan_verdicts
from support.service import ROOT, wait_for

from benchmarks.inputs import ATTACKS, BASELINE, real_flows, real_records, spread
from benchmarks.producers import FORMS, Flow
from stream_ids.demo.simulator import scenario
from stream_ids.demo.zeek_json import zeek_json
from stream_ids.flows.record import Flows

WARM_UP = 2000
REBALANCE_S = 3  # for a second worker to get its share
PER_EVENT_FLOWS = 3000
CLIENT_THREADS, REST = "librdkafka's threads", "Faust, incidents and the rest"
PRODUCER = {"linger.ms": 20, "sticky.partitioning.linger.ms": 0}


def zeek(count):
    return list(map(orjson.dumps, real_flows(count)))


def cpu_s(process):
    return sum(process.cpu_times()[:2])


@contextmanager
def _suspended(processes):
    for process in processes:
        process.suspend()
    yield
    for process in processes:
        process.resume()


def _drain(service, processes, messages, compression="lz4"):
    """The CPU that the processes take for a backlog that builds while they are suspended."""
    expected = service.count(service.settings.verdict_topic) + len(messages)
    with _suspended(processes):
        service.produce(messages, **PRODUCER, **{"compression.type": compression})
        before = sum(map(cpu_s, processes))
    wait_for(lambda: service.count(service.settings.verdict_topic) >= expected, "verdicts", 120)
    return lambda: sum(map(cpu_s, processes)) - before


def _steps(worker):
    """CPU seconds by step. Thread names come from Linux's /proc."""
    process = psutil.Process(worker.process.pid)
    steps = Counter(worker.metrics()["stream_ids_cpu_seconds_total"])
    for thread in process.threads():
        name = Path(f"/proc/{process.pid}/task/{thread.id}/comm")
        if name.exists() and name.read_text().startswith("rdk:"):
            steps[CLIENT_THREADS] += thread.user_time + thread.system_time
    return steps + Counter({REST: cpu_s(process) - steps.total()})


def run_workers(bench, messages, count=1):
    """Flows per CPU-second; microseconds a flow by step; peak MB; the share of attacks."""
    with bench.service() as service:
        service.create_flow_topic(8)
        workers = [service.start_worker() for _ in range(count)]
        service.produce(messages[:WARM_UP])
        for worker in workers:
            worker.ready()
        time.sleep(REBALANCE_S)
        service.settle(WARM_UP)
        processes = [psutil.Process(worker.process.pid) for worker in workers]
        before = _steps(workers[0])
        used_s = _drain(service, processes, messages)
        evidence = [(service.topics.evidence, 0)]
        wait_for(
            lambda: not any(service.cluster.lag(service.topics.incident_group, evidence).values()),
            "incidents",
        )
        rate = len(messages) / used_s()
        steps = {step: s / len(messages) * 1e6 for step, s in (_steps(workers[0]) - before).items()}
        status = Path(f"/proc/{processes[0].pid}/status").read_text()
        labels = Counter(workers[0].metrics()["stream_ids_verdicts_total"])
        assert service.count(service.settings.reject_topic) == 0
    peak_mb = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
    return rate, steps, peak_mb, 1 - labels["normal"] / labels.total()


def run_baseline(bench):
    with bench.service() as service:
        topic, brokers = service.flow_topic, service.options["brokers"]
        service.cluster.create(dict.fromkeys([topic, f"{topic}-baseline-verdicts"], (8, {})))
        for action in ("load", "run"):
            command = [sys.executable, BASELINE, action, brokers, topic, str(bench.flows)]
            printed = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout
    return json.loads(printed)["flows_per_cpu_second"]


def _beside_baseline(bench, messages):
    """The two take turns, as a machine's speed drifts. Gives each measure over the runs."""
    runs = [(run_baseline(bench), *run_workers(bench, messages)) for _ in range(bench.runs)]
    return zip(*runs, strict=True)


def _against_baseline(rates, baselines):
    ratios = [rate / baseline for rate, baseline in zip(rates, baselines, strict=True)]
    return f"{spread(rates)}; {spread(ratios, '.2f')} times the baseline"


def worker(bench):
    """one worker against the baseline, and where its time goes"""
    baselines, rates, steps, peaks_mb, attacks = _beside_baseline(bench, zeek(bench.flows))
    yield "Baseline, flows per CPU-second", spread(baselines)
    yield (
        f"Worker, Zeek JSON, {attacks[0]:.0%} of it labelled attack",
        _against_baseline(rates, baselines),
    )
    yield "Worker's peak memory, MB", spread(peaks_mb)
    for step in sorted(steps[0], key=steps[0].get, reverse=True):
        yield f"  µs a flow: {step}", f"{median(run.get(step, 0) for run in steps):.2f}"


def two_workers(bench):
    """total CPU per flow of two workers against one"""
    messages = zeek(bench.flows)
    ratios = [
        run_workers(bench, messages)[0] / run_workers(bench, messages, 2)[0]
        for _ in range(bench.runs)
    ]
    yield "Two workers against one, CPU per flow", spread(ratios, ".2f")


def unkeyed(bench):
    """how many labels equal `scan`'s on a backlog of paced traffic that is not keyed by host"""
    log = bench.folder / "real.json"
    log.write_bytes(b"\n".join(map(orjson.dumps, real_records())))
    for count in (1, 2):
        with bench.service(model="") as service:
            expected = scan_verdicts(service, log)
            service.create_flow_topic(8)
            workers = [service.start_worker() for _ in range(count)]
            processes = [psutil.Process(worker.ready().process.pid) for worker in workers]
            time.sleep(REBALANCE_S)
            with _suspended(processes):
                produce_paced(service, log.read_bytes().splitlines())
            service.settle(len(expected))
            share = agreement(service.verdicts(), expected)
        yield (
            f"Labels equal to `scan`'s, {len(expected):,} real flows, workers: {count}",
            f"{share:.2%}",
        )


def producers(bench):
    """every other producer, and traffic that is all attack"""

    def forms():
        for name, form in FORMS.items():
            records = chain.from_iterable(form(Flow(each)) for each in real_flows(bench.flows))
            chosen = islice(records, bench.flows)
            yield name, [each if type(each) is bytes else orjson.dumps(each) for each in chosen]
        names = (*ATTACKS[:5], "spoofed_flood")
        attacks = Flows.concat([scenario(name, bench.flows // len(names)) for name in names])
        yield "Zeek, simulated attacks only", zeek_json(Flows(attacks.rows, attacks.ids))

    for name, messages in forms():
        baselines, rates, *_ = _beside_baseline(bench, messages)
        size = sum(map(len, messages)) // len(messages)
        yield f"{name} ({size:,} bytes a record)", _against_baseline(rates, baselines)


def per_event(bench):
    """one Faust event for each flow and class"""
    messages, rates = zeek(bench.flows), []
    ours = median(run_workers(bench, messages)[0] for _ in range(bench.runs))
    command = [
        sys.executable,
        "-m",
        "faust",
        "-A",
        "benchmarks.per_event",
        "worker",
        "--without-web",
    ]
    with bench.service() as service:
        service.create_flow_topic(8)
        service.cluster.create(service.topics.owned(8))
        process = psutil.Process(
            service.start_worker(command, PYTHONPATH=ROOT / "scripts").process.pid
        )
        _drain(service, [process], zeek(200), "none")  # Faust cannot read lz4
        for _ in range(bench.runs):
            used_s = _drain(service, [process], zeek(PER_EVENT_FLOWS), "none")
            rates.append(PER_EVENT_FLOWS / used_s())
    yield (
        "One Faust event per flow and class",
        f"{spread(rates)}: the worker is {ours / median(rates):.0f}x",
    )
