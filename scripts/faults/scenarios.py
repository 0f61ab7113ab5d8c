"""Each takes a trial that has two workers under load, and a `scale` of 1 for the full length."""

import json
import random
import signal

from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
)
from support.service import restart_kafka, wait_for

from faults.faulty_worker import POISONED_DURATION_S
from faults.trial import SKIP
from stream_ids.runtime.clients import connection

GARBAGE = (b"", None, b"\xff\xfe\x00", b'{"ts":1,"id.orig_h":', b"[]]", b'{"hello":"world"}')
HUGE, DEEP = b'{"uid":"' + b"x" * 10_000_000 + b'"}', b"[" * 10_000 + b"]" * 10_000


def kills(trial, scale):
    """kill -9 at random moments, and workers joining and leaving"""
    chance = random.Random(0)
    for number in range(round(20 * scale)):
        trial.pause(chance.uniform(0.2, 8))
        chance.choice(trial.workers).kill()
        if number % 4 == 1:
            trial.recover()
            if len(trial.workers) < 3:
                trial.join()
            else:
                trial.leave(chance.choice(trial.workers))
    trial.recover()


def freeze(trial, scale):
    """a worker frozen past its session timeout, then resumed"""
    frozen = trial.workers[0]
    frozen.process.send_signal(signal.SIGSTOP)
    trial.recover()
    trial.pause(10 * scale)
    frozen.process.send_signal(signal.SIGCONT)
    scored = frozen.total("verdicts")
    wait_for(lambda: frozen.total("verdicts") > scored + 2000, "the resumed worker to score again")
    trial.recover()


def broker_down(trial, scale):
    """the broker down for 30 s"""
    with restart_kafka(trial.kafka_home):
        trial.pause(30 * scale)
    trial.pause(2)  # for the sensor to deliver what it has kept
    trial.recover()


def more_partitions(trial, scale):
    """partitions added to the flow topic"""
    admin, topic = AdminClient(connection(trial.service.settings)), trial.service.flow_topic
    admin.create_partitions([NewPartitions(topic, 13)])[topic].result()
    wait_for(lambda: len(trial.service.cluster.partitions([topic])) == 13, "the new partitions")
    trial.pause(4)
    trial.recover()


def writes_refused(trial, scale):
    """the verdict topic refusing writes"""
    admin = AdminClient(connection(trial.service.settings))

    def limit(size):
        entry = ConfigEntry("max.message.bytes", size, incremental_operation=AlterConfigOpType.SET)
        topic = ConfigResource(
            "topic", trial.service.settings.verdict_topic, incremental_configs=[entry]
        )
        admin.incremental_alter_configs([topic])[topic].result()

    limit("10")
    trial.workers[0].wait_for_log("Stopping: Kafka refused")
    trial.pause(20 * scale)
    limit("1048588")
    trial.recover()


def redis_down(trial, scale):
    """Redis down for a minute"""
    trial.redis.stop()
    trial.pause(60 * scale)
    trial.recover()  # verdicts go on without it
    trial.redis.start()


def bad_input(trial, scale):
    """detectors that raise, 1% garbage, a 10 MB record and one nested 10,000 deep"""
    trial.faulty = True
    sound = list(trial.workers)
    for worker in [trial.join(), trial.join()]:
        worker.ready()
    trial.leave(*sound)
    monsters = [HUGE, DEEP]

    def tamper(number, record):
        if number % 1000 == 7:
            return [
                json.dumps(json.loads(record) | {"duration": POISONED_DURATION_S}, separators=",:")
            ]
        if number % 100 == 0:
            return [record, monsters.pop() if monsters else GARBAGE[number // 100 % len(GARBAGE)]]
        return [record, SKIP] if number % 100 == 50 else [record]

    trial.catch_up()
    trial.load.tamper = tamper
    trial.pause(20 * scale)
    trial.recover()
    reasons = {reject["reason"] for reject in trial.service.rejects()}
    assert {"unscorable", "oversized", "malformed", "empty"} <= reasons, reasons


ALL = (kills, freeze, broker_down, more_partitions, writes_refused, redis_down, bad_input)
