"""Readers of input formats, and the result folder."""
