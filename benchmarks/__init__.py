"""Measurements of recall, speed and endurance. Each runs as `python -m benchmarks.NAME`."""
