"""One flow record, and the readers that produce it."""
