import numpy as np
import pytest

from stream_ids.demo.simulator import scenario
from stream_ids.errors import BrokerError
from stream_ids.flows.record import Flows
from stream_ids.runtime import blocks


def test_flows_survive_being_split_into_blocks_that_fit_in_kafka():
    flows = scenario("port_scan", 20_000)
    flows = Flows(
        flows.rows, flows.ids, {**flows.columns, "size": np.r_[np.nan, np.arange(19_999)]}
    )
    messages = [blocks.encode(block) for block in blocks.Records.split(flows, 1.5, 2.5)]
    assert len(messages) > 1
    assert max(map(len, messages)) < 1_000_000
    decoded = [blocks.decode(message, blocks.Routed) for message in messages]
    back = Flows.concat([block.flows() for block in decoded])
    assert back.rows.tobytes() == flows.rows.tobytes()
    assert back.ids.tolist() == flows.ids.tolist()
    for name, values in flows.columns.items():
        np.testing.assert_array_equal(back.columns[name], values)
    assert {(block.published_s, block.received_s) for block in decoded} == {(1.5, 2.5)}


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"", "newer"), (b"\x02\x80", "newer"), (b"\x01\xc1", "no stream-ids block")],
)
def test_foreign_bytes_are_refused(data, cause):
    with pytest.raises(BrokerError, match=cause):
        blocks.decode(data, blocks.Routed)
