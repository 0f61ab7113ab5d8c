"""The aggregator agent: joins each flow's scores and applies the softmax layer."""

from collections.abc import Awaitable, Callable

from faust import StreamT

from stream_ids.runtime.join import Join
from stream_ids.runtime.metrics import Metrics
from stream_ids.runtime.stage import abort


def aggregator_agent(join: Join, metrics: Metrics) -> Callable[[StreamT], Awaitable[None]]:
    async def aggregate(stream: StreamT) -> None:
        async for scores in stream:
            if scores is None:
                continue
            try:
                with metrics.timing("join and softmax"):
                    join.add(scores)
            except Exception as error:
                # Faust would restart the agent and carry on without this block.
                abort(error)

    return aggregate
