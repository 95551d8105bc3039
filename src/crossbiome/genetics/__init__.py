"""Ancestry and the genome-wide scan."""
