"""Differential abundance across cohorts. `markers` runs it; `methods` lists the tests."""
