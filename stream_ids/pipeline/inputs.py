"""Which decoder reads an input: the flow producers', or a table's own columns."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.outcome import Decoder

if TYPE_CHECKING:
    from stream_ids.models.model import Model


def reads_flows(model: "Model") -> bool:
    """Whether the model's inputs are flow features, rather than a table's own columns."""
    return all(name.startswith(("flow.", "host.")) for name in model.inputs)


def decoder_for(model: "Model", field_map: Mapping[str, str]) -> Decoder:
    return FlowDecoder(field_map)


def decoder_for_file(path: Path, field_map: Mapping[str, str]) -> Decoder:
    return FlowDecoder(field_map)
