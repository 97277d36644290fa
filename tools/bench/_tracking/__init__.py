"""The simulation, scores and baselines of tools/bench/tracking.py."""
