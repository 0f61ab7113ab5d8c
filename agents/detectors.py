"""One agent for each class: its feature mask and its ELM, applied to every feature block."""

from collections.abc import Awaitable, Callable

from faust import StreamT, TopicT

from stream_ids.errors import ModelError
from stream_ids.models.model import Model
from stream_ids.pipeline.score import detect
from stream_ids.runtime import blocks
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.stage import abort


def detector_agent(
    model: Model, number: int, scores_topic: TopicT, metrics: Metrics
) -> Callable[[StreamT], Awaitable[None]]:
    detector = model.detectors[number]

    async def score_blocks(stream: StreamT) -> None:
        async for event in stream.events():
            block: blocks.Features | None = event.value
            # A block for another model was left by an earlier worker, and nobody waits for it.
            if block is None or block.model != model.version:
                continue
            try:
                with metrics.timing("detectors"):
                    scores, error = detect(detector, block.x.values())
            except ModelError as broken:
                abort(broken)
            result = blocks.Scores(block.block_id, detector.name, blocks.Array.of(scores), error)
            await scores_topic.send(value=result, partition=event.message.partition)

    return score_blocks
