"""All the stages over files, in one process and in bounded memory."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from stream_ids.errors import InputError
from stream_ids.flows.outcome import Decoded, OnProgress
from stream_ids.flows.record import Flows
from stream_ids.models.model import Model
from stream_ids.pipeline.enrich import Enricher
from stream_ids.pipeline.inputs import decoder_for
from stream_ids.pipeline.score import Judged, score

# Small enough for a block's features to stay in the processor's cache.
BLOCK_ROWS = 4096


def scan_files(
    paths: Iterable[Path],
    model: Model,
    field_map: Mapping[str, str],
    on_progress: OnProgress | None = None,
) -> Iterator[Decoded | Judged | InputError]:
    """Yield each batch as read, each block as judged, and the error of each unreadable file.

    The files are one stream, so a host's window carries over from a log to the next.
    """
    decoder, enricher = decoder_for(model, field_map), Enricher()
    for path in paths:
        try:
            for decoded in decoder.read(path, on_progress):
                yield decoded
                yield from _judge(model, enricher.push(decoded.flows))
        except InputError as error:
            yield error
    yield from _judge(model, enricher.finish())


def _judge(model: Model, flows: Flows) -> Iterator[Judged]:
    for start in range(0, len(flows), BLOCK_ROWS):
        block = flows[start : start + BLOCK_ROWS]
        yield score(model, block, model.encode(block.columns))
