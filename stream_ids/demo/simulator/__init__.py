"""Simulated flow records, for the demo, for tests and to train the starter model.

They show that the software works. They are no evidence of accuracy on a real network.
"""

from stream_ids.demo.simulator.scenarios import SCENARIOS, episode, scenario, simulate

__all__ = ["SCENARIOS", "episode", "scenario", "simulate"]
