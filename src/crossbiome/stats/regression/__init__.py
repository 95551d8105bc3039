"""Regressions of many features at once, and their tests."""
