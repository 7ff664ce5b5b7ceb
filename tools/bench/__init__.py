"""Benchmarks. Each compares two things in one run; docs/performance.md has the method and the figures."""
