"""Test every feature, and Shannon diversity, against each of many metadata columns."""
