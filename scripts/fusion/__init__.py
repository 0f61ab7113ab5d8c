"""The experiments behind docs/fusion.md."""
