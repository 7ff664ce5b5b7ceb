"""Benchmarks. Run one from tools/, as `python -m bench.NAME`. docs/performance.md has the method and the results."""
