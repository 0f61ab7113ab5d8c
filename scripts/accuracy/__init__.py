"""The experiments behind docs/accuracy.md. Run them with scripts/reproduce."""
