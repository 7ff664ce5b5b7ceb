"""Checks of the built product with real clients and tools. `.ci/run` runs each as a module."""
