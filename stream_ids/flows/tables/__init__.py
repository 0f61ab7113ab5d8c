"""Tables whose own columns are a model's inputs: public data sets, or any labelled file."""
