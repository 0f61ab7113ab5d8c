"""From decoded records to model inputs: pair the halves, then run the host windows."""

import numpy as np

from stream_ids.features.flow_features import FLOW_FEATURES, flow_features
from stream_ids.features.pairing import Pairing
from stream_ids.features.windows import HostWindows
from stream_ids.flows.record import Flows

# Bounds for all traffic together. Each partition of the service takes an equal share.
MAX_HOSTS = 262_144
MAX_WAITING = 262_144


def with_features(flows: Flows, features: np.ndarray) -> Flows:
    """`flows` with the (features, rows) matrix added to its columns by name."""
    named = dict(zip(FLOW_FEATURES, features, strict=True))
    return Flows(flows.rows, flows.ids, {**flows.columns, **named})


class Enricher:
    """The state of one stream of flows, or of one of `shares` parts of it."""

    def __init__(self, shares: int = 1) -> None:
        self.pairing = Pairing(MAX_WAITING // shares)
        self.windows = HostWindows(MAX_HOSTS // shares)

    def push(self, flows: Flows) -> Flows:
        """The rows that are ready, with `FLOW_FEATURES` among their columns."""
        return self._describe(self.pairing.push(flows, None))

    def finish(self) -> Flows:
        """At the end of the input, the halves whose mates never came."""
        return self._describe(self.pairing.finish())

    def _describe(self, flows: Flows) -> Flows:
        return with_features(flows, flow_features(flows.rows, self.windows))
