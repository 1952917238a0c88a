"""sessionmemd beside its peers, as ratios in one run. docs/benchmarks.md has the method."""
