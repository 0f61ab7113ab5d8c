"""Learn a network from its own unlabelled traffic. docs/learning.md gives the rules."""
