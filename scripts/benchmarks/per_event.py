"""For comparison: the same agents and model, with one Faust event for each flow and class."""

import json
from collections import defaultdict

import faust
import numpy as np

from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.record import POSITION
from stream_ids.models.bundle import load_model
from stream_ids.pipeline.enrich import Enricher
from stream_ids.runtime.settings import load_settings
from stream_ids.runtime.topics import Topics

settings = load_settings()
model, decoder, enricher = load_model(settings.model), FlowDecoder(), Enricher()
app = faust.App(
    settings.app_id,
    broker=f"kafka://{settings.brokers[0]}",
    broker_session_timeout=settings.session_timeout_s,
    broker_request_timeout=settings.session_timeout_s,
    value_serializer="raw",
    topic_disable_leader=True,
)
flows, verdicts = app.topic(settings.flow_topics[0]), app.topic(settings.verdict_topic)
features, scores = app.topic(Topics(settings).features), app.topic(Topics(settings).scores)


@app.agent(flows)
async def enrich(stream):
    async for record in stream:
        flow = enricher.push(decoder.decode([record], np.zeros(1, POSITION)).flows)
        await features.send(key=bytes(flow.ids[0]), value=model.encode(flow.columns).tobytes())


def detector_agent(number):
    async def detect(stream):
        async for key, x in stream.items():
            score = model.detectors[number].score(np.frombuffer(bytearray(x), np.float32)[:, None])
            await scores.send(key=key, value=json.dumps([number, float(score[0])]).encode())

    app.agent(features, name=f"detector-{number}")(detect)


for each in range(len(model.detectors)):
    detector_agent(each)


@app.agent(scores)
async def aggregate(stream):
    waiting = defaultdict(dict)
    async for key, value in stream.items():
        waiting[key].update([json.loads(value)])
        if len(waiting[key]) == len(model.detectors):
            joined = np.float32([[score] for _, score in sorted(waiting.pop(key).items())])
            label = model.labels[model.decide(joined).labels[0]]
            await verdicts.send(key=key, value=json.dumps({"label": label}).encode())
