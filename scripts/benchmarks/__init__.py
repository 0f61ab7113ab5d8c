"""The measurements of `scripts/bench`. Each yields rows of (what, figure)."""
