"""Which decoder reads an input: the flow producers', or a table's own columns."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from stream_ids.errors import InputError
from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.files import STDIN
from stream_ids.flows.outcome import Decoded, Decoder, OnProgress
from stream_ids.flows.tables.decoder import TableDecoder
from stream_ids.flows.tables.layouts import OTHER, Layout, layout_of
from stream_ids.flows.tables.reading import read_rows
from stream_ids.models.model import Model, are_flow_features


def can_reread(path: Path) -> bool:
    return path != STDIN and path.is_file()


def table_layout(path: Path) -> Layout | None:
    """None if the file is no table at all, or is a pipe, which cannot be looked at first."""
    if can_reread(path):
        with suppress(InputError):
            return next((layout_of(rows.names) for rows in read_rows(path) if len(rows)), None)
    return None


def is_flow_log(path: Path, field_map: Mapping[str, str]) -> bool:
    """A public data set is a table, even where its columns are also a producer's."""
    return FlowDecoder(field_map).recognises(path) and table_layout(path) in (None, OTHER)


class FlowModelDecoder(FlowDecoder):
    """Says what to do when the file is a table that only a model of its own can read."""

    def read(self, path: Path, on_progress: OnProgress | None = None) -> Iterator[Decoded]:
        try:
            yield from super().read(path, on_progress)
        except InputError as error:
            layout = table_layout(path)
            if layout is None or self.recognises(path):
                raise
            found = error if layout is OTHER else f"{path} is a {layout.name} table"
            raise InputError(
                f"{found}. This model needs flow records, with addresses, packets and bytes. "
                "For a table, make a model with `stream-ids train` and give it with --model"
            ) from error


def decoder_for(model: Model, field_map: Mapping[str, str]) -> Decoder:
    if are_flow_features(model.inputs):
        return FlowModelDecoder(field_map)
    return TableDecoder(model.inputs)


def decoder_for_file(path: Path, field_map: Mapping[str, str]) -> Decoder:
    """For publishing, where there is no model to say what the file should be."""
    return FlowDecoder(field_map) if is_flow_log(path, field_map) else TableDecoder({})
