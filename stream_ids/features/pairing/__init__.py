"""Pairing of one-way records into conversations. docs/pairing.md gives the rules."""

from stream_ids.features.pairing.stage import Pairing

__all__ = ["Pairing"]
