"""Decision-level fusion: experts vote or abstain, and a Mamdani system weighs the votes."""
