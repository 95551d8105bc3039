"""Test every genetic variant against every feature."""
