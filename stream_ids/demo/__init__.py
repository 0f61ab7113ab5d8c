"""Simulated traffic and embedded services."""
