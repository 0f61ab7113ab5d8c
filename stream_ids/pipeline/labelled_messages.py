"""Read Kafka messages that carry their class, as the model's training data did."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stream_ids.flows.decoder import FlowDecoder
from stream_ids.flows.outcome import LABEL, Decoded, Decoder
from stream_ids.flows.record import Flows
from stream_ids.flows.tables.classes import Labelling
from stream_ids.flows.tables.decoder import TableDecoder
from stream_ids.flows.tables.layouts import KNOWN, OTHER
from stream_ids.models.model import Model
from stream_ids.pipeline.inputs import are_flow_features


class LabelledMessages:
    def __init__(self, model: Model, field_map: Mapping[str, str]) -> None:
        label, data = model.provenance.get("label"), model.provenance.get("data")
        self._labelling = Labelling(label, model.provenance.get("normal", ()))
        self._layout = next((layout for layout in KNOWN if layout.name == data), OTHER)
        self._decoder: Decoder
        if are_flow_features(model.inputs):
            self._column, self._decoder = LABEL, FlowDecoder(field_map, label, labelled=True)
        else:
            self._column = label or self._layout.labels[0]
            self._decoder = TableDecoder(model.inputs | {self._column: "category"})

    def decode(self, messages: Sequence[bytes | None], positions: np.ndarray) -> Decoded:
        """Flows have their class, or b"", in `columns[LABEL]`."""
        decoded = self._decoder.decode(messages, positions)
        if not len(flows := decoded.flows):
            return decoded
        classes = self._labelling.renamed(flows.columns[self._column], self._layout)
        return replace(
            decoded, flows=Flows(flows.rows, flows.ids, {**flows.columns, LABEL: classes})
        )
