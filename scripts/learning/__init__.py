"""The measurements behind docs/learning.md."""
