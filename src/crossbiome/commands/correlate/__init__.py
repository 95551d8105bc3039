"""Correlate two tables on the same samples, in each cohort and pooled over cohorts."""
