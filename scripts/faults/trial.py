"""A deployment under load, with a supervisor that restarts workers as an orchestrator would."""

import json
import re
import sys
import time
from collections import Counter
from contextlib import suppress

from support.service import ROOT, wait_for

from stream_ids.errors import BrokerError
from stream_ids.runtime.store.incidents import IncidentStore

WORKER = [sys.executable, "-m", "faust", "-A", "faults.faulty_worker", "worker"]
RECOVER_WITHIN_S = 300
FLOW_ID = re.compile(rb'"uid":"(\d+)"')
SKIP = b'{"_path":"dns","ts":1.0,"uid":"D","id.orig_h":"192.0.2.1","query":"example.org"}'


class Trial:
    def __init__(self, service, kafka_home, redis, load):
        self.service, self.kafka_home, self.redis, self.load = service, kafka_home, redis, load
        self.workers, self.recoveries_s, self.restarts = [], [], 0
        self.faulty = False

    def join(self):
        if self.faulty:
            self.workers.append(self.service.start_worker(WORKER, PYTHONPATH=ROOT / "scripts"))
        else:
            self.workers.append(self.service.start_worker())
        return self.workers[-1]

    def leave(self, *workers):
        for worker in workers:
            self.workers.remove(worker.ready())
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            assert worker.process.wait(60) == 0, worker.log

    def supervise(self):
        for worker in [each for each in self.workers if each.process.poll() is not None]:
            self.workers.remove(worker)
            self.restarts += 1
            self.join()

    def pause(self, seconds):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.supervise()
            time.sleep(0.1)

    def catch_up(self):
        """Wait until all that is published by now has been dealt with."""
        topics = self.service.topics
        self._pass(topics.ingest_group, self.service.flow_topic)
        self._pass(topics.enrich_group, topics.routed)

    def _pass(self, group, topic):
        cluster, ends = self.service.cluster, {}

        def passed():
            self.supervise()
            with suppress(BrokerError):
                ends.update(ends or cluster.ends(cluster.partitions([topic])))
                done = cluster.committed(group, ends)
                return ends and all(done.get(at, 0) >= end for at, end in ends.items())

        wait_for(passed, f"{group} to catch up", RECOVER_WITHIN_S)

    def recover(self):
        started = time.monotonic()
        self.catch_up()
        self.recoveries_s.append(time.monotonic() - started)

    def account(self):
        """Match each message of the flow topic with its verdict or reject."""
        service, settings = self.service, self.service.settings
        verdicts, attacks = Counter(), set()
        for message in service.messages(settings.verdict_topic):
            verdicts[message.key()] += 1
            if b'"attack":true' in message.value():
                attacks.add(message.key())
        places = [reject["position"] for reject in service.rejects()]
        rejects = Counter((place["partition"], place["offset"]) for place in places)
        found = Counter(dict.fromkeys(("verdicts", "rejects", "skips", "lost"), 0))
        for message in service.messages(service.flow_topic):
            flow_id = FLOW_ID.search(message.value() or b"", 0, 200)
            if flow_id and flow_id[1] in verdicts:
                found["verdicts"] += 1
            elif (message.partition(), message.offset()) in rejects:
                found["rejects"] += 1
            else:
                found["skips" if message.value() == SKIP else "lost"] += 1
        # A skip leaves only a count, and only the workers that are still alive can tell it.
        counted = sum(worker.total("skips") for worker in self.workers)
        found["lost"] += max(0, found["skips"] - int(counted))
        self._check_incidents(len(attacks))
        return {
            "records": service.count(service.flow_topic),
            **found,
            "duplicates": verdicts.total() + rejects.total() - len(verdicts) - len(rejects),
            "restarts": self.restarts,
            "recovery (s)": round(max(self.recoveries_s, default=0), 1),
        }

    def _check_incidents(self, attacks):
        """Each attack is in exactly one incident, and Redis shows each as Kafka last had it."""
        settings, store = self.service.settings, IncidentStore(self.service.settings)

        def agree():
            self.supervise()
            messages = (
                json.loads(m.value()) for m in self.service.messages(settings.incident_topic)
            )
            latest = {each["incident_id"]: each["flows"] for each in messages}
            shown = sum(incident.flows for incident in store.get(list(latest)))
            return attacks == sum(latest.values()) == shown

        wait_for(agree, f"the incidents to hold all {attacks} attacks, in Kafka and Redis")
