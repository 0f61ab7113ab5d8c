"""The stages that `scan` and the worker share."""
