"""A conversation gets the same label from Zeek as from a pair of NetFlow records."""

import pytest
from support.one_way import compare_forms

from stream_ids.models.bundle import load_model


@pytest.mark.parametrize("capture", [40, 42, 43])
def test_split_records_get_the_labels_of_their_zeek_form(capture, shared_data, tmp_path):
    log = shared_data / f"zeek/ctu-normal-{capture}.conn.log.labeled.gz"
    for form, comparison in compare_forms(log, load_model(None), tmp_path).items():
        assert comparison.agreement("Benign") >= 0.99, form
        assert comparison.agreement("Malicious") >= 0.99, form
        zeek_rate, split_rate = comparison.false_positive_rates()
        assert split_rate <= zeek_rate + 0.005, form
        # Agreement would be no feat for a model that flags nothing.
        assert comparison.split_alerts[comparison.truth == "Malicious"].mean() > 0.9, form
