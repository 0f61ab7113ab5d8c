"""From flow records to model inputs: pairing, host windows and scaling."""
