"""Checks of the built product with real clients and tools. Run one from tools/, as `python -m checks.NAME`."""
