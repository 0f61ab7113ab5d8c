"""Read the last hours of the flow topics, without touching any consumer group's offsets."""

import time
from collections.abc import Iterator

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from stream_ids.errors import BrokerError
from stream_ids.runtime import merge
from stream_ids.runtime.clients import consumer
from stream_ids.runtime.cluster import TIMEOUT_S, Cluster, Partition
from stream_ids.runtime.settings import Settings
from stream_ids.runtime.topics import Topics

BATCH_MESSAGES = 16_384
PATIENCE_S = 30


class History:
    """What the flow topics held when this was made, from `hours` before, in order of time."""

    def __init__(self, settings: Settings, hours: float) -> None:
        cluster = Cluster(settings)
        present = cluster.partition_counts()
        if absent := [topic for topic in settings.flow_topics if topic not in present]:
            raise BrokerError(f"there is no topic {absent[0]}; check STREAM_IDS_FLOW_TOPICS")
        self._settings, self._since_ms = settings, max(int((time.time() - 3600 * hours) * 1000), 0)
        self._ends = cluster.ends(cluster.partitions(settings.flow_topics))
        self._sources = {topic: cluster.source(topic) for topic in settings.flow_topics}

    def batches(self) -> Iterator[merge.Batch]:
        # The group is never joined. It has ingest's name so that the same ACLs serve.
        group = Topics(self._settings).ingest_group
        client = consumer(
            self._settings, group, enable_partition_eof=True, max_partition_fetch_bytes=262_144
        )
        try:
            yield from self._merged(client, self._assign(client))
        except KafkaException as error:
            raise BrokerError(f"cannot read the flow topic: {error.args[0].str()}") from None
        finally:
            client.close()

    def _assign(self, client: Consumer) -> dict[Partition, merge.Lane]:
        asked = [TopicPartition(*key, self._since_ms) for key in self._ends]
        found = client.offsets_for_times(asked, TIMEOUT_S)
        if failed := [at.error for at in found if at.error]:
            raise KafkaException(failed[0])
        starts = [at for at in found if 0 <= at.offset < self._ends[at.topic, at.partition]]
        client.assign(starts)
        return {
            (at.topic, at.partition): merge.Lane(self._sources[at.topic], at.partition)
            for at in starts
        }

    def _merged(
        self, client: Consumer, lanes: dict[Partition, merge.Lane]
    ) -> Iterator[merge.Batch]:
        heard_s = time.monotonic()
        while not all(lane.caught_up for lane in lanes.values()):
            if messages := client.consume(BATCH_MESSAGES, 0.2):
                self._add(messages, lanes)
                while batch := merge.take(lanes.values(), BATCH_MESSAGES):
                    yield batch
                heard_s = time.monotonic()
            elif time.monotonic() - heard_s > PATIENCE_S:
                raise BrokerError(f"the flow topic delivered nothing for {PATIENCE_S} s")
            for key, lane in lanes.items():
                if (lane.caught_up or lane.should_pause(len(lanes))) != lane.paused:
                    lane.paused = not lane.paused
                    (client.pause if lane.paused else client.resume)([TopicPartition(*key)])

    def _add(self, messages: list[Message], lanes: dict[Partition, merge.Lane]) -> None:
        runs: dict[Partition, list[Message]] = {}
        finished = {key for key, lane in lanes.items() if lane.caught_up}
        for message in messages:
            key, error = (message.topic() or "", message.partition() or 0), message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise KafkaException(error)
            if error or (message.offset() or 0) >= self._ends[key]:
                finished.add(key)
            else:
                runs.setdefault(key, []).append(message)
        for key, run in runs.items():
            offsets = np.array(list(map(Message.offset, run)), np.int64)
            times_ms = np.array([stamp for _, stamp in map(Message.timestamp, run)], np.int64)
            lanes[key].add(list(map(Message.value, run)), offsets, times_ms)
        for key in finished:
            lanes[key].caught_up = True
