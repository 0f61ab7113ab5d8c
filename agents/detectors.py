"""One agent for each class: its feature mask and its ELM, applied to every feature block.

Faust feeds nothing to an agent that is added later, so the agents are a fixed pool, and each block
binds them to the detectors of the model that it names.
"""

from collections.abc import Awaitable, Callable

from faust import StreamT, TopicT

from stream_ids.errors import ModelError
from stream_ids.pipeline.score import detect
from stream_ids.runtime import blocks
from stream_ids.runtime.live_model import LiveModel
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.stage import abort


def detector_agent(
    models: LiveModel, slot: slice, scores_topic: TopicT, metrics: Metrics
) -> Callable[[StreamT], Awaitable[None]]:
    """`slot` picks this agent's detector, or several if a later model outgrows the pool."""

    async def score_blocks(stream: StreamT) -> None:
        async for event in stream.events():
            block: blocks.Features | None = event.value
            # A block for an unknown model was left by an earlier worker; nobody waits for it.
            if block is None or (model := models.find(block.model)) is None:
                continue
            for detector in model.detectors[slot]:
                try:
                    with metrics.timing("detectors"):
                        scores, error = detect(detector, block.x.values())
                except ModelError as broken:
                    abort(broken)
                result = blocks.Scores(
                    block.block_id, detector.name, blocks.Array.of(scores), error
                )
                await scores_topic.send(value=result, partition=event.message.partition)

    return score_blocks
